"""One assignment of partitions. All its tasks end with it, so none can write, count or commit under the next."""

import asyncio
import contextlib
import logging
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from faust.types import Message

from streamproc.outage import Outage
from streamproc.stream.checkpoints import Checkpointer, CheckpointStore
from streamproc.stream.delivery.interface import Delivery
from streamproc.stream.internals.consumer import GroupConsumer, Partitions
from streamproc.stream.internals.faust_transport import AgentInput
from streamproc.stream.lease import Lease
from streamproc.stream.messages import Incoming
from streamproc.stream.offsets import OffsetRange, TopicReplacedError
from streamproc.stream.review.interface import StreamReview
from streamproc.stream.workload import Fail, Process, Workload
from streamproc.tasks import cancel_and_wait, spawn

log = logging.getLogger(__name__)

_FETCH_SECONDS = 0.25
_END_OFFSETS_SECONDS = 2
_CLOSE_STEP_SECONDS = 3


@dataclass(frozen=True)
class WorkerContext:
    """What all of a worker's assignments share."""

    consumer: GroupConsumer
    agent_input: AgentInput
    checkpoints: CheckpointStore
    delivery: Delivery
    lease: Lease
    outage: Outage
    concurrency: int
    review: StreamReview = field(default_factory=StreamReview)


class Assignment:
    def __init__(self, context: WorkerContext, partitions: Partitions, fail: Fail, start_over: Partitions) -> None:
        self.partitions = sorted(partitions)
        self.rewound: set[TopicPartition] = set()
        self.workload = Workload(context.concurrency, context.delivery.outage, fail)
        self._context = context
        self._fail = fail
        self._checkpointer = Checkpointer(
            context.consumer, context.checkpoints, context.delivery, context.lease, context.outage
        )
        self._trackers = self._checkpointer.trackers
        self._fetched: dict[Message, tuple[Incoming, OffsetRange]] = {}
        self._saver: asyncio.Task[None] | None = None
        self._corrector: asyncio.Task[None] | None = None
        self._background: list[asyncio.Task[None]] = []
        self._end_offsets: dict[TopicPartition, int] = {}
        self._fetcher = spawn(self._restore_and_fetch(start_over), fail)

    @property
    def is_restored(self) -> bool:
        return self._saver is not None

    @property
    def lag(self) -> int:
        return sum(self._trackers[tp].lag(end) for tp, end in self._end_offsets.items())

    def start_task(self, message: Message, process: Process) -> None:
        """A message that an earlier assignment fetched is skipped, and will be fetched again."""
        if fetched := self._fetched.pop(message, None):
            incoming, offsets = fetched
            self.workload.start(incoming, process, lambda marks: self._trackers[incoming.tp].finish(offsets, marks))

    async def stop_fetching(self) -> None:
        await cancel_and_wait([self._fetcher])
        await cancel_and_wait([self._corrector])
        self._fetched.clear()

    async def close(self) -> None:
        await self.stop_fetching()
        timeout = _CLOSE_STEP_SECONDS if self._context.lease.is_valid else 0
        # 1. Let writes that have begun be confirmed, or the next owner would repeat them.
        await self.workload.close(timeout)
        # 2. Save a last checkpoint. Only what is saved can be committed.
        if self._saver and timeout:
            self._checkpointer.stop_saving.set()
            await asyncio.wait([self._saver], timeout=timeout)
        await cancel_and_wait([self._saver, *self._background])
        # 3. Commit, while the group still has this worker as the owner.
        if self._saver and timeout:
            await self._checkpointer.commit_once()
        # 4. From here on, nothing that is still queued in the producer may be sent.
        self._context.lease.give_up()
        await self._context.delivery.release()

    async def _restore_and_fetch(self, start_over: Partitions) -> None:
        consumer, checkpointer = self._context.consumer, self._checkpointer
        await checkpointer.restore(self.partitions, start_over)
        await self._context.agent_input.open()
        for tp, tracker in self._trackers.items():
            consumer.seek(tp, tracker.next_offset)
        self._saver = spawn(checkpointer.keep_saving(), self._fail)
        self._background = [spawn(work, self._fail) for work in (checkpointer.keep_committing(), self._watch_ends())]
        self._corrector = spawn(self._context.review.publish_corrections(self._trackers, self.workload), self._fail)
        for topic, of_topic in groupby(self.partitions, key=lambda tp: tp.topic):
            log.info("Working on partitions %s of %s.", [tp.partition for tp in of_topic], topic)
        while True:
            with_room = await self.workload.partitions_with_room(self.partitions)
            records = await consumer.fetch(with_room, _FETCH_SECONDS, self.workload.fetch_size)
            for message in self._track(records):
                await self._context.agent_input.push(message)

    async def _watch_ends(self) -> None:
        while True:
            with contextlib.suppress(KafkaError):  # the commits meet the same outage, and report it
                self._end_offsets = await self._context.consumer.end_offsets(self.partitions)
            await asyncio.sleep(_END_OFFSETS_SECONDS)

    def _track(self, records: list[Any]) -> list[Message]:
        """Tracks every record before the agent gets any, so that no commit can pass one that goes missing."""
        messages = []
        try:
            for record in records:
                incoming = Incoming.of(record)
                if offsets := self._trackers[tp := incoming.tp].deliver(record.offset):
                    self.workload.reserve(incoming)
                    messages.append(self._context.agent_input.wrap(record))
                    self._fetched[messages[-1]] = incoming, offsets
            for tp, tracker in self._trackers.items():
                if (position := self._context.consumer.position(tp)) is not None:
                    tracker.skip_to(position)
        except TopicReplacedError:
            self.rewound.add(tp)
            raise
        return messages
