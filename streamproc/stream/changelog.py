"""Follows the window table's changelog, which every worker of the fleet writes."""

import asyncio
import json
import logging
import time
from collections.abc import Callable

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from streamproc.config.pipeline import Pipeline
from streamproc.stream.buckets import FORMAT_VERSION, Bucket, BucketKey
from streamproc.stream.cluster import client_settings

log = logging.getLogger(__name__)

PARTITION = 0
_CLOCK_SKEW_SECONDS = 60
_POLL_MS = 500


class Changelog:
    def __init__(self, pipeline: Pipeline, apply: Callable[[BucketKey, Bucket], None]) -> None:
        self._reach_back = 1.1 * pipeline.dqi.window_seconds + _CLOCK_SKEW_SECONDS
        self._apply = apply
        self._tp = TopicPartition(pipeline.kafka_names.changelog, PARTITION)
        self._consumer = AIOKafkaConsumer(**client_settings(pipeline.require_kafka()), auto_offset_reset="earliest")

    async def start(self) -> None:
        await self._consumer.start()
        self._consumer.assign([self._tp])
        await self._skip_expired_rows()

    async def stop(self) -> None:
        await self._consumer.stop()

    async def follow(self) -> None:
        while True:
            try:
                await self._read(_POLL_MS)
            except KafkaError as error:
                if not error.retriable:
                    raise
                await asyncio.sleep(_POLL_MS / 1000)

    async def catch_up(self) -> None:
        """Returns once every row written before the call has been applied."""
        end = (await self._consumer.end_offsets([self._tp]))[self._tp]
        while await self._consumer.position(self._tp) < end:
            await self._read(50)

    async def _skip_expired_rows(self) -> None:
        oldest_ms = int(1000 * (time.time() - self._reach_back))
        found = (await self._consumer.offsets_for_times({self._tp: oldest_ms}))[self._tp]
        if found is not None:
            self._consumer.seek(self._tp, found.offset)

    async def _read(self, timeout_ms: int) -> None:
        for record in (await self._consumer.getmany(timeout_ms=timeout_ms)).get(self._tp, ()):
            try:
                stored = json.loads(record.value)
                if stored["version"] == FORMAT_VERSION:
                    self._apply(BucketKey.from_stored(json.loads(record.key)), Bucket.from_stored(stored))
            except (ValueError, LookupError, TypeError):
                log.warning("Offset %d of %s is not a row of the window table.", record.offset, self._tp.topic)
