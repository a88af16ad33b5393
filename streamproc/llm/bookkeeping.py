"""Keeps the ledger up to date, so that other workers and `streamproc status` know what this process knows."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator

from streamproc.errors import ServiceError
from streamproc.llm.client import ModelClient
from streamproc.llm.condition import Condition, State
from streamproc.llm.stores.interface import LedgerStore

_INTERVAL_SECONDS = 0.25
_ROUNDS_WHILE_IDLE = 8
_CLOSING_SECONDS = 2


@contextlib.asynccontextmanager
async def keeping_books(store: LedgerStore, client: ModelClient) -> AsyncIterator[None]:
    closing = asyncio.Event()
    keeper = asyncio.create_task(_keep(store, client, closing))
    try:
        yield
    finally:
        closing.set()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(keeper, _CLOSING_SECONDS)


async def _keep(store: LedgerStore, client: ModelClient, closing: asyncio.Event) -> None:
    """Its own round trips, four a second at most, so that the ledger costs a record nothing."""
    told: Condition | None = None
    for round_number in itertools.count(1):
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(closing.wait(), _INTERVAL_SECONDS)
        is_last, is_due = closing.is_set(), round_number % _ROUNDS_WHILE_IDLE == 0
        with contextlib.suppress(ServiceError):  # the calls meet the same outage, and report it
            if client.spending.has_news or is_due:
                await client.spending.sync()
            condition = client.condition
            # A process that has made no call knows nothing, and must not overrule one that has.
            knows = client.stats.calls["answered"] or condition.state_now() is not State.AVAILABLE
            if knows and (_differs(condition, told) or (is_due and condition.reason)):
                await store.set_condition(condition.to_stored())
                told = condition
        if is_last:
            return


def _differs(condition: Condition, told: Condition | None) -> bool:
    if told is None or condition.reason != told.reason:
        return True
    return condition.held_until > max(condition.seen_at, told.held_until + 1)
