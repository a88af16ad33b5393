"""Tells a provider's outage from a record that makes it fail, and pauses calls during an outage."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import Enum, auto

from streamproc.outage import Outage, backoff

_FAILURES_TO_OPEN = 5
_EVERY_NTH_PROBE_IS_A_CONTROL = 3
_TOLERATED_FAILURE_SHARE = 0.1


class Admission(Enum):
    FREE = auto()
    PROBE = auto()
    CONTROL_PROBE = auto()
    """All waiting records may be poison, so some probes go without one."""


class Breaker:
    """While the provider is down, one caller at a time probes it and all others wait."""

    def __init__(self, outage: Outage) -> None:
        self.outage = outage
        self.answers = 0
        self.first_failures = 0
        """Failures of requests that had not failed before. Repeats say nothing about the provider."""
        self._failures_in_a_row = 0
        self._probes = 0
        self._probing = False
        self._changed = asyncio.Event()

    @property
    def is_open(self) -> bool:
        return self.outage.reason is not None

    @asynccontextmanager
    async def admission(self) -> AsyncIterator[Admission]:
        while self.is_open and self._probing:
            await self._changed.wait()
        if not self.is_open:
            yield Admission.FREE
            return
        self._probing = True
        self._probes += 1
        try:
            await asyncio.sleep(backoff(self._probes))
            yield Admission.PROBE if self._probes % _EVERY_NTH_PROBE_IS_A_CONTROL else Admission.CONTROL_PROBE
        finally:
            self._probing = False
            self._wake_waiters()

    def answered(self) -> None:
        self.answers += 1
        self._failures_in_a_row = self._probes = 0
        if self.is_open:
            self.outage.end()
            self._wake_waiters()

    def failed(self, reason: str, *, first_time: bool) -> None:
        self.first_failures += first_time
        self._failures_in_a_row += 1
        if self.is_open or self._failures_in_a_row >= _FAILURES_TO_OPEN:
            self.outage.report(reason)

    def _wake_waiters(self) -> None:
        self._changed.set()
        self._changed.clear()


class Suspicion:
    """The case against one request: how many times in a row it failed while the provider served others."""

    def __init__(self, breaker: Breaker) -> None:
        self._breaker = breaker
        self.failures = 0
        self.strikes = 0
        self._answers = self._first_failures = 0

    @property
    def lacks_comparison(self) -> bool:
        """No other call has been answered since this request last failed."""
        return self.failures > 0 and self._breaker.answers == self._answers

    def note_failure(self) -> None:
        answers = self._breaker.answers - self._answers
        others_failed = self._breaker.first_failures - self._first_failures
        provider_was_well = self.failures and answers and others_failed <= answers * _TOLERATED_FAILURE_SHARE
        self.strikes = self.strikes + 1 if provider_was_well else 0
        self.failures += 1
        self._answers, self._first_failures = self._breaker.answers, self._breaker.first_failures
