"""What code has found of a value."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from streamproc.extraction.evidence import Evidence
from streamproc.schema.model import Attribute
from streamproc.schema.rules import Faults, Rule


class Verdict(Struct, frozen=True):
    """A value as it will be written, or None; the rules that it breaks; and what supports it."""

    value: Any = None
    faults: Faults = field(default_factory=dict)
    evidence: Evidence | None = None
    fields: "Verdicts | None" = None
    """Of an object."""
    items: "list[Verdict] | None" = None
    """Of a list of objects."""
    set_aside_for: frozenset[Rule] = frozenset()
    """The rules that the model's value broke, if it was set aside. `value` is then what is written in its place."""

    @classmethod
    def of_fields(cls, fields: "Verdicts", faults: Faults | None = None) -> "Verdict":
        return cls({key: verdict.value for key, verdict in fields.items()}, faults or {}, fields=fields)

    @classmethod
    def of_items(cls, items: "list[Verdict]", faults: Faults | None = None) -> "Verdict":
        return cls([item.value for item in items], faults or {}, items=items) if items else cls()

    @property
    def can_be_repaired(self) -> bool:
        """Not if the source is ambiguous: the model could only guess again."""
        return bool(self.faults) and Rule.AMBIGUOUS not in self.faults

    @property
    def is_sound(self) -> bool:
        """Neither it nor anything in it breaks a rule."""
        return not self.faults and all(inner.is_sound for inner in self.items or (self.fields or {}).values())

    def with_evidence(self, change: Callable[[Evidence], Evidence]) -> "Verdict":
        """With every piece of evidence in it changed."""
        if self.items:
            return replace(self, items=[item.with_evidence(change) for item in self.items])
        if self.fields:
            return replace(self, fields={key: inner.with_evidence(change) for key, inner in self.fields.items()})
        if self.evidence and self.evidence.items:
            return replace(self, evidence=Evidence.of_list([*map(change, self.evidence.items)]))
        return replace(self, evidence=change(self.evidence)) if self.evidence else self


Verdicts = dict[str, Verdict]


def walk(
    attributes: Iterable[Attribute], verdicts: Verdicts, prefix: str = ""
) -> Iterator[tuple[str, Attribute, Verdict]]:
    """Every verdict, and those inside it, with paths such as `variants`, `variants[1]` and `variants[1].ean`."""
    for attribute in attributes:
        path, verdict = prefix + attribute.key, verdicts[attribute.key]
        yield path, attribute, verdict
        if verdict.fields:
            yield from walk(attribute.attributes, verdict.fields, f"{path}.")
        for number, item in enumerate(verdict.items) if verdict.items else ():
            yield f"{path}[{number}]", attribute, item
            yield from walk(attribute.attributes, item.fields or {}, f"{path}[{number}].")
