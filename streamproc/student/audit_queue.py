"""Keeps the student's answers from running ahead of the audits that vouch for them.

An answer takes a millisecond and an audit takes seconds. Without this queue, a burst of records that the student gets
wrong would be delivered before the first audit of it had come back.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Turn:
    """The place in the queue of a record that the student is sure of."""

    charge: float
    """What an audit of this record costs if it disagrees."""
    is_audit: bool
    is_still_sure: Callable[[], bool]
    """Audits of earlier records may discredit the guess while it waits."""
    admitted: asyncio.Future[bool] = field(default_factory=asyncio.Future)
    """True if the record enters the account, as an answer or as an audit. Otherwise it is just the model's."""
    is_at_stake: bool = False


class AuditQueue:
    """Admits records in their order of arrival, as long as the balance would cover every earlier audit in flight.

    Answers and audits are admitted by the same rule, or the audits would be no fair sample of the answers.
    """

    def __init__(self, most_at_stake: Callable[[], float]) -> None:
        self._most_at_stake = most_at_stake
        self._waiting: deque[Turn] = deque()
        self._at_stake = 0.0
        self._audits_in_flight = 0

    def join(self, turn: Turn) -> None:
        self._waiting.append(turn)
        self._admit()

    def leave(self, turn: Turn) -> None:
        """Ends a turn. For an audit, its verdict must be in the account by now."""
        turn.admitted.cancel()
        if turn.is_at_stake:
            turn.is_at_stake = False
            self._audits_in_flight -= 1
            self._at_stake = self._at_stake - turn.charge if self._audits_in_flight else 0.0
        self._admit()

    def _admit(self) -> None:
        while self._waiting:
            turn = self._waiting[0]
            if not turn.admitted.cancelled():
                is_sure = turn.is_still_sure()
                is_covered = self._at_stake + turn.charge <= self._most_at_stake()
                if is_sure and not is_covered and self._audits_in_flight:
                    return
                turn.admitted.set_result(is_sure and is_covered)
                if is_sure and is_covered and turn.is_audit:
                    turn.is_at_stake = True
                    self._audits_in_flight += 1
                    self._at_stake += turn.charge
            self._waiting.popleft()
