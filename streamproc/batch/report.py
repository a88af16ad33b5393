"""What a run has done."""

from collections import Counter
from dataclasses import asdict, dataclass, field

from streamproc.config.pipeline import Pipeline
from streamproc.errors import RecordError
from streamproc.extraction.result import Result, marks_of
from streamproc.jsontext import JsonObject
from streamproc.quality.counts import Counts
from streamproc.quality.dqi import Quality, assess


@dataclass
class Report:
    pipeline: Pipeline
    counts: Counts = field(default_factory=Counts)
    failures: Counter[str] = field(default_factory=Counter)
    cached: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    """Of all calls, also those for rows that failed."""
    complete: bool = False

    def add(self, outcome: Result | RecordError) -> None:
        if isinstance(outcome, RecordError):
            self.failures[outcome.cause] += 1
            return
        self.counts.count(marks_of(outcome))
        self.cached += outcome.cached
        self.input_tokens += outcome.input_tokens
        self.output_tokens += outcome.output_tokens

    @property
    def quality(self) -> Quality:
        return assess(self.counts, self.pipeline)

    def to_json(self) -> JsonObject:
        return asdict(self.quality) | {
            "failed": self.failures.total(),
            "failures": dict(self.failures),
            "cached": self.cached,
            "tokens": {"input": self.input_tokens, "output": self.output_tokens},
            "cost_usd": self.cost_usd,
            "complete": self.complete,
        }
