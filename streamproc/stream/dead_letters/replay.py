"""Sends dead letters' records to the input topic again: each once, and never behind a newer version of its key."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import ProducerFenced

from streamproc.config.pipeline import Pipeline
from streamproc.errors import ServiceError
from streamproc.stream.cluster import LARGEST_MESSAGE_BYTES, client_settings, missing_topics, reaching, stop_briefly
from streamproc.stream.dead_letters.letters import Letter, read_letters
from streamproc.stream.dead_letters.standing import REPLAY_OF, Standings
from streamproc.stream.tailing import open_reader, partitions_of, read_between

_LETTERS_PER_TRANSACTION = 500
_TRIES = 5
_TRANSACTION_SECONDS = 60


async def read_standings(pipeline: Pipeline, causes: Collection[str] | None = None) -> Standings:
    letters = [letter async for letter in read_letters(pipeline) if causes is None or letter.cause in causes]
    standings = Standings(pipeline, letters)
    if letters and pipeline.kafka_names.input not in await missing_topics(pipeline):
        kafka = pipeline.require_kafka()
        async with open_reader(kafka) as reader:
            await standings.catch_up(reader, await partitions_of(kafka, [pipeline.kafka_names.input]))
    return standings


async def replay(pipeline: Pipeline, standings: Standings) -> list[Letter]:
    """Returns those that were sent."""
    kafka, sent = pipeline.require_kafka(), []
    waiting = sorted(standings.waiting(standings.letters.values()), key=lambda letter: letter.offset)
    if not waiting:
        return []
    async with (
        _sole_producer(pipeline) as producer,
        open_reader(kafka) as committed,
        open_reader(kafka, "read_uncommitted") as uncommitted,
    ):
        for start in range(0, len(waiting), _LETTERS_PER_TRANSACTION):
            batch = waiting[start : start + _LETTERS_PER_TRANSACTION]
            sent += await _send_batch(producer, committed, uncommitted, standings, batch)
    return sent


async def _send_batch(
    producer: Any, committed: Any, uncommitted: Any, standings: Standings, batch: list[Letter]
) -> list[Letter]:
    for attempt in range(_TRIES):
        # 1. Look at what has arrived meanwhile.
        await standings.catch_up(committed, {standings.partition_of(letter) for letter in batch})
        batch = standings.waiting(batch)
        if not batch or await _send_unless_overtaken(producer, uncommitted, standings, batch):
            return batch
        await asyncio.sleep(0.25 * 2**attempt)
    raise ServiceError("a transaction that is still open on the input topic hides what has arrived. Replay again later")


async def _send_unless_overtaken(producer: Any, reader: Any, standings: Standings, batch: Sequence[Letter]) -> bool:
    async with asyncio.timeout(_TRANSACTION_SECONDS):
        # 2. Write in a transaction, which workers do not see yet.
        await producer.begin_transaction()
        written = await asyncio.gather(*[await _queue(producer, standings, letter) for letter in batch])
        # 3. A newer version may have slipped in between the look and the write. Only now can that be known.
        ours = {(place.partition, letter.key): place.offset for letter, place in zip(batch, written, strict=True)}
        our_places = {(place.partition, place.offset) for place in written}
        our_ids = {letter.id.encode() for letter in batch}
        gaps = {place.topic_partition: (standings.read_up_to[place.partition], place.offset) for place in written}
        overtaken = False
        async for other in read_between(reader, gaps):
            if (other.partition, other.offset) not in our_places:
                overtaken |= other.key is not None and other.offset < ours.get((other.partition, other.key), -1)
                overtaken |= dict(other.headers).get(REPLAY_OF) in our_ids  # hidden behind an open transaction
        # 4. Either all of the batch takes effect, or none of it.
        await (producer.abort_transaction() if overtaken else producer.commit_transaction())
    return not overtaken


async def _queue(producer: Any, standings: Standings, letter: Letter) -> Any:
    headers = [header for header in letter.headers if header[0] != REPLAY_OF] + [(REPLAY_OF, letter.id.encode())]
    topic, partition = standings.partition_of(letter)
    if letter.key is None and letter.value is None:  # which `send` does not take
        batch = producer.create_batch()
        batch.append(timestamp=None, key=None, value=None, headers=headers)
        batch.close()
        return await producer.send_batch(batch, topic, partition=partition)
    return await producer.send(topic, letter.value, letter.key, partition, headers=headers)


@asynccontextmanager
async def _sole_producer(pipeline: Pipeline) -> AsyncIterator[Any]:
    """Its transactional id makes the broker stop any other replay of this pipeline."""
    kafka = pipeline.require_kafka()
    producer = AIOKafkaProducer(
        **client_settings(kafka),
        transactional_id=f"{pipeline.kafka_names.group}-replay",
        transaction_timeout_ms=_TRANSACTION_SECONDS * 1000,
        compression_type="gzip",  # a record may have fitted the input topic only because it was compressed
        max_request_size=4 * LARGEST_MESSAGE_BYTES,
    )
    async with reaching(kafka):
        try:
            await asyncio.wait_for(producer.start(), _TRANSACTION_SECONDS)
            yield producer
        except ProducerFenced:
            raise ServiceError("another replay of this pipeline has started, and takes over") from None
        finally:
            await stop_briefly(producer.stop)
