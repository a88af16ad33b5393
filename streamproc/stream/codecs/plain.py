"""The formats without a schema."""

import asyncio

from msgspec.structs import replace

from streamproc import jsontext, records
from streamproc.errors import RecordError
from streamproc.jsontext import JsonObject
from streamproc.stream.codecs.frames import VALUE_SCHEMA_ID
from streamproc.stream.messages import Incoming, Outgoing

# The magic byte, and the top byte of any id below 16 million. Text in UTF-16 has only one of the two.
_FRAME_START = b"\0\0"
_LONGEST_ON_THE_LOOP = 100_000


class JsonCodec:
    async def decode(self, message: Incoming) -> JsonObject | None:
        if message.value is None:
            return None
        try:
            text = records.decode_text(message.value)
            if len(text) > _LONGEST_ON_THE_LOOP:
                return await asyncio.to_thread(records.parse_record, text)
            return records.parse_record(text)
        except RecordError as error:
            raise _explained(error, message) from None

    async def encode(self, record: JsonObject, message: Outgoing) -> Outgoing:
        return replace(message, value=jsontext.to_bytes(record))


class TextCodec:
    async def decode(self, message: Incoming) -> JsonObject | None:
        if message.value is None:
            return None
        if message.value.startswith(_FRAME_START):  # a short record's frame is often valid UTF-8
            raise _framed()
        try:
            return {"text": records.decode_text(message.value)}
        except RecordError as error:
            raise _explained(error, message) from None

    async def encode(self, record: JsonObject, message: Outgoing) -> Outgoing:
        return replace(message, value=record["text"].encode(errors="backslashreplace"))


def _explained(error: RecordError, message: Incoming) -> RecordError:
    is_framed = (message.value or b"").startswith(_FRAME_START) or VALUE_SCHEMA_ID in dict(message.headers)
    return _framed() if is_framed and error.cause in ("invalid_encoding", "invalid_json") else error


def _framed() -> RecordError:
    return RecordError(
        "wrong_format",
        "the message has a schema registry's id. "
        "Set kafka.input_format to avro, protobuf or json_schema, and add kafka.schema_registry",
    )
