"""What a result adds to the counts behind the DQI."""

from collections.abc import Iterable, Iterator

from streamproc.extraction.evidence import Kind
from streamproc.extraction.steps.settle import Settled
from streamproc.extraction.verdict import Verdicts
from streamproc.jsontext import JsonObject
from streamproc.quality.counts import APPLIES, FILLED, GROUNDED, OBJECTS, UNSUPPORTED, Mark, in_group, set_aside_mark
from streamproc.schema.conditions import Conditions
from streamproc.schema.model import Attribute
from streamproc.schema.types import is_filled

_MOST_GROUPS_OF_A_RECORD = 100
"""Each group repeats all of a record's marks, so without a limit they grow with the square of a wide schema."""
_MARK_OF_EVIDENCE = {Kind.QUOTED: GROUNDED, Kind.CONVERTED: GROUNDED, Kind.UNSUPPORTED: UNSUPPORTED}


def marks_of(settled: Settled, conditions: Conditions) -> list[Mark]:
    return with_conditions(list(marks_of_values(settled.attributes, settled.verdicts)), settled.values, conditions)


def with_conditions(marks: list[Mark], values: JsonObject, conditions: Conditions) -> list[Mark]:
    if not conditions.deciders:
        return marks
    marks += [(key, APPLIES) for key in values if conditions.stages[key]]
    deciding = [(key, value) for key, value in values.items() if key in conditions.deciders]
    groups = [(key, group) for key, value in deciding for group in conditions.deciders[key].groups_of(value)]
    return marks + [mark for key, group in groups[:_MOST_GROUPS_OF_A_RECORD] for mark in in_group(marks, key, group)]


def marks_of_values(attributes: Iterable[Attribute], verdicts: Verdicts, prefix: str = "") -> Iterator[Mark]:
    for attribute in attributes:
        path, verdict = prefix + attribute.key, verdicts[attribute.key]
        if prefix:
            yield path, APPLIES
        if set_aside_for := verdict.set_aside_for.union(*(item.set_aside_for for item in verdict.items or ())):
            yield path, set_aside_mark(set_aside_for)
        elif is_filled(verdict.value):
            yield path, FILLED
        else:
            continue
        broken = set(verdict.faults)
        for one in (verdict.items or [verdict]) if attribute.attributes else ():
            if one.fields and not one.set_aside_for:
                broken.update(one.faults)
                yield path, OBJECTS
                yield from marks_of_values(attribute.attributes, one.fields, f"{path}.")
        # The default that stands in for a set-aside value is not counted, and so neither are the rules that it breaks.
        for rule in () if set_aside_for else sorted(broken):
            yield path, rule.value
        if verdict.evidence and verdict.evidence.kind in _MARK_OF_EVIDENCE:
            yield path, _MARK_OF_EVIDENCE[verdict.evidence.kind]
