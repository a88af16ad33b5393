"""The cache: identical requests share one call, across records and workers, and its reply is kept."""

import asyncio
import contextlib
import itertools
import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from streamproc.config.provider import Provider
from streamproc.errors import ServiceError
from streamproc.llm.history import History
from streamproc.llm.identity import cache_key
from streamproc.llm.messages import Reply, Request
from streamproc.llm.model import Model, WrapperModel
from streamproc.llm.prices import cost_of, price_of
from streamproc.llm.stores.interface import CacheStore, Claim
from streamproc.outage import backoff
from streamproc.tasks import Batcher, cancel_and_wait, shielded_task

CLAIM_SECONDS = 5.0
"""A worker that dies holds up others who wait for its calls at most this long."""

Obtain = Callable[[], Awaitable[Reply]]


@dataclass
class _SharedCall:
    task: asyncio.Task[Reply]
    waiters: int = 0


class ReplyCache:
    def __init__(self, store: CacheStore, ttl_seconds: float, claim_seconds: float = CLAIM_SECONDS) -> None:
        self._store = store
        self._ttl_seconds = ttl_seconds
        self._claim_seconds = claim_seconds
        self._holder = uuid.uuid4().hex
        self._calls: dict[str, _SharedCall] = {}
        self._tasks: set[asyncio.Task[Reply]] = set()
        self._claimed: set[str] = set()
        self._given_up: set[str] = set()
        self._claims = Batcher(self._claim_all)
        self._reads = Batcher(store.get)
        self._puts = Batcher(self._put_all)
        self._renewer = asyncio.create_task(self._renew_claims())

    async def get(self, key: str, obtain: Obtain) -> Reply:
        """The stored reply, or the one that someone is waiting for now, or else what `obtain` returns."""
        call = self._calls.get(key)
        joined = call is not None
        if call is None:
            call = self._calls[key] = _SharedCall(shielded_task(self._read_or_obtain(key, obtain), self._tasks))
        call.waiters += 1
        try:
            reply = await asyncio.shield(call.task)
        finally:
            call.waiters -= 1
            if not call.waiters:
                del self._calls[key]
                call.task.cancel()
            del call  # or an error would hold itself, and so the record, until a garbage collection
        return replace(reply, cached=True) if joined else reply

    async def read(self, key: str) -> bytes | None:
        return await self._reads.submit(key)

    async def write(self, key: str, stored: bytes) -> None:
        await self._puts.submit((key, stored))
        self._claimed.discard(key)

    async def close(self) -> None:
        await cancel_and_wait([*self._tasks, self._renewer])
        await self._claims.close()
        await self._reads.close()
        await self._puts.close()
        with contextlib.suppress(TimeoutError, ServiceError):  # then the claims run out by themselves
            async with asyncio.timeout(1):
                await self._give_up_claims()

    async def _read_or_obtain(self, key: str, obtain: Obtain) -> Reply:
        for polls in itertools.count(1):
            found = await self._claims.submit(key)
            if isinstance(found, bytes):
                return Reply.from_stored(found)
            if found is Claim.GRANTED:
                break
            await asyncio.sleep(backoff(polls, first=0.05, longest=0.5))
        self._claimed.add(key)
        try:
            return await obtain()
        finally:
            if key in self._claimed:
                self._claimed.discard(key)
                self._given_up.add(key)

    async def _claim_all(self, keys: list[str]) -> list[bytes | Claim]:
        await self._give_up_claims()
        return await self._store.claim(keys, self._holder, self._claim_seconds)

    async def _put_all(self, replies: list[tuple[str, bytes]]) -> list[None]:
        await self._store.put(replies, self._ttl_seconds)
        return [None] * len(replies)

    async def _give_up_claims(self) -> None:
        keys, self._given_up = [*self._given_up - self._claimed], set()
        if keys:
            await self._store.renew(keys, self._holder, 0)

    async def _renew_claims(self) -> None:
        while True:
            await asyncio.sleep(self._claim_seconds / 5)
            with contextlib.suppress(ServiceError):  # the callers meet the same outage, and report it
                await self._give_up_claims()
                if self._claimed:
                    await self._store.renew([*self._claimed], self._holder, self._claim_seconds)


class Cached(WrapperModel):
    """A reply is stored under the key of the provider that gave it. The first provider's key holds the claim."""

    def __init__(self, wrapped: Model, cache: ReplyCache, providers: Mapping[str, Provider]) -> None:
        super().__init__(wrapped)
        self._cache, self._providers = cache, providers
        self._first, *self._fallbacks = providers
        self.history = History(cache, self)

    async def answer(self, request: Request) -> Reply:
        key = cache_key(self._providers[self._first], request)

        async def save(reply: Reply) -> None:
            own_key = key if reply.provider == self._first else cache_key(self._providers[reply.provider], request)
            await self._cache.write(own_key, reply.to_stored())

        async def obtain() -> Reply:
            stored = await self._stored(request, self._fallbacks)
            return stored or await self.wrapped.answer(replace(request, save=save))

        reply = await self._cache.get(key, obtain)
        if reply.cost_usd is None:
            reply = self._priced(reply, reply.provider or self._first)
        return reply if reply.is_fallback else replace(reply, key=key)

    async def cached(self, request: Request) -> Reply | None:
        return await self._stored(request, self._providers)

    async def stored_under(self, key: str, provider: str | None = None) -> Reply | None:
        stored = await self._cache.read(key)
        return replace(self._priced(Reply.from_stored(stored), provider or self._first), key=key) if stored else None

    async def _stored(self, request: Request, names: Iterable[str]) -> Reply | None:
        for name in names:
            if reply := await self.stored_under(cache_key(self._providers[name], request), name):
                return reply
        return None

    def _priced(self, reply: Reply, name: str) -> Reply:
        """Prices change, so they are not stored."""
        cost = cost_of(reply.usage, price_of(self._providers[name], reply.model))
        return replace(reply, provider=name, is_fallback=name != self._first, cost_usd=cost)


class ReadOnlyCached(Cached):
    """For a trial: it claims nothing and stores no reply."""

    async def answer(self, request: Request) -> Reply:
        return await self.cached(request) or await self.wrapped.answer(request)
