"""Starts and ends tenures as the group assigns and revokes partitions."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Collection

from faust.types import Message

from streamproc.stream.checkpoints import TopicReplacedError
from streamproc.stream.tenure import Parts, Tenure
from streamproc.tasks import spawn

log = logging.getLogger(__name__)

_LAST_WRITES_SECONDS = 3


class Ownership:
    def __init__(self, parts: Parts, fail: Callable[[BaseException], None]) -> None:
        self._parts = parts
        self._fail = fail
        self._tenure: Tenure | None = None
        self._is_member = self._is_leaving = False
        self._changing = asyncio.Lock()
        self._restarts: list[asyncio.Task[None]] = []

    @property
    def is_working(self) -> bool:
        """Also true of a member that got no partition: it is ready to take over."""
        return self._is_member and not self._is_leaving and (self._tenure is None or self._tenure.is_restored)

    @property
    def lag(self) -> int:
        return self._tenure.lag if self._tenure else 0

    def accept(self, message: Message) -> None:
        if self._tenure:
            self._tenure.accept(message)

    async def assigned(self, partitions: set[int]) -> None:
        async with self._changing:
            self._is_member = True
            self._parts.outage.end()
            self._begin(partitions)
        if not partitions:
            log.info("No partition of %s is free. Standing by.", self._parts.group.topic)

    async def revoked(self) -> None:
        async with self._changing:
            self._is_member = False
            await self._end()

    async def leave(self, finish_calls: Callable[[], Awaitable[None]]) -> None:
        """Takes no more records, writes the answers of the calls in flight, and commits."""
        self._is_leaving = True
        if self._tenure:
            await self._tenure.stop_fetching()
        await finish_calls()
        if self._tenure:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._tenure.wait_until_quiet(), _LAST_WRITES_SECONDS)
        await self.revoked()

    def _begin(self, partitions: set[int], start_over: Collection[int] = ()) -> None:
        def fail(error: BaseException) -> None:
            if isinstance(error, TopicReplacedError):
                self._restarts = [task for task in self._restarts if not task.done()]
                self._restarts.append(spawn(self._restart(tenure), self._fail))
            else:
                self._fail(error)

        if partitions and not self._is_leaving:
            tenure = self._tenure = Tenure(self._parts, partitions, fail, start_over)

    async def _end(self) -> None:
        if self._tenure:
            await self._tenure.close()
            self._tenure = None

    async def _restart(self, tenure: Tenure) -> None:
        async with self._changing:
            if self._tenure is tenure:
                log.warning("%s was deleted or truncated. Reading it from its beginning.", self._parts.group.topic)
                await self._end()
                self._begin(tenure.partitions, tenure.rewound)
