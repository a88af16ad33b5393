"""Adds this process's spend to the pipeline's, and pauses calls at the daily cap."""

import asyncio
import datetime
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from streamproc.config.provider import Provider
from streamproc.errors import ConfigError
from streamproc.llm.messages import BYTES_PER_TOKEN_AT_WORST, Reply, Request, Usage
from streamproc.llm.metering import Meter
from streamproc.llm.model import Model, WrapperModel
from streamproc.llm.prices import cost_of, price_of
from streamproc.llm.stores.interface import LedgerStore
from streamproc.outage import FOREVER, Outage
from streamproc.tasks import wake_all

ALL_TIME = "total"


def utc_day(timestamp: float) -> str:
    return datetime.datetime.fromtimestamp(timestamp, datetime.UTC).date().isoformat()


def cap_reached(cap_usd: float) -> str:
    return f"the daily cap of ${cap_usd:g} is spent. Calls resume at 00:00 UTC, or with a higher spending.daily_cap_usd"


@dataclass
class _Account:
    booked: dict[str, float]
    """This process's totals at its last write."""
    period: str = ""
    fleet: dict[str, float] = field(default_factory=dict)

    def unbooked(self, totals: dict[str, float]) -> dict[str, float]:
        return {name: total - self.booked.get(name, 0) for name, total in totals.items()}


class Budget:
    def __init__(
        self,
        store: LedgerStore,
        providers: Iterable[Provider],
        cap_usd: float | None,
        patience: float,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.meter = Meter()
        self.cap_usd = cap_usd
        if cap_usd and (unpriced := next((one for one in providers if not price_of(one)), None)):
            raise ConfigError(f"spending.daily_cap_usd needs the price of {unpriced.model}. Add provider.price")
        self.pause = Outage("The provider", FOREVER if patience == FOREVER else 0)  # only a worker waits for midnight
        self._store = store
        self._clock = clock
        # Booked apart, so that a write which failed is repeated without the one that succeeded.
        self._daily, self._all_time = (_Account(self._own_totals()) for _ in range(2))
        self._reserved: list[float] = []
        self._changed = asyncio.Event()

    @property
    def today_usd(self) -> float | None:
        """The fleet's as of the last sync, and this process's since."""
        own = self.meter.cost_usd
        return None if own is None else self._daily.fleet.get("usd", 0) + own - self._daily.booked["usd"]

    @property
    def unbooked(self) -> dict[str, float]:
        return self._all_time.unbooked(self._own_totals())

    @asynccontextmanager
    async def reserving(self, worst_case_usd: float) -> AsyncIterator[None]:
        """Calls in flight count at their worst case, so that many at once cannot run far past the cap."""
        while self.cap_usd and (spent := self.today_usd or 0) + sum(self._reserved) >= self.cap_usd:
            if spent >= self.cap_usd:
                self.pause.report(cap_reached(self.cap_usd))
            await self._changed.wait()
        self._reserved.append(worst_case_usd)
        try:
            yield
        finally:
            self._reserved.remove(worst_case_usd)
            wake_all(self._changed)

    async def sync(self) -> None:
        totals = self._own_totals()
        for account, period in ((self._daily, utc_day(self._clock())), (self._all_time, ALL_TIME)):
            new = account.unbooked(totals)
            account.fleet = await self._store.add(period, new, account.fleet if account.period == period else {})
            account.booked, account.period = totals, period
        if self.cap_usd and (self.today_usd or 0) < self.cap_usd:
            self.pause.end()
        wake_all(self._changed)

    def _own_totals(self) -> dict[str, float]:
        """Their names are part of the stored format."""
        return {
            "usd": self.meter.cost_usd or 0,
            "input_tokens": self.meter.usage.input_tokens,
            "output_tokens": self.meter.usage.output_tokens,
            "paid_records": self.meter.paid_records,
        } | {f"saved_usd_{by}": usd for by, usd in self.meter.saved_usd.items() if usd}


class Capped(WrapperModel):
    def __init__(self, wrapped: Model, budget: Budget) -> None:
        super().__init__(wrapped)
        self._budget = budget

    async def answer(self, request: Request) -> Reply:
        if self._budget.cap_usd is None:
            return await self.wrapped.answer(request)
        worst_case = Usage(request.prompt_bytes // BYTES_PER_TOKEN_AT_WORST, request.cap)
        async with self._budget.reserving(cost_of(worst_case, price_of(self.provider)) or 0):
            return await self.wrapped.answer(request)
