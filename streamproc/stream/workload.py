"""The records under way: extracted all at once, written in order per key, and bounded in number and size."""

import asyncio
from collections import Counter
from collections.abc import Callable

from streamproc.stream.envelopes import Incoming
from streamproc.stream.handler import Handler
from streamproc.stream.offsets import Progress, Span
from streamproc.tasks import cancel_and_wait

# Results that wait behind a slow record of their key take memory, but no call slot. These bound them, in all.
MOST_RECORDS_HELD = 10_000
MOST_BYTES_HELD = 48 << 20

_QUIET_SECONDS = 0.1

_Task = asyncio.Task[None]


class Workload:
    def __init__(self, handler: Handler, concurrency: int, fail: Callable[[BaseException], None]) -> None:
        self._handler = handler
        self._fail = fail
        self._most_unprepared = 2 * concurrency  # a record is always waiting when a call slot comes free
        self._unprepared = 0
        self._records: Counter[int] = Counter()
        self._bytes: Counter[int] = Counter()
        self._room_made = asyncio.Event()
        self._tasks: set[_Task] = set()
        self._writing: set[_Task] = set()
        self._last_of_key: dict[tuple[int, bytes], _Task] = {}

    def reserve(self, message: Incoming) -> None:
        """Counts a message from the moment it is fetched, so the queue before the agent is bounded too."""
        self._unprepared += 1
        self._records[message.partition] += 1
        self._bytes[message.partition] += message.size

    async def partitions_with_room(self, partitions: list[int]) -> list[int]:
        """Waits until there is one. Each has its own share, so a stuck one does not hold up the others."""
        while not (roomy := self._with_room(partitions)):
            self._room_made.clear()
            await self._room_made.wait()
        return roomy

    def start(self, message: Incoming, span: Span, progress: Progress) -> None:
        lane = None if message.key is None else (message.partition, message.key)
        before = self._last_of_key.get(lane) if lane else None
        task = asyncio.create_task(self._process(message, span, progress, before))
        self._tasks.add(task)
        if lane:
            self._last_of_key[lane] = task

        def done(_: _Task) -> None:
            self._tasks.discard(task)
            self._writing.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._fail(error)  # the task stays last of its key, so nothing overtakes it
            elif lane and self._last_of_key.get(lane) is task:
                del self._last_of_key[lane]
            self._records[message.partition] -= 1
            self._bytes[message.partition] -= message.size
            self._room_made.set()

        task.add_done_callback(done)

    async def wait_until_quiet(self) -> None:
        """Until every record that has its answer is written."""
        held = None
        while self._writing or held != len(self._tasks):
            held = len(self._tasks)
            await asyncio.sleep(_QUIET_SECONDS)

    async def close(self, seconds: float) -> None:
        """Gives writes that have begun so long to be confirmed, and leaves all else to the next owner."""
        await cancel_and_wait(self._tasks - self._writing)
        if self._writing:
            await asyncio.wait(self._writing, timeout=seconds)
        await cancel_and_wait(self._tasks)

    async def _process(self, message: Incoming, span: Span, progress: Progress, before: _Task | None) -> None:
        try:
            prepared = await self._handler.prepare(message)
        finally:
            self._unprepared -= 1
            self._room_made.set()
        if before is not None:
            await asyncio.shield(before)
        self._writing.add(asyncio.current_task())  # type: ignore[arg-type]
        progress.finish(span, await self._handler.emit(message, prepared))

    def _with_room(self, partitions: list[int]) -> list[int]:
        if self._unprepared >= self._most_unprepared:
            return []
        records, size = MOST_RECORDS_HELD / len(partitions), MOST_BYTES_HELD / len(partitions)
        return [p for p in partitions if self._records[p] < records and self._bytes[p] < size]
