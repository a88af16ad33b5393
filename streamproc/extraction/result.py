"""What an extraction returns."""

from dataclasses import dataclass, field

from streamproc.jsontext import JsonObject
from streamproc.quality.counts import Mark
from streamproc.schema.model import META_KEY


@dataclass(frozen=True, slots=True)
class Result:
    values: JsonObject
    """Every target key, with None where there is no value, and the source fields if they are kept."""
    id: str
    """The same whenever the same record is extracted again."""
    model: str
    fingerprint: str
    """Of the schema and prompts that made this result."""
    cached: bool
    """True if no call was made for it."""
    input_tokens: int
    output_tokens: int
    """Both count only calls made for this result, so they are 0 if it is cached."""
    cost_usd: float | None
    """Of those tokens. None if the model's price is not known."""
    faults: dict[str, list[str]]
    """For each key whose value broke rules after the repair call, the names of those rules."""
    _marks: list[Mark] = field(repr=False, default_factory=list)

    @property
    def meta(self) -> JsonObject:
        return {
            "id": self.id,
            "model": self.model,
            "fingerprint": self.fingerprint,
            "cached": self.cached,
            "tokens": {"input": self.input_tokens, "output": self.output_tokens},
            "cost_usd": self.cost_usd,
            "faults": self.faults,
        }


def marks_of(result: Result) -> list[Mark]:
    """What the result adds to the counts behind the DQI. Not a method, so as to stay out of the public API."""
    return result._marks


def row_of(result: Result, *, include_meta: bool) -> JsonObject:
    return result.values | {META_KEY: result.meta} if include_meta else result.values
