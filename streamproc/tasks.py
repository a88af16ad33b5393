"""Small asyncio tools."""

from __future__ import annotations  # or those of inner functions are evaluated and kept for each record

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Generic, TypeVar

from streamproc.time_slices import time_slice

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def spawn(work: Coroutine[Any, Any, None], fail: Callable[[BaseException], None]) -> asyncio.Task[None]:
    """A task that cannot die unnoticed."""

    def done(task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            fail(error)

    task = asyncio.create_task(work)
    task.add_done_callback(done)
    return task


def shielded_task(work: Coroutine[Any, Any, _Result], running: set[asyncio.Task[_Result]]) -> asyncio.Task[_Result]:
    """For work that outlives its callers. If they are gone when it fails, asyncio does not log each such failure."""

    def done(task: asyncio.Task[_Result]) -> None:
        running.discard(task)
        if not task.cancelled():
            task.exception()

    running.add(task := asyncio.create_task(work))
    task.add_done_callback(done)
    return task


async def cancel_and_wait(tasks: Iterable[asyncio.Future[Any] | None]) -> None:
    running = [task for task in tasks if task is not None]
    ended = asyncio.gather(*running, return_exceptions=True)
    while not ended.done():  # libraries swallow a cancellation now and then
        for task in running:
            task.cancel()
        await asyncio.wait([ended], timeout=1)


async def each_at_most(limit: int, work: Callable[[_Item], Awaitable[None]], items: Iterable[_Item]) -> None:
    """Works on all items, so many at once. The first error stops the rest and is raised as it is."""
    remaining = iter(items)

    async def take_turns() -> None:
        for item in remaining:
            await work(item)

    workers = [asyncio.create_task(take_turns()) for _ in range(limit)]
    try:
        await asyncio.gather(*workers)
    finally:
        await cancel_and_wait(workers)


def wake_all(waiting: asyncio.Event) -> None:
    """Wakes those who wait now. Whoever comes later waits for the next time."""
    waiting.set()
    waiting.clear()


class ByteBudget:
    """A semaphore that counts bytes. Callers are served in order, and one that needs more than all of it runs alone."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._used = 0
        self._turn = asyncio.Lock()
        self._released = asyncio.Event()

    async def acquire(self, size: int) -> None:
        if not size:
            return
        async with self._turn:
            while self._used and self._used + size > self._limit:
                await self._released.wait()
            self._used += size

    def release(self, size: int) -> None:
        self._used -= size
        wake_all(self._released)


class Batcher(Generic[_Item, _Result]):
    """Joins single operations into round trips: whatever arrives during one trip goes with the next."""

    def __init__(self, send: Callable[[list[_Item]], Awaitable[Sequence[_Result]]]) -> None:
        self._send = send
        self._waiting: list[tuple[_Item, asyncio.Future[_Result]]] = []
        self._sender: asyncio.Task[None] | None = None

    def submit(self, item: _Item) -> asyncio.Future[_Result]:
        result: asyncio.Future[_Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, result))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return result

    async def close(self) -> None:
        await cancel_and_wait([self._sender])

    async def _send_all(self) -> None:
        while self._waiting:
            await time_slice()  # so the busier the loop is, the more share one trip
            batch, self._waiting = [entry for entry in self._waiting if not entry[1].cancelled()], []
            if not batch:
                return
            try:
                results = await self._send([item for item, _ in batch])
            except Exception as error:
                fail_all((future for _, future in batch), error)
                continue
            for (_, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result(result)


def fail_all(futures: Iterable[asyncio.Future[Any]], error: Exception) -> None:
    for future in futures:
        if not future.done():
            future.set_exception(error)


def run_blocking(work: Coroutine[Any, Any, _Result]) -> _Result:
    """Like asyncio.run, but in a thread of its own, since the caller's may have an event loop running already."""
    started: Future[asyncio.Task[_Result]] = Future()

    async def main() -> _Result:
        started.set_result(task := asyncio.create_task(work))
        return await task

    with ThreadPoolExecutor(1) as thread:
        ended = thread.submit(asyncio.run, main())
        try:
            return ended.result()
        finally:  # after Ctrl-C, the work must not go on spending
            with suppress(RuntimeError):  # its loop has closed already
                started.result().get_loop().call_soon_threadsafe(started.result().cancel)
