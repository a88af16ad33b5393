"""Lets the validators of a pydantic class judge a result, if the schema was made from one."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from streamproc.extraction.verdict import Verdict, Verdicts
from streamproc.jsontext import JsonObject
from streamproc.schema.class_schema import ClassSchema, Location
from streamproc.schema.model import Attribute, Schema
from streamproc.schema.rules import Rule
from streamproc.schema.types import is_filled

WITHHELD = Verdict()
"""Stands for a value that the model gave and that is kept out of the result. It is recognised by its identity."""


def validated(schema: Schema, settled: JsonObject, verdicts: Verdicts) -> Verdicts:
    """Each complaint is a `check` fault of the value that it is about. `settled` has the values that are known."""
    if not isinstance(schema, ClassSchema):
        return verdicts
    result = Verdict.of_fields(verdicts)
    values = settled | result.value
    is_whole = len(values) == len(schema.attributes)  # not while those of an earlier schema are recalled
    shown = _shown(schema.attributes, {key: Verdict(value) for key, value in settled.items()} | verdicts)
    not_absent = {key: value for key, value in values.items() if key not in shown or shown[key] is not None}
    for location, complaint in schema.complaints(shown):
        if location and location[0] not in verdicts:
            continue  # another stage's
        if location:
            result = _with_fault(result, location, complaint)
        elif is_whole and all(verdict.is_sound for verdict in verdicts.values()):
            fields = result.fields or {}
            keys = fields.keys() & _blamed(not_absent, complaint)
            blamed = {key: replace(fields[key], faults={Rule.CHECK: complaint}) for key in keys}
            result = replace(result, fields=fields | blamed)
    return result.fields or {}


def _shown(attributes: Iterable[Attribute], verdicts: Verdicts) -> JsonObject:
    """The values as `ClassSchema.complaints` takes them. One that already breaks a rule counts as absent."""
    shown: JsonObject = {}
    for attribute in attributes:
        if (verdict := verdicts.get(attribute.key)) is None:
            continue
        if verdict is WITHHELD or verdict.faults or (attribute.mandatory and not is_filled(verdict.value)):
            shown[attribute.key] = None
        elif verdict.items:
            shown[attribute.key] = [_shown(attribute.attributes, item.fields or {}) for item in verdict.items]
        elif verdict.fields:
            shown[attribute.key] = _shown(attribute.attributes, verdict.fields)
        elif is_filled(verdict.value):
            shown[attribute.key] = _without_gaps(verdict.value)
    return shown


def _without_gaps(value: object) -> object:
    """An object of an earlier stage has nulls where the class expects its optional fields to be left out."""
    if isinstance(value, list):
        return [_without_gaps(item) for item in value]
    if isinstance(value, dict):
        return {key: _without_gaps(field) for key, field in value.items() if is_filled(field)}
    return value


def _with_fault(verdict: Verdict, location: Location, complaint: str) -> Verdict:
    """A value that is missing, or breaks another rule, has been judged already."""
    step = location[0] if location else None
    if verdict.fields and step in verdict.fields:
        inner = _with_fault(verdict.fields[str(step)], location[1:], complaint)
        return replace(verdict, fields=verdict.fields | {str(step): inner})
    if verdict.items and isinstance(step, int) and step < len(verdict.items):
        items = [*verdict.items]
        items[step] = _with_fault(items[step], location[1:], complaint)
        return replace(verdict, items=items)
    return (
        replace(verdict, faults={Rule.CHECK: complaint}) if verdict.is_sound and verdict.value is not None else verdict
    )


def _blamed(values: JsonObject, complaint: str) -> list[str]:
    """For a validator of the whole class: the fields that its message names, or else all that have a value."""
    named = [key for key in values if re.search(rf"(?<!\w){re.escape(key)}(?!\w)", complaint, re.IGNORECASE)]
    return named or [key for key, value in values.items() if value is not None]
