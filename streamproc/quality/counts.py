"""What is counted of results. Counts from any number of runs, workers or windows can be added in any order."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from streamproc.jsontext import JsonObject

FILLED = "filled"
GROUNDED = "grounded"
UNSUPPORTED = "unsupported"

Mark = tuple[str, str]
"""An attribute's key and something true of its value: one of the above, or the name of a rule that it breaks."""


@dataclass
class Counts:
    records: int = 0
    marks: Counter[Mark] = field(default_factory=Counter)

    def count(self, marks: Iterable[Mark]) -> None:
        """Adds one result."""
        self.records += 1
        self.marks.update(marks)

    @classmethod
    def total(cls, parts: Iterable["Counts"]) -> Self:
        total = cls()
        for part in parts:
            total.records += part.records
            total.marks.update(part.marks)
        return total

    def to_json(self) -> JsonObject:
        attributes: dict[str, dict[str, int]] = {}
        for (key, mark), count in self.marks.items():
            attributes.setdefault(key, {})[mark] = count
        return {"records": self.records, "attributes": attributes}

    @classmethod
    def from_json(cls, stored: JsonObject) -> Self:
        marks = {(key, mark): count for key, marks in stored["attributes"].items() for mark, count in marks.items()}
        return cls(stored["records"], Counter(marks))
