"""Stacks the wrappers into a pipeline's model, and takes it down again."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from streamproc.config.provider import Price, Provider, ProviderKind
from streamproc.config.settings import StoreSettings
from streamproc.llm import local
from streamproc.llm.batches.model import BatchModel, open_batches
from streamproc.llm.bucket import TokenBucket
from streamproc.llm.cache import Cached, ReadOnlyCached, ReplyCache
from streamproc.llm.endpoint import HttpEndpoint
from streamproc.llm.fallback import FallbackModel, Route
from streamproc.llm.health import Health
from streamproc.llm.identity import by_name, quota_id
from streamproc.llm.ledger import syncing
from streamproc.llm.limited import Limited
from streamproc.llm.messages import Request
from streamproc.llm.metering import Metered
from streamproc.llm.model import Model
from streamproc.llm.open_files import within_open_files
from streamproc.llm.reasking import Reasking
from streamproc.llm.spending import Budget, Capped
from streamproc.llm.stores.opening import Stores, open_stores

DEFAULT_PATIENCE_SECONDS = 45.0
_LOCAL_CONTEXT_WINDOW = 8192
_CLOSING_SECONDS = 10
_SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class ModelStatus:
    health: Health
    outages: dict[str, str | None]
    """For the provider, and each store on a server: why calls wait for it, if they do."""
    limits: dict[str, float]
    """Requests and tokens a minute; infinite if not known. Like the price, of the provider that is answering."""
    price: Price | None
    spent_today_usd: float | None
    daily_cap_usd: float | None


class Connection:
    """`model` answers through the cache, if there is one. `uncached` shares its buckets and its slots."""

    def __init__(self, providers: Sequence[Limited], stores: Stores, budget: Budget, cache: ReplyCache | None) -> None:
        self._providers, self._budget, self._stores, self._cache = providers, budget, stores, cache
        self.has_cache = cache is not None
        routes = [Route(Reasking(Capped(limited, budget)), limited) for limited in providers]
        model = FallbackModel(routes, stores.patience) if len(routes) > 1 else routes[0].model
        self.uncached: Model = Metered(model, budget.meter)
        self.model: Model = Metered(self.behind_cache(model), budget.meter) if cache else self.uncached

    def behind_cache(self, model: Model, *, read_only: bool = False) -> Model:
        named = {limited.name: limited.provider for limited in self._providers}
        return (ReadOnlyCached if read_only else Cached)(model, self._cache, named) if self._cache else model

    def batches(self, job: str) -> AbstractAsyncContextManager[BatchModel]:
        """Of the first provider. The same `job` finds its batches again."""
        return open_batches(self._stores, self._providers[0], self._budget, job)

    def status(self) -> ModelStatus:
        health, budget, answering = self._health(), self._budget, self._answering
        outages = {"provider": health.reason and f"The provider is unavailable: {health.reason}"}
        outages |= self._stores.outages()
        limits = {unit: answering.bucket.policy.per_minute(unit) for unit in ("requests", "tokens")}
        return ModelStatus(health, outages, limits, answering.endpoint.price, budget.today_usd, budget.cap_usd)

    def observed_health(self) -> Health | None:
        """A process that has made no call knows nothing, and must not overwrite what another has seen."""
        health = self._health()
        return health if self._budget.meter.calls["answered"] or health.is_troubled else None

    async def probe(self, request: Request) -> None:
        """Sends the request once, without its record. Raises ServiceError unless it is answered or rate-limited."""
        await self._providers[0].probe(request, self._budget.meter)

    async def eviction_warning(self) -> str | None:
        return await self._stores.check_eviction()

    async def shutdown_date(self) -> str | None:
        return await self._providers[0].endpoint.shutdown_date()

    async def drain(self, seconds: float) -> None:
        """Starts no more calls, and gives those in flight so long to be answered and cached."""
        await asyncio.gather(*(limited.drain(seconds) for limited in self._providers))

    @property
    def _answering(self) -> Limited:
        return next((limited for limited in self._providers if not limited.outage.reason), self._providers[0])

    def _health(self) -> Health:
        now, answering = time.time(), self._answering
        reasons = {limited.name: limited.why_unavailable for limited in self._providers if limited.name}
        reason, held = self._budget.pause.reason or answering.why_unavailable, answering.bucket.seconds_held
        is_current = reason or held or any(reasons.values())
        seen_at = now if is_current else now - answering.silence.idle_seconds
        return Health(seen_at, reason, now + held if held else 0, reasons, answering.silence.seconds)


@asynccontextmanager
async def connect(
    settings: StoreSettings, provider: Provider, *, use_cache: bool = True, patience: float = DEFAULT_PATIENCE_SECONDS
) -> AsyncIterator[Connection]:
    """`patience` is how many seconds an outage is waited out before it becomes a ServiceError."""
    named = within_open_files(by_name(provider))
    quotas = {name: quota_id(one) for name, one in named.items()}  # first, so that a missing key costs no start-up
    async with AsyncExitStack() as stack:
        stores = await stack.enter_async_context(open_stores(settings, patience))
        if settings.daily_cap_usd:
            await stores.check_eviction()
        budget = Budget(stores.ledger, named.values(), settings.daily_cap_usd, patience)
        providers = []
        for name, one in named.items():
            endpoint = _serve_locally(one, stack) if one.kind is ProviderKind.LOCAL else HttpEndpoint(one)
            stack.push_async_callback(endpoint.close)
            bucket = TokenBucket(stores.bucket(quotas[name]), one.limits)
            stack.push_async_callback(bucket.close)
            providers.append(Limited(endpoint, bucket, patience, name))
        cache = ReplyCache(await stores.cache(), settings.cache_ttl_days * _SECONDS_PER_DAY) if use_cache else None
        if cache:
            stack.push_async_callback(cache.close)
        connection = Connection(providers, stores, budget, cache)
        await budget.sync()
        await stack.enter_async_context(syncing(stores.ledger, budget, connection.observed_health))
        stack.push_async_callback(connection.drain, _CLOSING_SECONDS)
        yield connection


def _serve_locally(provider: Provider, stack: AsyncExitStack) -> HttpEndpoint:
    model, window = provider.model or local.DEFAULT_MODEL, provider.context_window or _LOCAL_CONTEXT_WINDOW
    url = stack.enter_context(local.serve(local.obtain(model), context_window=window, slots=provider.concurrency))
    return HttpEndpoint(provider.model_copy(update={"model": model, "context_window": window}), url)
