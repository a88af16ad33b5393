"""Decides each final value: `evidence: required`, then `on_invalid`, then the default."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field

from msgspec.structs import replace

from streamproc.config.extraction import OnInvalid
from streamproc.errors import RecordError
from streamproc.extraction.evidence import Evidence, Kind
from streamproc.extraction.result import InvalidValue
from streamproc.extraction.steps.judge import checked
from streamproc.extraction.steps.validate import WITHHELD, validated
from streamproc.extraction.verdict import Verdict, Verdicts
from streamproc.jsontext import JsonObject
from streamproc.schema.class_schema import ClassSchema
from streamproc.schema.model import Attribute, EvidenceRule, Schema
from streamproc.schema.rules import Rule, faults_of
from streamproc.schema.types import AttributeType

NO_EVIDENCE = "evidence"
"""The fault of a value that `evidence: required` has removed."""


@dataclass(frozen=True, slots=True)
class Settled:
    """The attributes of one record that are decided so far."""

    on_invalid: OnInvalid
    attributes: list[Attribute] = field(default_factory=list)
    verdicts: Verdicts = field(default_factory=dict)
    values: JsonObject = field(default_factory=dict)
    faults: dict[str, list[str]] = field(default_factory=dict)
    """By path: the rules broken before `on_invalid`, and `evidence` if something unsupported was removed."""
    complaints: dict[str, str] = field(default_factory=dict)
    """By path: what a value that broke a rule should have been."""
    set_aside: JsonObject = field(default_factory=dict)
    """By path: what the model said, where `on_invalid: set_aside` kept all or part of it out of `values`."""
    invalid: dict[str, InvalidValue] = field(default_factory=dict)
    """By path: each value that had a fault, whatever `on_invalid` then did with it."""

    def settle(self, schema: Schema, attributes: Sequence[Attribute], verdicts: Verdicts) -> None:
        sets_fields_aside = self.on_invalid is OnInvalid.SET_ASIDE and any(one.attributes for one in attributes)
        if sets_fields_aside or isinstance(schema, ClassSchema):
            verdicts = self._with_remainders_checked(schema, attributes, verdicts)
        for attribute in attributes:
            self.attributes.append(attribute)
            self.verdicts[attribute.key] = verdict = self._settled(attribute.key, attribute, verdicts[attribute.key])
            self.values[attribute.key] = verdict.value

    def _with_remainders_checked(self, schema: Schema, attributes: Sequence[Attribute], verdicts: Verdicts) -> Verdicts:
        """The checks of an object and the validators of a class have not seen what is left once values are set aside.

        They now judge it as if the model had left those values out. What they reject is set aside too, so this repeats
        until nothing more is removed.
        """
        seen = {one.key: verdicts[one.key].value for one in attributes}
        while True:
            left = {one.key: _remainder(one, verdicts[one.key]) for one in attributes}
            if seen == (values := {key: verdict.value for key, verdict in left.items()}):
                return verdicts
            seen = values
            judged = validated(schema, self.values, left)
            verdicts = {one.key: _with_faults_of(one, judged[one.key], verdicts[one.key]) for one in attributes}

    def _settled(self, path: str, attribute: Attribute, judged: Verdict, *, is_item: bool = False) -> Verdict:
        verdict = _without_unsupported(attribute, judged)
        if names := [rule.value for rule in verdict.faults] + ([] if verdict is judged else [NO_EVIDENCE]):
            self.faults[path] = names
            self.invalid[path] = InvalidValue(judged.value, _items_by_rule(attribute, judged))
            if self.on_invalid is OnInvalid.SET_ASIDE:
                self.set_aside[path] = judged.value
        if verdict.faults:
            self.complaints[path] = ", and ".join(verdict.faults.values())
            match self.on_invalid:
                case OnInvalid.FAIL:
                    raise RecordError("invalid_value", f"{path} {self.complaints[path]}")
                case OnInvalid.EMPTY:
                    return _emptied(attribute, is_item=is_item)
                case OnInvalid.SET_ASIDE:
                    rest = _valid_items(attribute, verdict) or _emptied(attribute, is_item=is_item)
                    return replace(rest, set_aside_for=frozenset(verdict.faults))
        if verdict.value is None:
            return _emptied(attribute, is_item=is_item)
        if verdict.items:
            items = [self._settled(f"{path}[{n}]", attribute, i, is_item=True) for n, i in enumerate(verdict.items)]
            return Verdict.of_items(items, verdict.faults)
        if inner := verdict.fields:
            settled = {a.key: self._settled(f"{path}.{a.key}", a, inner[a.key]) for a in attribute.attributes}
            return Verdict.of_fields(settled, verdict.faults)
        return verdict


def _remainder(attribute: Attribute, verdict: Verdict) -> Verdict:
    """What is left without the values that are set aside, with the faults that objects and their lists then have."""
    if verdict.value is None:
        return Verdict()
    verdict = _without_unsupported(attribute, verdict)
    if verdict.faults or verdict.value is None:
        return _valid_items(attribute, verdict) or WITHHELD
    if verdict.items:
        # An emptied item keeps its place in the result, but a check is never shown one.
        items = (_remainder(attribute, item) for item in verdict.items)
        left = Verdict.of_items([item for item in items if item.value is not None])
        if left.value is None:
            return WITHHELD
    elif inner := verdict.fields:
        left = Verdict.of_fields({one.key: _remainder(one, inner[one.key]) for one in attribute.attributes})
        if all(value is None for value in left.value.values()):
            return WITHHELD
    else:
        return verdict
    if left.value != verdict.value:
        with suppress(RecordError):  # a check that crashes on the null says nothing against the other fields
            return checked(attribute, left)
    return left


def _items_by_rule(attribute: Attribute, verdict: Verdict) -> dict[str, object]:
    """Of a list of texts: the first item that breaks each rule, and the first that lacks evidence."""
    if attribute.type is not AttributeType.LIST or attribute.attributes or not isinstance(verdict.value, list):
        return {}
    found: dict[str, object] = {}
    for item in verdict.value if verdict.faults else ():
        for rule in _rules_broken_by_item(attribute, item):
            found.setdefault(rule, item)
    for item, evidence in zip(verdict.value, verdict.evidence.items if verdict.evidence else (), strict=False):
        if evidence.kind is Kind.UNSUPPORTED:
            found.setdefault(NO_EVIDENCE, item)
    return found


def _rules_broken_by_item(attribute: Attribute, item: str) -> set[Rule]:
    about_the_whole = {Rule.CHECK} if attribute.check and attribute.check.whole else set()
    return faults_of(attribute, [item]).keys() - about_the_whole


def _with_faults_of(attribute: Attribute, remainder: Verdict, verdict: Verdict) -> Verdict:
    """The verdict on the model's whole value, with the faults that were found in its remainder."""
    if remainder.value is None:
        return verdict
    if remainder.faults:
        return replace(verdict, faults=verdict.faults | remainder.faults)
    if remainder.items and verdict.items:
        items = [*verdict.items]
        places = (place for place, item in enumerate(verdict.items) if _remainder(attribute, item).value is not None)
        for place, item_left in zip(places, remainder.items, strict=True):
            items[place] = _with_faults_of(attribute, item_left, items[place])
        return replace(verdict, items=items)
    if (left := remainder.fields) and (whole := verdict.fields):
        fields = {one.key: _with_faults_of(one, left[one.key], whole[one.key]) for one in attribute.attributes}
        return replace(verdict, fields=fields)
    return verdict


def _without_unsupported(attribute: Attribute, verdict: Verdict) -> Verdict:
    """Of a list, the supported items stay."""
    evidence = verdict.evidence
    if attribute.evidence is not EvidenceRule.REQUIRED or not evidence or evidence.kind is not Kind.UNSUPPORTED:
        return verdict
    found = evidence.items if isinstance(verdict.value, list) else ()
    places = [place for place, one in enumerate(found) if one.kind is not Kind.UNSUPPORTED]
    return _with_items_at(places, attribute, verdict) if places else Verdict()


def _valid_items(attribute: Attribute, verdict: Verdict) -> Verdict | None:
    """A list of texts without its invalid items. None if no item is left, or if the list is invalid as a whole."""
    if attribute.type is not AttributeType.LIST or attribute.attributes or not isinstance(verdict.value, list):
        return None
    places = [n for n, item in enumerate(verdict.value) if not _rules_broken_by_item(attribute, item)]
    if not 0 < len(places) < len(verdict.value):
        return None
    rest = _with_items_at(places, attribute, verdict)
    return None if rest.faults else rest


def _with_items_at(places: list[int], attribute: Attribute, verdict: Verdict) -> Verdict:
    """The verdict on a list of texts of which only the items at these places are left."""
    value = [verdict.value[place] for place in places]
    evidence = verdict.evidence and Evidence.of_list([verdict.evidence.items[place] for place in places])
    return Verdict(value, faults_of(attribute, value), evidence)


def _emptied(attribute: Attribute, *, is_item: bool) -> Verdict:
    """An emptied item of a list of objects keeps its place, so that the paths of the other items hold."""
    if is_item:
        return Verdict.of_fields({one.key: _default(one) for one in attribute.attributes})
    return _default(attribute)


def _default(attribute: Attribute) -> Verdict:
    if attribute.default_value is None:
        return Verdict("" if attribute.mandatory else None)
    evidence = None if attribute.evidence is EvidenceRule.NONE else Evidence(Kind.DEFAULT)
    return Verdict(copy(attribute.default_value), faults_of(attribute, attribute.default_value), evidence)
