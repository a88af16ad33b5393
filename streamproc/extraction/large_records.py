"""Work on a large record runs on another thread, so that the event loop goes on polling and sending."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol, TypeVar, TypeVarTuple

from streamproc.extraction.collection_pause import CollectionPause
from streamproc.jsontext import JsonObject

LARGEST_ON_THE_LOOP = 12_000
"""In bytes. The change of thread would cost a smaller record more than it gains."""
# Each of these takes as long to judge as so many letters.
_DIGIT, _VALUE = 25, 40
_ASCII_DIGITS = b"0123456789"

# One thread: more would work no faster, and the loop would wait for the interpreter's lock behind each of them.
_THREAD = ThreadPoolExecutor(1, thread_name_prefix="large-records")
_PAUSE = CollectionPause(longest_seconds=60)

_Arguments = TypeVarTuple("_Arguments")
_T = TypeVar("_T")


class Run(Protocol):
    async def __call__(self, work: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T: ...


def runner_for(record: JsonObject) -> Run:
    return _on_the_thread if is_large(record) else _on_the_loop


@contextmanager
def holding_index(run: Run, release: Callable[[], None]) -> Iterator[None]:
    """A large record's index has millions of objects. To walk or free them in one go would stop every thread."""
    if run is _on_the_loop:
        yield
        return
    _THREAD.submit(_PAUSE.begin)
    try:
        yield
    finally:
        _THREAD.submit(release)
        _THREAD.submit(_PAUSE.end)


async def _on_the_loop(work: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T:
    return work(*arguments)


async def _on_the_thread(work: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T:
    return await asyncio.get_running_loop().run_in_executor(_THREAD, work, *arguments)


def is_large(record: JsonObject) -> bool:
    """It reads no further than it must."""
    size = 0
    unread: list[object] = [record]
    while unread and size + _VALUE * len(unread) <= LARGEST_ON_THE_LOOP:
        value = unread.pop()
        size += _VALUE
        if isinstance(value, dict):
            size += sum(map(len, value))
            unread += value.values()
        elif isinstance(value, list):
            unread += value
        else:
            text = str(value)[:LARGEST_ON_THE_LOOP].encode(errors="replace")
            size += len(text) + _DIGIT * (len(text) - len(text.translate(None, _ASCII_DIGITS)))
    return size + _VALUE * len(unread) > LARGEST_ON_THE_LOOP
