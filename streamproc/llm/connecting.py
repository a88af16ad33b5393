"""Builds a model client from a pipeline's settings, and takes it down again."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from streamproc.config.pipeline import Pipeline
from streamproc.config.provider import Provider, ProviderKind
from streamproc.llm import local
from streamproc.llm.bookkeeping import keeping_books
from streamproc.llm.bucket import Bucket
from streamproc.llm.cache import Cache
from streamproc.llm.caller import Caller
from streamproc.llm.client import ModelClient
from streamproc.llm.endpoint import Endpoint, quota_id
from streamproc.llm.spending import Spending
from streamproc.llm.stores.file_cache import FileCacheStore
from streamproc.llm.stores.file_ledger import FileLedgerStore
from streamproc.llm.stores.interface import BucketStore, CacheStore, LedgerStore
from streamproc.llm.stores.memory_bucket import MemoryBucketStore
from streamproc.llm.stores.redis_bucket import RedisBucketStore
from streamproc.llm.stores.redis_cache import RedisCacheStore
from streamproc.llm.stores.redis_connection import RedisConnection
from streamproc.llm.stores.redis_ledger import RedisLedgerStore

DEFAULT_PATIENCE_SECONDS = 45.0
_LOCAL_CONTEXT_WINDOW = 8192
_CLOSING_SECONDS = 10
_SECONDS_PER_DAY = 86_400


@asynccontextmanager
async def connect(
    pipeline: Pipeline, provider: Provider, *, use_cache: bool = True, patience: float = DEFAULT_PATIENCE_SECONDS
) -> AsyncIterator[ModelClient]:
    """`patience` is how many seconds an outage is waited out before it becomes a ServiceError."""
    quota = quota_id(provider)
    async with AsyncExitStack() as stack:
        redis = await stack.enter_async_context(connect_redis(pipeline, patience))
        local_url = None
        if provider.kind is ProviderKind.LOCAL:
            provider, local_url = _serve_locally(provider, stack)
        endpoint = Endpoint(provider, local_url)
        stack.push_async_callback(endpoint.close)

        bucket_store: BucketStore = RedisBucketStore(redis, quota) if redis else MemoryBucketStore()
        bucket = Bucket(bucket_store, provider.limits)
        stack.push_async_callback(bucket.close)

        cache = None
        if use_cache:
            cache = Cache(_cache_store(pipeline, redis, stack), pipeline.cache.ttl_days * _SECONDS_PER_DAY)
            stack.push_async_callback(cache.close)

        caller = Caller(provider, endpoint, bucket, patience)
        ledger = ledger_store(pipeline, redis, stack)
        spending = Spending(ledger, provider, caller.stats, pipeline.spending.daily_cap_usd, patience)
        client = ModelClient(provider, caller, bucket, cache, spending, redis.outage if redis else None)
        await spending.sync()
        await stack.enter_async_context(keeping_books(ledger, client))
        stack.push_async_callback(caller.finish, _CLOSING_SECONDS)
        yield client


@asynccontextmanager
async def connect_redis(pipeline: Pipeline, patience: float) -> AsyncIterator[RedisConnection | None]:
    if pipeline.redis_url is None:
        yield None
        return
    redis = RedisConnection(pipeline.redis_url.get_secret_value(), patience)
    try:
        await redis.check()
        yield redis
    finally:
        await redis.close()


def ledger_store(pipeline: Pipeline, redis: RedisConnection | None, stack: AsyncExitStack) -> LedgerStore:
    if redis:
        return RedisLedgerStore(redis, pipeline.name)
    store = FileLedgerStore(pipeline.state_dir / "ledger.sqlite3", pipeline.name)
    stack.push_async_callback(store.close)
    return store


def _cache_store(pipeline: Pipeline, redis: RedisConnection | None, stack: AsyncExitStack) -> CacheStore:
    if redis:
        return RedisCacheStore(redis)
    store = FileCacheStore(pipeline.state_dir / "cache.sqlite3")
    stack.push_async_callback(store.close)
    return store


def _serve_locally(provider: Provider, stack: AsyncExitStack) -> tuple[Provider, str]:
    model, window = provider.model or local.DEFAULT_MODEL, provider.context_window or _LOCAL_CONTEXT_WINDOW
    server = local.serve(local.obtain(model), context_window=window, slots=provider.concurrency)
    return provider.model_copy(update={"model": model, "context_window": window}), stack.enter_context(server)
