"""Extracts rows concurrently and yields them in their own order, with memory that does not grow with the file."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable

from streamproc.errors import RecordError
from streamproc.extraction.core import ExtractionCore
from streamproc.extraction.result import Result
from streamproc.files.rows import BadRow, Row
from streamproc.records import memory_of
from streamproc.tasks import cancel_and_wait

_MOST_ROWS_BEHIND_A_SLOW_ONE = 5000
_MOST_BYTES_HELD = 64 << 20

Extracted = tuple[Row | BadRow, Result | RecordError]


async def extract_in_order(
    core: ExtractionCore, rows: Iterable[Row | BadRow], on_done: Callable[[Extracted], None] = lambda extracted: None
) -> AsyncGenerator[Extracted]:
    """Use it in `contextlib.aclosing`, so that an early exit cancels the rows under way.

    `on_done` hears of each row when it ends, even if it must then wait for an earlier one. An error that is no
    record's fault, such as an outage that has lasted too long, is raised at once, whichever row has met it.
    """

    async def extract(row: Row | BadRow) -> Extracted:
        try:
            on_done(extracted := await _extract(core, row))
        except Exception as error:
            if not failures:
                failures.append(error)
                for task in started:
                    task.cancel()
            raise
        return extracted

    async def next_in_order() -> Extracted:
        if not started[0].done():
            await asyncio.wait([started[0]])
        if failures and started[0].cancelled():
            raise failures[0]
        return started.popleft().result()

    room = asyncio.Semaphore(2 * core.model.provider.concurrency)
    most_held = max(_MOST_ROWS_BEHIND_A_SLOW_ONE, 4 * core.model.provider.concurrency)
    started: deque[asyncio.Task[Extracted]] = deque()
    sizes: deque[int] = deque()
    bytes_held = 0
    failures: list[Exception] = []
    try:
        for row in rows:
            await room.acquire()
            if failures:
                break
            started.append(asyncio.create_task(extract(row)))
            started[-1].add_done_callback(lambda _: room.release())
            sizes.append(memory_of(row.record) if isinstance(row, Row) else len(row.text))
            bytes_held += sizes[-1]
            while started and (started[0].done() or len(started) >= most_held or bytes_held > _MOST_BYTES_HELD):
                bytes_held -= sizes.popleft()
                yield await next_in_order()
        while started:
            yield await next_in_order()
    finally:
        await cancel_and_wait(started)


async def _extract(core: ExtractionCore, row: Row | BadRow) -> Extracted:
    if isinstance(row, BadRow):
        return row, row.error
    try:
        return row, await core.extract(row.record)
    except RecordError as error:
        return row, error.detached()
