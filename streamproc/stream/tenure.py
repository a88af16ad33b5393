"""One assignment of partitions, from restoring their progress to handing them back.

All work belongs to a tenure and ends with it. So nothing fetched, extracted or queued under one assignment can be
written, counted or committed under the next.
"""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from aiokafka.errors import KafkaError
from faust.types import Message

from streamproc.outage import Outage
from streamproc.stream.changelog import Changelog
from streamproc.stream.checkpoints import Checkpoints, TopicReplacedError
from streamproc.stream.envelopes import Incoming
from streamproc.stream.handler import Handler
from streamproc.stream.internals.faust_transport import Feed
from streamproc.stream.internals.group import Group
from streamproc.stream.lease import Lease
from streamproc.stream.offsets import RewoundError, Span
from streamproc.stream.window import Window
from streamproc.stream.workload import Workload
from streamproc.tasks import cancel_and_wait, spawn

log = logging.getLogger(__name__)

_FETCH_SECONDS = 0.25
_END_OFFSETS_SECONDS = 2
_HAND_OVER_STEP_SECONDS = 3


@dataclass(frozen=True)
class Parts:
    """What outlives a tenure."""

    group: Group
    feed: Feed
    changelog: Changelog
    window: Window
    lease: Lease
    handler: Handler
    outage: Outage
    concurrency: int


class Tenure:
    def __init__(
        self, parts: Parts, partitions: set[int], fail: Callable[[BaseException], None], start_over: Collection[int]
    ) -> None:
        self.partitions = partitions
        self.rewound: set[int] = set()
        self._parts = parts
        self._fail = fail
        self._checkpoints = Checkpoints(parts.group, parts.window, parts.lease, parts.outage)
        self._workload = Workload(parts.handler, parts.concurrency, fail)
        self._fetched: dict[Message, tuple[Incoming, Span]] = {}
        self._saver: asyncio.Task[None] | None = None
        self._background: list[asyncio.Task[None]] = []
        self._end_offsets: dict[int, int] = {}
        self._fetcher = spawn(self._restore_and_fetch(start_over), fail)

    @property
    def is_restored(self) -> bool:
        return self._saver is not None

    @property
    def lag(self) -> int:
        return sum(self._checkpoints.progress[partition].lag(end) for partition, end in self._end_offsets.items())

    def accept(self, message: Message) -> None:
        """Called by the agent. A message that an earlier tenure fetched is passed over, and will be fetched again."""
        if fetched := self._fetched.pop(message, None):
            incoming, span = fetched
            self._workload.start(incoming, span, self._checkpoints.progress[incoming.partition])

    async def stop_fetching(self) -> None:
        await cancel_and_wait([self._fetcher])
        self._fetched.clear()

    async def wait_until_quiet(self) -> None:
        await self._workload.wait_until_quiet()

    async def close(self) -> None:
        await self.stop_fetching()
        patience = _HAND_OVER_STEP_SECONDS if self._parts.lease.is_valid else 0
        # 1. Let writes that have begun be confirmed, or the next owner would repeat them.
        await self._workload.close(patience)
        # 2. Save what is finished to the window table. Only what is saved can be committed.
        if self._saver and patience:
            self._checkpoints.want_last_save()
            await asyncio.wait([self._saver], timeout=patience)
        await cancel_and_wait([self._saver, *self._background])
        # 3. Commit, while the group still takes us for the owner.
        if self._saver and patience:
            await self._checkpoints.commit_once()
        # 4. From here on, nothing that is still queued in the producer may leave.
        self._parts.lease.give_up()

    async def _restore_and_fetch(self, start_over: Collection[int]) -> None:
        group, partitions = self._parts.group, sorted(self.partitions)
        await self._checkpoints.restore(partitions, self._parts.changelog, start_over)
        await self._parts.feed.open_partitions(group.topic, self.partitions)
        for partition, progress in self._checkpoints.progress.items():
            group.seek(partition, progress.next_offset)
        self._saver = spawn(self._checkpoints.keep_saving(), self._fail)
        self._background = [
            spawn(work, self._fail) for work in (self._checkpoints.keep_committing(), self._watch_ends())
        ]
        log.info("Working on partitions %s of %s.", partitions, group.topic)
        while True:
            try:
                records = await group.fetch(await self._workload.partitions_with_room(partitions), _FETCH_SECONDS)
            except KafkaError as error:
                if not error.retriable:
                    raise
                await asyncio.sleep(_FETCH_SECONDS)
                continue
            for message in self._register(records):
                await self._parts.feed.push(message)

    async def _watch_ends(self) -> None:
        while True:
            with contextlib.suppress(KafkaError):  # the commits meet the same outage, and report it
                self._end_offsets = await self._parts.group.end_offsets(self.partitions)
            await asyncio.sleep(_END_OFFSETS_SECONDS)

    def _register(self, records: list[Any]) -> list[Message]:
        """Books every record before any is handed on. If one went missing after this, commits would stop at it."""
        messages, progress = [], self._checkpoints.progress
        try:
            for record in records:
                partition = record.partition
                if span := progress[partition].deliver(record.offset):
                    incoming = Incoming.of(record)
                    self._workload.reserve(incoming)
                    messages.append(self._parts.feed.wrap(record))
                    self._fetched[messages[-1]] = incoming, span
            for partition in progress:
                if (position := self._parts.group.position(partition)) is not None:
                    progress[partition].skip_to(position)
        except RewoundError:
            self.rewound.add(partition)
            raise TopicReplacedError from None
        return messages
