"""The messages that the stream reads and writes. docs/messages.md is their reference."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from streamproc import jsontext, records
from streamproc.config.pipeline import Pipeline
from streamproc.errors import RecordError
from streamproc.extraction.result import Result, row_of
from streamproc.jsontext import JsonObject

Headers = Sequence[tuple[str, bytes | None]]

ID = "streamproc-id"
META = "streamproc-meta"
ERROR = "streamproc-error"
ERROR_MESSAGE = "streamproc-error-message"
SOURCE_TOPIC = "streamproc-source-topic"
SOURCE_PARTITION = "streamproc-source-partition"
SOURCE_OFFSET = "streamproc-source-offset"
OMITTED_BYTES = "streamproc-omitted-bytes"

_OURS = frozenset({ID, META, ERROR, ERROR_MESSAGE, SOURCE_TOPIC, SOURCE_PARTITION, SOURCE_OFFSET, OMITTED_BYTES})
_LONGEST_ERROR_MESSAGE = 1000
_LONGEST_KEY_OF_A_POINTER = 4096


@dataclass(frozen=True, slots=True)
class Incoming:
    partition: int
    offset: int
    timestamp_ms: int
    key: bytes | None
    value: bytes | None
    headers: Headers

    @classmethod
    def of(cls, record: Any) -> Self:
        """From a record of aiokafka."""
        return cls(record.partition, record.offset, record.timestamp, record.key, record.value, record.headers)

    @property
    def size(self) -> int:
        return len(self.key or b"") + len(self.value or b"") + sum(len(value or b"") for _, value in self.headers)


@dataclass(frozen=True, slots=True)
class Outgoing:
    topic: str
    key: bytes | None
    value: bytes | None
    headers: Headers = ()
    partition: int | None = None


class Envelopes:
    def __init__(self, pipeline: Pipeline) -> None:
        self._names = pipeline.kafka_names
        self._is_text = pipeline.require_kafka().input_format == "text"
        self._include_meta = pipeline.extraction.include_meta

    def record_of(self, value: bytes) -> JsonObject:
        text = records.decode_text(value)
        return {"text": text} if self._is_text else records.parse_record(text)

    def id_of(self, message: Incoming) -> str:
        """The same on every delivery. Time and content tell apart the records of a recreated topic."""
        place = f"{self._names.group} {self._names.input} {message.partition} {message.offset} {message.timestamp_ms}"
        return hashlib.sha256(b"\0".join((place.encode(), message.key or b"", message.value or b""))).hexdigest()[:32]

    def result(self, message: Incoming, result: Result) -> Outgoing:
        value = jsontext.to_bytes(row_of(result, include_meta=self._include_meta))
        return self._output(message, value, result.meta)

    def tombstone(self, message: Incoming) -> Outgoing:
        return self._output(message, None, {"id": self.id_of(message)})

    def dead_letter(self, message: Incoming, error: RecordError) -> Outgoing:
        ours = {
            ID: self.id_of(message),
            ERROR: error.cause,
            ERROR_MESSAGE: error.message[:_LONGEST_ERROR_MESSAGE],
            SOURCE_TOPIC: self._names.input,
            SOURCE_PARTITION: str(message.partition),
            SOURCE_OFFSET: str(message.offset),
        }
        return Outgoing(self._names.dead_letters, message.key, message.value, _with(message.headers, ours))

    def _output(self, message: Incoming, value: bytes | None, meta: JsonObject) -> Outgoing:
        source = {"topic": self._names.input, "partition": message.partition, "offset": message.offset}
        ours = {ID: meta["id"], META: json.dumps(meta | {"source": source}, separators=(",", ":"))}
        return Outgoing(self._names.output, message.key, value, _with(message.headers, ours))


def pointer_to(dead_letter: Outgoing) -> Outgoing:
    """For a record that even the dead-letter topic refuses: only where to find it in the input topic."""
    headers = [header for header in dead_letter.headers if header[0] in _OURS]
    headers.append((OMITTED_BYTES, str(len(dead_letter.value or b"")).encode()))
    key = dead_letter.key if len(dead_letter.key or b"") <= _LONGEST_KEY_OF_A_POINTER else None
    return replace(dead_letter, key=key, value=b"", headers=headers)


def foreign(headers: Headers) -> list[tuple[str, bytes | None]]:
    """Without those that an earlier pipeline or delivery added, so that each of ours occurs once."""
    return [header for header in headers if header[0] not in _OURS]


def _with(headers: Headers, ours: dict[str, str]) -> Headers:
    return foreign(headers) + [(name, value.encode(errors="replace")) for name, value in ours.items()]
