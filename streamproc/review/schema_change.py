"""Brings a stored result that an earlier schema made wholly into today's schema. It does no I/O and calls no model."""

from dataclasses import replace
from typing import Any

import msgspec

from streamproc.config.extraction import OnInvalid
from streamproc.extraction.evidence import Evidence, Kind
from streamproc.extraction.result import Result, details_of
from streamproc.extraction.source import Source
from streamproc.extraction.steps.count import marks_of
from streamproc.extraction.steps.judge import checked, judge, unchecked
from streamproc.extraction.steps.settle import Settled
from streamproc.extraction.steps.validate import validated
from streamproc.extraction.stored_units import in_present_unit, units_of
from streamproc.extraction.verdict import Verdict, walk
from streamproc.jsontext import as_text
from streamproc.review.model import Version
from streamproc.review.policy import Policy
from streamproc.review.values import models_answer
from streamproc.schema.model import Attribute
from streamproc.schema.types import AttributeType


def in_present_schema(policy: Policy, version: Version, marks: list[Any] | None = None) -> Result:
    """The version's result, unchanged if today's schema made it. `marks` are those that were stored with it.

    Otherwise the model's answers are checked and settled again by today's rules: numbers are converted, removed
    attributes are left out, and new ones are empty. The result then has today's fingerprint.
    """
    result = version.as_result(marks)
    if _is_of_present_schema(policy, version):
        return result

    # A record that has been delivered cannot fail any more, so `fail` sets its invalid values aside.
    on_invalid = policy.extraction.on_invalid
    settled = Settled(OnInvalid.SET_ASIDE if on_invalid is OnInvalid.FAIL else on_invalid)
    answers = _StoredAnswers(policy, version)
    for question in policy.planner.questions(settled.values):
        verdicts = {
            attribute.key: answers.check(attribute, models_answer(attribute, result), attribute.key, attribute.key)
            for attribute in question.attributes
        }
        verdicts = validated(policy.schema, settled.values, verdicts)
        verdicts = unchecked(verdicts) if policy.images(version.snapshot) else verdicts
        settled.settle(policy.schema, question.attributes, verdicts)

    values = {key: settled.values[key] for key in policy.attributes if key in settled.values}
    found = walk(settled.attributes, settled.verdicts)
    new_marks = marks_of(settled, policy.planner.conditions)
    return replace(
        result,
        values=values | {key: value for key, value in result.values.items() if policy.is_kept_field(key)},
        fingerprint=policy.fingerprint,
        faults=settled.faults,
        set_aside=settled.set_aside,
        evidence={path: verdict.evidence.to_json() for path, _, verdict in found if verdict.evidence},
        _details=replace(details_of(result), marks=new_marks, complaints=settled.complaints, invalid=settled.invalid),
    )


def _is_of_present_schema(policy: Policy, version: Version) -> bool:
    if version.schema is not None:
        return version.schema == policy.schema_digest
    units = units_of(attribute for key, attribute in policy.attributes.items() if key in version.values)
    return version.units == units and version.meta.get("fingerprint") == policy.fingerprint


class _StoredAnswers:
    """Checks the answers of one version against its record."""

    def __init__(self, policy: Policy, version: Version) -> None:
        self._units, self._evidence = version.units, version.meta.get("evidence", {})
        self._source = Source(policy.seen_part(version.snapshot))
        self._locale = policy.locale_of(version.snapshot.source)

    def check(self, attribute: Attribute, value: Any, path: str, name: str) -> Verdict:
        """`path` has item numbers, as evidence has. `name` has none, as units have."""
        if (
            self._evidence.get(path, {}).get("kind") == Kind.DEFAULT
        ):  # The model said nothing, so today's default applies.
            return Verdict()
        if attribute.attributes and isinstance(value, dict | list):
            objects = value if isinstance(value, list) else [value]
            is_list = attribute.type is AttributeType.LIST
            if all(isinstance(one, dict) for one in objects) and (is_list or len(objects) == 1):
                paths = [f"{path}[{number}]" for number in range(len(objects))] if isinstance(value, list) else [path]
                items = [self._check_object(attribute, *pair, name) for pair in zip(objects, paths, strict=True)]
                return checked(attribute, Verdict.of_items(items)) if is_list else items[0]
        if isinstance(value, int | float) and not isinstance(value, bool):
            return self._check_number(attribute, value, path, self._units.get(name))
        return judge(attribute, value, self._source, self._locale)

    def _check_object(self, attribute: Attribute, values: dict[str, Any], path: str, name: str) -> Verdict:
        fields = {
            field.key: self.check(field, values.get(field.key), f"{path}.{field.key}", f"{name}.{field.key}")
            for field in attribute.attributes
        }
        return checked(attribute, Verdict.of_fields(fields))

    def _check_number(self, attribute: Attribute, number: float, path: str, unit: str | None) -> Verdict:
        try:
            converted = in_present_unit(attribute, number, {attribute.key: unit} if unit else {})
        except ValueError:
            return judge(attribute, f"{as_text(number)} {unit}" if unit else number, self._source, self._locale)
        # The record is left out, or a stored 2 kg could be read as the "2 g" that it also mentions.
        verdict = judge(attribute, converted, Source({}))
        if verdict.evidence is None or path not in self._evidence:
            return verdict
        return msgspec.structs.replace(verdict, evidence=msgspec.convert(self._evidence[path], Evidence))
