"""The cache: a request is paid for once, however many records and workers ask at the same moment."""

import asyncio
import contextlib
import itertools
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from streamproc.errors import ServiceError
from streamproc.llm.messages import Reply
from streamproc.llm.stores.interface import CacheStore, Claim
from streamproc.outage import backoff
from streamproc.tasks import Batcher, cancel_and_wait

CLAIM_SECONDS = 5.0
"""A worker that dies holds up others who wait for its calls at most this long."""

Save = Callable[[Reply], Awaitable[None]]
Obtain = Callable[[Save], Awaitable[Reply]]


@dataclass
class _Flight:
    task: asyncio.Task[Reply]
    passengers: int = 0


class Cache:
    def __init__(self, store: CacheStore, keep_seconds: float, claim_seconds: float = CLAIM_SECONDS) -> None:
        self._store = store
        self._keep_seconds = keep_seconds
        self._claim_seconds = claim_seconds
        self._holder = uuid.uuid4().hex
        self._flights: dict[str, _Flight] = {}
        self._tasks: set[asyncio.Task[Reply]] = set()
        self._claimed: set[str] = set()
        self._given_up: set[str] = set()
        self._claims = Batcher(self._claim_all)
        self._puts = Batcher(self._put_all)
        self._keeper = asyncio.create_task(self._keep_claims())

    async def get(self, key: str, obtain: Obtain) -> Reply:
        """The stored reply, or the one that someone is waiting for now, or else what `obtain` returns and saves."""
        flight = self._flights.get(key)
        joined = flight is not None
        if flight is None:
            flight = self._flights[key] = _Flight(asyncio.create_task(self._fly(key, obtain)))
            self._tasks.add(flight.task)
            flight.task.add_done_callback(self._tasks.discard)
        flight.passengers += 1
        try:
            reply = await asyncio.shield(flight.task)
        finally:
            flight.passengers -= 1
            if not flight.passengers:
                del self._flights[key]
                flight.task.cancel()
        return replace(reply, cached=True) if joined else reply

    async def close(self) -> None:
        await cancel_and_wait([*self._tasks, self._keeper])
        await self._claims.close()
        await self._puts.close()
        with contextlib.suppress(TimeoutError, ServiceError):  # then the claims run out by themselves
            async with asyncio.timeout(1):
                await self._give_up_claims()

    async def _fly(self, key: str, obtain: Obtain) -> Reply:
        async def save(reply: Reply) -> None:
            await self._puts.submit((key, reply.to_stored()))
            self._claimed.discard(key)

        for polls in itertools.count(1):
            found = await self._claims.submit(key)
            if isinstance(found, bytes):
                return Reply.from_stored(found)
            if found is Claim.GRANTED:
                break
            await asyncio.sleep(backoff(polls, first=0.05, longest=0.5))
        self._claimed.add(key)
        try:
            return await obtain(save)
        finally:
            if key in self._claimed:
                self._claimed.discard(key)
                self._given_up.add(key)

    async def _claim_all(self, keys: list[str]) -> list[bytes | Claim]:
        await self._give_up_claims()
        return await self._store.claim(keys, self._holder, self._claim_seconds)

    async def _put_all(self, replies: list[tuple[str, bytes]]) -> list[None]:
        await self._store.put(replies, self._keep_seconds)
        return [None] * len(replies)

    async def _give_up_claims(self) -> None:
        keys, self._given_up = [*self._given_up - self._claimed], set()
        if keys:
            await self._store.renew(keys, self._holder, 0)

    async def _keep_claims(self) -> None:
        while True:
            await asyncio.sleep(self._claim_seconds / 5)
            with contextlib.suppress(ServiceError):  # the callers meet the same outage, and report it
                await self._give_up_claims()
                if self._claimed:
                    await self._store.renew([*self._claimed], self._holder, self._claim_seconds)
