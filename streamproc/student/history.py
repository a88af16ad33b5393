"""What became of the records over time, in a bounded number of periods."""

from collections.abc import Callable
from typing import Self

from pydantic import BaseModel

from streamproc.student.account import Account

_MOST_PERIODS = 96
_LONGEST_PERIOD_SECONDS = 86_400


class Tally(BaseModel):
    records: int = 0
    """New ones: not those that the cache answered, or that the student had answered before."""
    answered: int = 0
    audited: int = 0
    """The student was sure of these, and the provider was asked all the same."""
    estimated_wrong: float = 0

    @classmethod
    def of(cls, records: int, account: Account) -> Self:
        return cls(
            records=records, answered=account.answered, audited=account.audited, estimated_wrong=account.estimated_wrong
        )

    def add(self, other: "Tally") -> None:
        self.records += other.records
        self.answered += other.answered
        self.audited += other.audited
        self.estimated_wrong += other.estimated_wrong


class Period(Tally):
    start: float


class History(BaseModel):
    total: Tally = Tally()
    period_seconds: float = 5
    periods: list[Period] = []

    def add(self, tally: Tally, now: float) -> None:
        if not self.periods or now >= self.periods[-1].start + self.period_seconds:
            self.periods.append(Period(start=now - now % self.period_seconds))
        self.periods[-1].add(tally)
        self.total.add(tally)
        while len(self.periods) > _MOST_PERIODS and self.period_seconds < _LONGEST_PERIOD_SECONDS:
            self._coarsen()
        del self.periods[:-_MOST_PERIODS]

    def up_to(self, end: int, is_enough: Callable[[Tally], bool]) -> Tally:
        """The sum of the periods before the place `end`, going back until it is enough."""
        tally = Tally()
        for period in reversed(self.periods[:end]):
            tally.add(period)
            if is_enough(tally):
                break
        return tally

    def _coarsen(self) -> None:
        self.period_seconds *= 2
        merged: dict[float, Period] = {}
        for period in self.periods:
            start = period.start - period.start % self.period_seconds
            merged.setdefault(start, Period(start=start)).add(period)
        self.periods = [*merged.values()]
