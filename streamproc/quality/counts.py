"""What is counted of results. Counts from any number of runs, workers or windows can be added in any order."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

from streamproc.jsontext import DECODER, JsonObject, to_text

FILLED = "filled"
GROUNDED = "grounded"
UNSUPPORTED = "unsupported"
APPLIES = "applies"
"""Only of attributes that `when` can leave out, and of the fields of objects."""
OBJECTS = "objects"
"""Once for each object that an attribute holds."""

_GROUP = "\t"  # no attribute's key begins with white space
_RECORDS = "records"
_SET_ASIDE = "set_aside:"
_MOST_GROUP_MARKS_STORED = 3000

Mark = tuple[str, str]
"""An attribute's key and something true of its value: one of the above, or the name of a rule that it breaks."""


def set_aside_mark(rules: Iterable[str]) -> str:
    """The mark of a value that was set aside for breaking these rules. The value gets it instead of `FILLED`.

    Whether it counts as filled depends on the rules' weights, which may change after the mark has been stored.
    """
    return _SET_ASIDE + ",".join(sorted(rules))


def in_group(marks: Iterable[Mark], decider: str, value: str) -> Iterator[Mark]:
    """A result's marks once more, for the DQI of the records in which a deciding attribute has this value."""
    group = _GROUP + to_text([decider, value])
    yield group, _RECORDS
    for key, mark in marks:
        if mark not in (GROUNDED, UNSUPPORTED):  # they are no part of the DQI
            yield group, f"{mark} {key}"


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

    def with_set_aside_values(self, weighted_rules: Collection[str]) -> "Counts":
        """A copy in which a set-aside value counts as filled and as breaking its rules, if one of them has a weight.

        Any other set-aside value stays unfilled.
        """
        marks = self.marks.copy()
        for (key, mark), count in self.marks.items():
            rules = mark.removeprefix(_SET_ASIDE).split(",") if mark.startswith(_SET_ASIDE) else []
            if any(rule in weighted_rules for rule in rules):
                marks.update({(key, name): count for name in (FILLED, *rules)})
        return Counts(self.records, marks)

    def groups(self) -> dict[tuple[str, str], "Counts"]:
        """By deciding attribute and value."""
        groups: dict[str, Counts] = defaultdict(Counts)
        for (group, name), count in self.marks.items():
            if group.startswith(_GROUP) and count:
                if name == _RECORDS:
                    groups[group].records = count
                else:
                    mark, _, key = name.partition(" ")
                    groups[group].marks[key, mark] = count
        return {tuple(DECODER.decode(group)): counts for group, counts in groups.items()}

    def to_json(self) -> JsonObject:
        """With only the largest groups, so that a message holds it however many categories there are."""
        attributes: dict[str, dict[str, int]] = {}
        for (key, mark), count in self.marks.items():
            attributes.setdefault(key, {})[mark] = count
        groups, room = [key for key in attributes if key.startswith(_GROUP)], _MOST_GROUP_MARKS_STORED
        for group in sorted(groups, key=lambda group: -attributes[group].get(_RECORDS, 0)):
            if (room := room - len(attributes[group])) < 0:
                del attributes[group]
        return {"records": self.records, "attributes": attributes}

    @classmethod
    def from_json(cls, stored: JsonObject) -> Self:
        marks = {(key, mark): count for key, marks in stored["attributes"].items() for mark, count in marks.items()}
        return cls(stored["records"], Counter(marks))
