"""Notices that recent audits contradict the promise, however good the earlier ones were, by Page's CUSUM test."""

import math

from pydantic import BaseModel, Field

_ERROR_FACTORS = (1.6, 3.0, 8.0)
"""There is one test each for a slight, a clear and a gross excess over the errors that the promise allows."""
_ALARM = math.log(len(_ERROR_FACTORS) * 2000)
"""At exactly the promised agreement, a false alarm takes at least 2,000 independent audits on average."""
_DOUBT = math.log(30)


class Cusum(BaseModel):
    total: float = 0
    since_version: int = 0
    """The version that was answering when the total last stood at zero, which is the likeliest start of a drift."""


class DriftDetector(BaseModel):
    cusums: list[Cusum] = Field(default_factory=lambda: [Cusum() for _ in _ERROR_FACTORS])

    @classmethod
    def starting_at(cls, version: int) -> "DriftDetector":
        return cls(cusums=[Cusum(since_version=version) for _ in _ERROR_FACTORS])

    def add_audit(self, version: int, agreement: float, *, agreed: bool) -> None:
        allowed = 1 - agreement
        for cusum, factor in zip(self.cusums, _ERROR_FACTORS, strict=True):
            drifted = min(factor * allowed, (1 + allowed) / 2)
            likelihood_ratio = (1 - drifted) / agreement if agreed else drifted / allowed
            cusum.total = max(0.0, cusum.total + math.log(likelihood_ratio))
            if cusum.total == 0:
                cusum.since_version = version

    @property
    def is_doubtful(self) -> bool:
        return any(cusum.total >= _DOUBT for cusum in self.cusums)

    @property
    def first_discredited_version(self) -> int | None:
        """None unless the alarm has gone off."""
        return min((cusum.since_version for cusum in self.cusums if cusum.total >= _ALARM), default=None)
