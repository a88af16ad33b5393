"""The keys and headers of the stream's messages, whatever the format of their values. See docs/messages.md."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, Self

from aiokafka import TopicPartition
from msgspec import Struct
from msgspec.structs import replace

from streamproc import jsontext
from streamproc.config.kafka import KafkaNames
from streamproc.errors import RecordError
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
VIA = "streamproc-via"

_OURS = frozenset({ID, META, ERROR, ERROR_MESSAGE, SOURCE_TOPIC, SOURCE_PARTITION, SOURCE_OFFSET, OMITTED_BYTES})
_LONGEST_ERROR_MESSAGE = 1000
_LONGEST_KEY_OF_A_POINTER = 4096


class Incoming(Struct, frozen=True):
    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    key: bytes | None
    value: bytes | None
    headers: Headers
    correction: str | None = None
    """The id of a correction, if this stands for publishing one, and was not fetched."""

    @classmethod
    def of(cls, record: Any) -> Self:
        """From a record of aiokafka."""
        return cls(
            record.topic, record.partition, record.offset, record.timestamp, record.key, record.value, record.headers
        )

    @property
    def tp(self) -> TopicPartition:
        return TopicPartition(self.topic, self.partition)

    @property
    def size(self) -> int:
        return len(self.key or b"") + len(self.value or b"") + sum(len(value or b"") for _, value in self.headers)


class Outgoing(Struct, frozen=True):
    topic: str
    key: bytes | None
    value: bytes | None = None
    headers: Headers = ()
    partition: int | None = None


def id_of(message: Incoming, group: str) -> str:
    """The same on every delivery. Time and content tell apart the records of a recreated topic."""
    place = f"{group} {message.topic} {message.partition} {message.offset} {message.timestamp_ms}"
    return hashlib.sha256(b"\0".join((place.encode(), message.key or b"", message.value or b""))).hexdigest()[:32]


def output_for(message: Incoming, names: KafkaNames, meta: JsonObject) -> Outgoing:
    """A tombstone, until a codec gives it a value."""
    source = {"topic": message.topic, "partition": message.partition, "offset": message.offset}
    ours = [(ID, meta["id"].encode()), (META, meta_header(meta | {"source": source}))]
    return Outgoing(names.output, message.key, None, _headers_to_pass_on(message, names) + ours)


def meta_header(meta: JsonObject) -> bytes:
    """In ASCII, which every client reads alike."""
    header = jsontext.encode(meta)
    return header if header.isascii() else json.dumps(meta, separators=(",", ":")).encode()


def dead_letter_for(message: Incoming, names: KafkaNames, error: RecordError) -> Outgoing:
    ours = {
        ID: id_of(message, names.group),
        ERROR: error.cause,
        ERROR_MESSAGE: error.message[:_LONGEST_ERROR_MESSAGE],
        SOURCE_TOPIC: message.topic,
        SOURCE_PARTITION: str(message.partition),
        SOURCE_OFFSET: str(message.offset),
    }
    headers = _headers_to_pass_on(message, names)
    headers += [(name, text.encode(errors="replace")) for name, text in ours.items()]
    return Outgoing(names.dead_letters, message.key, message.value, headers)


def pointer_to(dead_letter: Outgoing) -> Outgoing:
    """For a record that even the dead-letter topic refuses: only where to find it in the input topic."""
    headers = [header for header in dead_letter.headers if header[0] in _OURS]
    headers.append((OMITTED_BYTES, str(len(dead_letter.value or b"")).encode()))
    key = dead_letter.key if len(dead_letter.key or b"") <= _LONGEST_KEY_OF_A_POINTER else None
    return replace(dead_letter, key=key, value=b"", headers=headers)


def has_come_back(message: Incoming, names: KafkaNames) -> bool:
    """Whether another pipeline made this message of one that this pipeline wrote. A replay has no id, so is not one."""
    return (VIA, names.group.encode()) in message.headers and any(name == ID for name, _ in message.headers)


def _headers_to_pass_on(message: Incoming, names: KafkaNames) -> list[tuple[str, bytes | None]]:
    """A pattern can match the topics of a pipeline that reads ours, so a pipeline with a pattern marks its messages."""
    headers, mark = user_headers(message.headers), (VIA, names.group.encode())
    if names.pattern and mark not in headers:
        headers.append(mark)
    return headers


def user_headers(headers: Headers) -> list[tuple[str, bytes | None]]:
    """Without those that an earlier pipeline or delivery added, so that each of ours occurs once."""
    return [header for header in headers if header[0] not in _OURS]
