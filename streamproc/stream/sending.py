"""Produces to Kafka outside a worker, as `streamproc send` does."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from streamproc.config.kafka import Kafka
from streamproc.errors import ConfigError
from streamproc.files.reading import RecordFile
from streamproc.files.rows import BadRow, Row
from streamproc.jsontext import JsonObject, as_text
from streamproc.schema.types import ConversionError, is_filled
from streamproc.stream.bulk_writing import write_all
from streamproc.stream.codecs.inputs import InputEncoder, open_input_encoder
from streamproc.stream.messages import Outgoing
from streamproc.stream.settings import StreamSettings
from streamproc.stream.topics import create_missing_topics, create_topic


class _Entry(NamedTuple):
    place: str
    """Where it comes from, for an error."""
    key: str | None
    record: JsonObject | None


def send_target(settings: StreamSettings, topic: str | None = None) -> str:
    """The input topic that is asked for, or else the first."""
    names = settings.names
    if names.is_input(target := topic or names.input):
        return target
    problem = f"{topic} is no input topic of this pipeline" if topic else "this pipeline has no topic of its own"
    raise ConfigError(f"{problem}: it reads {names.input_label}. `send --topic` chooses one")


async def send_file(
    settings: StreamSettings,
    source: Path,
    key_field: str | None,
    topic: str | None = None,
    sheet: str | None = None,
    group_by: str | None = None,
) -> int:
    file = RecordFile(source, sheet, group_by)
    return await _send(settings, send_target(settings, topic), lambda: _entries(settings.kafka, file, key_field))


async def send_records(settings: StreamSettings, records: Mapping[str, JsonObject | None]) -> int:
    """Sends each key and record to the input topic, in its format. None is sent as a tombstone."""
    entries = [_Entry(f"record {key}", key, record) for key, record in records.items()]
    return await _send(settings, send_target(settings), lambda: entries)


async def send_messages(kafka: Kafka, messages: Iterable[Outgoing]) -> int:
    async def each() -> AsyncIterator[Outgoing]:
        for message in messages:
            yield message

    return await write_all(kafka, each())


async def _send(settings: StreamSettings, topic: str, read: Callable[[], Iterable[_Entry]]) -> int:
    """Checks everything first, so that mending a file and sending it again sends nothing twice."""
    records = (entry.record for entry in read() if entry.record is not None)
    async with open_input_encoder(settings.kafka, topic, records) as encoder:
        async for _ in _encoded(encoder, read()):
            pass
        await create_missing_topics(settings)
        if topic not in settings.names.inputs:
            await create_topic(settings.kafka, topic)
        return await write_all(settings.kafka, _encoded(encoder, read()))


async def _encoded(encoder: InputEncoder, entries: Iterable[_Entry]) -> AsyncIterator[Outgoing]:
    for place, key, record in entries:
        try:
            message = await encoder.encode(key, record)
        except ConversionError as error:
            raise ConfigError(
                f"{place} does not fit the schema of {encoder.topic}: {error}. Nothing was sent"
            ) from None
        yield message


def _entries(kafka: Kafka, source: RecordFile, key_field: str | None) -> Iterator[_Entry]:
    if source.is_pipe:
        raise ConfigError(f"{source.path} is a pipe, and cannot be checked before it is sent. Save it to a file")
    for row in source:
        place = f"{source.path}, line {row.line}"
        if isinstance(row, BadRow):
            raise ConfigError(f"{place}: {row.error.message}. Nothing was sent")
        key = _field(row, key_field, place, "--key") if key_field else None
        is_text = kafka.input_format == "text"
        yield _Entry(place, key, {"text": _field(row, "text", place, "input_format: text")} if is_text else row.record)


def _field(row: Row, name: str, place: str, needed_for: str) -> str:
    spelled = name if name in row.record else next((k for k in row.record if k.casefold() == name.casefold()), name)
    value = row.record.get(spelled)
    if not is_filled(value):
        raise ConfigError(f"{place}: {name} has no value, which {needed_for} needs. Nothing was sent")
    return as_text(value)
