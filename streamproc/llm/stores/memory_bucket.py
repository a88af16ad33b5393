"""The bucket of one process."""

import time
from collections.abc import Callable, Mapping, Sequence

from streamproc.llm.stores.interface import LATE_SECONDS, TOKEN_BURST_SECONDS, Booking, Cost


class MemoryBucketStore:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._requests_paid_at = self._tokens_paid_at = self._held_until = 0.0
        self._notes: dict[str, float] = {}

    async def book(self, costs: Sequence[Cost], notes: Mapping[str, float], hold_seconds: float) -> Booking:
        now, turns = self._clock(), []
        self._notes.update(notes)
        if hold_seconds > 0:
            self._held_until = max(self._held_until, now + hold_seconds)
        earliest = max(now - LATE_SECONDS, self._held_until)
        for cost in costs:
            turn = max(earliest, self._requests_paid_at, self._tokens_paid_at - TOKEN_BURST_SECONDS)
            self._requests_paid_at = turn + cost.requests
            self._tokens_paid_at = max(self._tokens_paid_at, turn) + cost.tokens
            turns.append(turn)
        return Booking(now, turns, self._held_until, dict(self._notes))
