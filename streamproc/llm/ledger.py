"""The ledger: a pipeline's spend and its provider's health, shared with other workers and `status`."""

import asyncio
import itertools
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace

from streamproc.config.provider import Provider
from streamproc.config.settings import StoreSettings
from streamproc.errors import ConfigError, ServiceError
from streamproc.llm.health import Health, State
from streamproc.llm.identity import quota_id
from streamproc.llm.spending import ALL_TIME, Budget, utc_day
from streamproc.llm.stores.interface import LedgerStore
from streamproc.llm.stores.opening import open_stores

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 0.25
_ROUNDS_WHILE_IDLE = 8
_CLOSING_SECONDS = 2
_SECONDS_THAT_TROUBLE_STANDS = 6


@asynccontextmanager
async def syncing(store: LedgerStore, budget: Budget, observed: Callable[[], Health | None]) -> AsyncIterator[None]:
    """In the background and at most four times a second, so that the ledger costs a record nothing."""
    closing = asyncio.Event()

    async def sync() -> None:
        written: Health | None = None
        for round_number in itertools.count(1):
            with suppress(TimeoutError):
                await asyncio.wait_for(closing.wait(), _INTERVAL_SECONDS)
            is_last, is_due = closing.is_set(), round_number % _ROUNDS_WHILE_IDLE == 0
            with suppress(ServiceError):  # the calls meet the same outage, and report it
                if any(budget.unbooked.values()) or is_due:
                    await budget.sync()
                if (health := observed()) and (
                    _differs(health, written) or (is_due and _is_news(health, await _stored_health(store)))
                ):
                    await store.set_health(health.to_stored())
                    written = health
            if is_last:
                return

    task = asyncio.create_task(sync())
    try:
        yield
    finally:
        closing.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(task, _CLOSING_SECONDS)
    if tokens := (lost := budget.unbooked)["input_tokens"] + lost["output_tokens"]:
        log.warning(
            "The ledger could not be written, so it lacks %s tokens%s. Uncached answers are paid for again.",
            f"{tokens:,.0f}",
            f" (${lost['usd']:.2f})" if lost["usd"] else "",
        )


def _differs(health: Health, written: Health | None) -> bool:
    if written is None or (health.reason, health.providers) != (written.reason, written.providers):
        return True
    if (health.silent_seconds is None) != (written.silent_seconds is None):
        return True
    return health.held_until > max(health.seen_at, written.held_until + 1)


def _is_news(health: Health, stored: Health | None) -> bool:
    """The store may have lost its data. Trouble that another process still reports is not written over."""
    if stored is None:
        return True
    if health.is_troubled or not stored.is_troubled:
        return health.seen_at > stored.seen_at + 1
    return stored.state is not State.RATE_LIMITED and health.seen_at > stored.seen_at + _SECONDS_THAT_TROUBLE_STANDS


async def _stored_health(store: LedgerStore) -> Health | None:
    return Health.from_stored(stored) if (stored := await store.health()) else None


@dataclass(frozen=True)
class Ledger:
    health: Health | None
    today: dict[str, float]
    total: dict[str, float]
    redis_refuses: str | None = None
    """Why Redis takes no writes, though it can be read."""


async def read_ledger(settings: StoreSettings, provider: Provider) -> Ledger:
    async with open_stores(settings, patience=0) as stores:
        ledger, now = stores.ledger, time.time()
        health = await _stored_health(ledger)
        # The bucket also knows of a wait told to another pipeline, but it cannot be found without the API key.
        with suppress(ConfigError):
            booking = await stores.bucket(quota_id(provider)).book([], {}, 0)
            if (held := booking.held_until - booking.now) > 0 and not (health and health.is_on_fallback):
                health = replace(health or Health(now), held_until=now + held)
        today, total = await ledger.add(utc_day(now), {}, {}), await ledger.add(ALL_TIME, {}, {})
        return Ledger(health, today, total, await stores.redis.why_no_writes() if stores.redis else None)
