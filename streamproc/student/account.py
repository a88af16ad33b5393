"""The account of the student's wrong answers, which keeps its promise in any order of records.

Each record that the student is sure of is either answered or audited. The choice is random, with known odds. At odds of
19, an audit that disagrees stands for 19 wrong answers, which is the Horvitz-Thompson estimate. That needs no
assumption about the records. docs/student.md gives the whole argument.
"""

import math
from typing import Self

from pydantic import BaseModel

OPENING_BALANCE = 20.0
"""A new student may spend this many wrong answers before it has earned any. The balance is never renewed."""

_SAFETY_BALANCE = 5.0
_LOWEST_ODDS = 0.1
"""The last of the balance is risked only at these odds. At lower ones it would take too long to earn it back."""
_AUDITS_COVERED = 4
"""The odds are set so that the balance could pay for this many audits that disagree."""
_SHARE_AT_STAKE = 0.75
"""The audits that a whole fleet has in flight may cost this share of the balance, should they all disagree."""
_SHARE_OF_ONE_AUDIT = 0.7
"""One audit takes only this share of its process's stake, since the balance may fall while it waits for its turn."""

_RATE_PER_AUDIT_SHARE = 0.25
"""The rate of the exponential bound must stay below the audit's share. A higher rate charges more for each error."""
_RISK_OF_THE_PROMISE = 0.04
_INTERVAL_RATES = [0.0005 * 2**step for step in range(11)]
_RISK_OF_AN_INTERVAL_RATE = 0.005 / len(_INTERVAL_RATES)
"""The promise and both ends of the interval together take a risk of 5%."""


def rate_for(audit_share: float) -> float:
    return _RATE_PER_AUDIT_SHARE * audit_share


def tolerance(audit_share: float) -> float:
    """The promise allows this many wrong answers beyond its share, since a sample cannot see every error."""
    return OPENING_BALANCE - math.log(_RISK_OF_THE_PROMISE) / rate_for(audit_share)


def charge_for(odds: float, rate: float) -> float:
    """What an audit that disagrees costs, in wrong answers. That is its odds, plus a margin for chance.

    With this charge, exp(rate * (wrong answers - charges)) is a martingale. By Ville's inequality, the wrong answers
    then exceed the charges by ln(1 / risk) / rate, at any time at all, with a chance of at most `risk`.
    """
    return -math.log1p(-odds * math.expm1(rate)) / rate


class Account(BaseModel):
    """Some of the student's answers, and the audits that were drawn among them."""

    answered: int = 0
    audited: int = 0
    agreed: int = 0
    estimated_wrong: float = 0
    earned: float = 0
    """The number of wrong answers that the promise allows among these answers."""
    charged: float = 0
    highest_odds: float = 0
    lowest_rate: float = 1

    @classmethod
    def of_answer(cls, odds: float, rate: float, agreement: float) -> Self:
        return cls(answered=1, earned=1 - agreement, highest_odds=odds, lowest_rate=rate)

    @classmethod
    def of_audit(cls, odds: float, rate: float, *, agreed: bool) -> Self:
        wrong, charged = (0, 0) if agreed else (odds, charge_for(odds, rate))
        return cls(
            audited=1, agreed=agreed, estimated_wrong=wrong, charged=charged, highest_odds=odds, lowest_rate=rate
        )

    def add(self, other: "Account") -> None:
        self.answered += other.answered
        self.audited += other.audited
        self.agreed += other.agreed
        self.estimated_wrong += other.estimated_wrong
        self.earned += other.earned
        self.charged += other.charged
        self.highest_odds = max(self.highest_odds, other.highest_odds)
        self.lowest_rate = min(self.lowest_rate, other.lowest_rate)

    @property
    def balance(self) -> float:
        """The number of wrong answers that the student can still afford."""
        return OPENING_BALANCE + self.earned - self.charged

    def most_at_stake(self, audit_share: float, processes: int) -> float:
        """The most that one process's audits in flight may cost. It is 0 once the balance is used up."""
        lowest_charge = charge_for(_LOWEST_ODDS, rate_for(audit_share))
        if self.balance < lowest_charge:
            return 0
        return max(lowest_charge, _SHARE_AT_STAKE * (self.balance - _SAFETY_BALANCE) / processes)

    def odds(self, audit_share: float, processes: int) -> float:
        """The number of answers for each audit. It falls with the balance, so bad luck slows the student down."""
        rate = rate_for(audit_share)
        covered = (self.balance - _SAFETY_BALANCE) / _AUDITS_COVERED
        charge = min(covered, _SHARE_OF_ONE_AUDIT * self.most_at_stake(audit_share, processes))
        affordable = -math.expm1(-rate * max(0, charge)) / math.expm1(rate)  # This is the inverse of `charge_for`.
        return min(max(affordable, _LOWEST_ODDS), 1 / audit_share - 1)

    def agreement(self) -> float | None:
        """The estimated share of the answers that the model would have given too."""
        return max(0, 1 - self.estimated_wrong / self.answered) if self.answered and self.audited else None

    def interval(self) -> tuple[float, float] | None:
        """A 95% confidence sequence for the agreement: it holds however often it is looked at."""
        if not self.answered or not self.audited:
            return None
        fewest, most = 0.0, self.charged - math.log(_RISK_OF_THE_PROMISE) / self.lowest_rate
        # Counting every audit as if it had been drawn at the highest odds can only widen the interval.
        odds, evidence = self.highest_odds, -math.log(_RISK_OF_AN_INTERVAL_RATE)
        disagreed = self.estimated_wrong / odds
        for rate in _INTERVAL_RATES:
            fewest = max(fewest, disagreed * charge_for(odds, -rate) - evidence / rate)
            if odds * math.expm1(rate) < 1:
                most = min(most, disagreed * charge_for(odds, rate) + evidence / rate)
        return max(0, 1 - most / self.answered), max(0, 1 - fewest / self.answered)
