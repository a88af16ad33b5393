"""Makes progress last: first in the window table, then as committed offsets."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Collection
from typing import TypeVar

from aiokafka import errors

from streamproc.outage import Outage
from streamproc.stream.changelog import Changelog
from streamproc.stream.cluster import describe
from streamproc.stream.internals.group import Group
from streamproc.stream.lease import Lease
from streamproc.stream.offsets import Position, Progress
from streamproc.stream.window import Window

_T = TypeVar("_T")

INTERVAL_SECONDS = 0.5
"""A crash repeats the outputs of about this long."""
_REQUEST_SECONDS = 5
_REBALANCING = (errors.RebalanceInProgressError, errors.IllegalGenerationError, errors.UnknownMemberIdError)


class TopicReplacedError(Exception):
    """The input topic is no longer the one whose offsets we hold."""


class Checkpoints:
    def __init__(self, group: Group, window: Window, lease: Lease, outage: Outage) -> None:
        self.progress: dict[int, Progress] = {}
        self._group = group
        self._window = window
        self._lease = lease
        self._outage = outage
        self._committed: dict[int, Position] = {}
        self._saved_at: dict[int, float] = {}
        self._last_save_wanted = asyncio.Event()

    async def restore(self, partitions: Collection[int], changelog: Changelog, start_over: Collection[int]) -> None:
        # 1. Offsets first, then the table: it is saved before each commit, so it is then at least as new.
        self._committed = await self._insist(lambda: self._group.committed(partitions))
        await self._insist(changelog.catch_up)
        for partition in partitions:
            position = None if partition in start_over else self._committed.get(partition)
            position = position or Position.from_commit()
            self.progress[partition] = Progress(position, self._window.finished(partition, position.lineage))
        # 2. Commit before the first record: a new lineage must be known to the next owner, and writes need the lease.
        await self._insist(self._commit)

    async def keep_saving(self) -> None:
        """Ends after `want_last_save`. It is never cancelled between a snapshot and its row, except to give up."""
        last = False
        while not last:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(INTERVAL_SECONDS):  # Python 3.11's wait_for can swallow a cancellation
                    await self._last_save_wanted.wait()
            last = self._last_save_wanted.is_set()
            await asyncio.gather(*map(self._save, self.progress))

    def want_last_save(self) -> None:
        self._last_save_wanted.set()

    async def keep_committing(self) -> None:
        """Apart from saving, since a save waits for the lease, and only a commit can renew it."""
        while True:
            await asyncio.sleep(INTERVAL_SECONDS)
            if self._lease.wants_renewal or self._positions() != self._committed:
                await self._insist(self._commit)

    async def commit_once(self) -> None:
        with contextlib.suppress(errors.KafkaError, TimeoutError, TopicReplacedError):  # the table knows as much
            await asyncio.wait_for(self._commit(), _REQUEST_SECONDS)

    async def _save(self, partition: int) -> None:
        progress = self.progress[partition]
        # Only the table knows what is finished behind a gap, and its rows expire.
        is_expiring = progress.has_gaps and self._window.is_stale(self._saved_at.get(partition, 0))
        if snapshot := progress.take_snapshot(even_unchanged=is_expiring):
            self._saved_at[partition] = time.time()
            await self._window.save(partition, progress.committable.lineage, snapshot)
            progress.saved(snapshot)

    async def _commit(self) -> None:
        # Kafka deletes a group's offsets with their topic. Ours must not be committed to its successor.
        if self._committed and self._committed.keys() - (await self._group.committed(self._committed)).keys():
            raise TopicReplacedError
        positions, sent_at = self._positions(), self._lease.clock()
        await self._group.commit(positions)
        self._committed = positions
        self._lease.renew(sent_at)

    def _positions(self) -> dict[int, Position]:
        return {partition: progress.committable for partition, progress in self.progress.items()}

    async def _insist(self, request: Callable[[], Awaitable[_T]]) -> _T:
        while True:
            try:
                async with asyncio.timeout(_REQUEST_SECONDS):
                    answer = await request()
            except _REBALANCING:
                pass  # the partitions are about to be revoked, which cancels this
            except (errors.KafkaError, TimeoutError) as error:
                self._outage.report(describe(error))
            else:
                self._outage.end()
                return answer
            await asyncio.sleep(INTERVAL_SECONDS)
