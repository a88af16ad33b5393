"""What a reader of committed messages saw, held against what was sent, billed and counted."""

import re
import time
from array import array
from contextlib import suppress

import psutil
from confluent_kafka import Consumer, TopicPartition

from benchmarks.soak.fleet import key_of
from tests.support.waiting import wait_until

_SECONDS_BETWEEN_MEMORY_SAMPLES = 5


class History:
    def __init__(self, fleet):
        self.distinct = self.written = self.reordered = self.changed_ids = self.dead = 0
        self.counted = []
        self.megabytes, self.blocks = [], []
        """Both of the worker that is never ended."""
        self._fleet, self._sampled_at = fleet, 0
        self._ids = array("Q", bytes(8 * fleet.records))
        self._newest, self._last = {}, {}
        topics = fleet.topics
        self._consumer = Consumer(topics.client_config | {"group.id": "soak", "enable.auto.commit": False})
        self._partitions = [TopicPartition(topics.output_topic, p, 0) for p in topics.end_offsets(topics.output_topic)]
        self._consumer.assign(self._partitions)

    def follow(self):
        for message in self._consumer.consume(10_000, 0.2):
            if not message.error():
                self._note(int(message.value().partition(b"REF-")[2].partition(b'"')[0]), message)
        if self.distinct and time.monotonic() - self._sampled_at > _SECONDS_BETWEEN_MEMORY_SAMPLES:
            self._sampled_at = time.monotonic()
            with suppress(psutil.NoSuchProcess):
                self.megabytes.append(psutil.Process(self._fleet.workers[0].pid).memory_info().rss / 1e6)

    def finish(self):
        """Once all is committed, nothing more can be written or counted."""
        fleet, topics = self._fleet, self._fleet.topics

        def is_committed():
            fleet.supervise()
            return topics.committed() == topics.end_offsets() != {}

        def has_read_all():
            self.follow()
            ends = topics.end_offsets(topics.output_topic)
            return ends and all(tp.offset >= ends[tp.partition] for tp in self._consumer.position(self._partitions))

        def counts():
            self.counted = [worker.metric("streamproc_window_records") for worker in fleet.workers]
            return all((count or 0) >= fleet.records for count in self.counted)

        self.blocks = [*map(int, re.findall(r"blocks left: (\d+)", fleet.workers[0].log()))]
        for condition in (is_committed, has_read_all, counts):
            with suppress(AssertionError):  # the figures show what is missing
                wait_until(condition, 120, "the end", interval=1)
        self.dead = len(topics.dead())
        self._consumer.close()

    @property
    def is_sound(self):
        fleet = self._fleet
        may_repeat = fleet.delivery == "at_least_once"
        broken = self.reordered or self._stale_keys or self.changed_ids or self.dead or fleet.crashes or fleet.hangs
        is_whole = self.distinct == fleet.records and set(self.counted) == {fleet.records}
        return is_whole and not broken and (may_repeat or self.written == self.distinct)

    def lines(self):
        fleet = self._fleet
        yield f"lost: {fleet.records - self.distinct}, dead letters: {self.dead}"
        yield f"out of key order: {self.reordered}, keys that end on an old version: {self._stale_keys}"
        yield f"written twice: {self.written - self.distinct}, with another id: {self.changed_ids}"
        yield f"billed twice: {fleet.billed_twice}, of these {fleet.billed_again_after_loss} after Redis lost its data"
        yield f"in each worker's window: {self.counted}"
        yield f"workers that ended by themselves: {[*map(str, fleet.crashes)]}"
        yield f"workers that did not stop in time: {fleet.hangs}"
        yield "peak memory in each quarter: " + ", ".join(f"{max(part):.0f} MB" for part in _quarters(self.megabytes))
        yield "fewest blocks that a collection left: " + ", ".join(f"{min(part):,}" for part in _quarters(self.blocks))

    @property
    def _stale_keys(self):
        return sum(self._last[key] != newest for key, newest in self._newest.items())

    def _note(self, number, message):
        key, result_id = key_of(number), int(dict(message.headers())["streamproc-id"][:15], 16) + 1
        self.written += 1
        if self._ids[number]:
            self.changed_ids += self._ids[number] != result_id
        else:
            self._ids[number] = result_id
            self.distinct += 1
            self.reordered += number < self._newest.get(key, -1)
        self._newest[key], self._last[key] = max(number, self._newest.get(key, -1)), number


def _quarters(samples):
    return filter(None, (samples[n * len(samples) // 4 : (n + 1) * len(samples) // 4] for n in range(4)))
