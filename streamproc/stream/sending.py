"""`streamproc send`: a file's records to the input topic."""

import asyncio
from collections.abc import Iterable, Iterator
from pathlib import Path

from aiokafka import AIOKafkaProducer

from streamproc import jsontext
from streamproc.config.pipeline import Pipeline
from streamproc.errors import ConfigError
from streamproc.files.reading import read_rows
from streamproc.files.rows import BadRow, Row
from streamproc.schema.types import is_filled
from streamproc.stream.cluster import (
    LARGEST_MESSAGE_BYTES,
    client_settings,
    create_missing_topics,
    reaching,
    stop_briefly,
)
from streamproc.stream.envelopes import Outgoing

_MOST_UNCONFIRMED = 5000
_CONFIRM_SECONDS = 60


async def send_file(pipeline: Pipeline, source: Path, key_field: str | None) -> int:
    """Checks the whole file first, so that mending it and sending it again sends nothing twice."""
    pipeline.require_kafka()
    for _ in _messages(pipeline, source, key_field):
        pass
    await create_missing_topics(pipeline)
    return await send_messages(pipeline, _messages(pipeline, source, key_field))


async def send_messages(pipeline: Pipeline, messages: Iterable[Outgoing]) -> int:
    """Returns how many, once the broker has confirmed them all."""
    kafka, sent = pipeline.require_kafka(), 0
    producer = AIOKafkaProducer(
        **client_settings(kafka), enable_idempotence=True, linger_ms=10, max_request_size=LARGEST_MESSAGE_BYTES
    )
    unconfirmed: list[asyncio.Future[object]] = []
    async with reaching(kafka):
        try:
            await producer.start()
            for message in messages:
                headers = list(message.headers)
                unconfirmed.append(
                    await producer.send(message.topic, message.value, message.key, message.partition, headers=headers)
                )
                sent += 1
                if len(unconfirmed) >= _MOST_UNCONFIRMED:
                    await _confirm(unconfirmed)
            await _confirm(unconfirmed)
        finally:
            await stop_briefly(producer.stop)
    return sent


async def _confirm(unconfirmed: list[asyncio.Future[object]]) -> None:
    await asyncio.wait_for(asyncio.gather(*unconfirmed), _CONFIRM_SECONDS)
    unconfirmed.clear()


def _messages(pipeline: Pipeline, source: Path, key_field: str | None) -> Iterator[Outgoing]:
    topic, as_text = pipeline.kafka_names.input, pipeline.require_kafka().input_format == "text"
    if source.is_fifo():
        raise ConfigError(f"{source} is a pipe, and cannot be checked before it is sent. Save it to a file")
    for row in read_rows(source):
        if isinstance(row, BadRow):
            raise ConfigError(f"{source}, line {row.line}: {row.error.message}. Nothing was sent")
        key = _field(row, key_field, source, "--key") if key_field else None
        value = _field(row, "text", source, "input_format: text") if as_text else jsontext.to_bytes(row.record)
        yield Outgoing(topic, key, value)


def _field(row: Row, name: str, source: Path, needed_for: str) -> bytes:
    spelled = name if name in row.record else next((k for k in row.record if k.casefold() == name.casefold()), name)
    value = row.record.get(spelled)
    if not is_filled(value):
        raise ConfigError(f"{source}, line {row.line}: {name} has no value, which {needed_for} needs. Nothing was sent")
    return jsontext.as_text(value).encode(errors="backslashreplace")
