"""Dead letters as they stand in their topic."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from streamproc.config.pipeline import Pipeline
from streamproc.errors import ConfigError
from streamproc.stream import envelopes
from streamproc.stream.cluster import missing_topics
from streamproc.stream.envelopes import Headers
from streamproc.stream.tailing import open_reader, partitions_of, read_between


@dataclass(frozen=True, slots=True)
class Letter:
    id: str
    cause: str
    message: str
    timestamp: float
    partition: int
    offset: int
    """Both of the record in the input topic."""
    key: bytes | None
    value: bytes | None
    headers: Headers
    is_whole: bool
    """False if the value was too large for the dead-letter topic."""


async def read_letters(pipeline: Pipeline) -> AsyncIterator[Letter]:
    """Each once, although a crash may have written it twice. Messages of other pipelines are passed over."""
    kafka, names = pipeline.require_kafka(), pipeline.kafka_names
    if names.dead_letters in await missing_topics(pipeline):
        return
    partitions, seen = await partitions_of(kafka, [names.dead_letters]), set()
    async with open_reader(kafka) as reader:
        spans = {tp: (0, end) for tp, end in (await reader.end_offsets(partitions)).items()}
        async for message in read_between(reader, spans):
            letter = _parse(message, names.input)
            if letter and letter.id not in seen:
                seen.add(letter.id)
                yield letter


async def find_letter(pipeline: Pipeline, id_prefix: str) -> Letter:
    found = [letter async for letter in read_letters(pipeline) if letter.id.startswith(id_prefix.lower())]
    if len(found) != 1:
        problem = f"{len(found)} ids begin with {id_prefix}" if found else f"no dead letter has the id {id_prefix}"
        raise ConfigError(f"{problem}. `streamproc dead-letters list PIPELINE --cause CAUSE` shows the ids")
    return found[0]


def _parse(message: Any, input_topic: str) -> Letter | None:
    text = {name: (value or b"").decode(errors="replace") for name, value in message.headers}
    if text.get(envelopes.SOURCE_TOPIC) != input_topic:
        return None
    try:
        return Letter(
            id=text[envelopes.ID],
            cause=text[envelopes.ERROR],
            message=text[envelopes.ERROR_MESSAGE],
            timestamp=message.timestamp / 1000,
            partition=int(text[envelopes.SOURCE_PARTITION]),
            offset=int(text[envelopes.SOURCE_OFFSET]),
            key=message.key,
            value=message.value,
            headers=envelopes.foreign(message.headers),
            is_whole=envelopes.OMITTED_BYTES not in text,
        )
    except (KeyError, ValueError):
        return None
