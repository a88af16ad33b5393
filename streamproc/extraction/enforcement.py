"""Code, not the model, decides whether a value fits its attribute."""

from copy import copy
from dataclasses import dataclass, field

from streamproc.extraction.placeholders import is_placeholder
from streamproc.extraction.source import Source
from streamproc.jsontext import to_text
from streamproc.schema.model import Attribute, squeeze
from streamproc.schema.rules import Faults, Rule, faults_of
from streamproc.schema.types import ConversionError, Value, convert, is_filled


@dataclass(frozen=True, slots=True)
class Verdict:
    """A value as it will be written, or None, and the rules that it breaks."""

    value: Value | None = None
    faults: Faults = field(default_factory=dict)


def judge(attribute: Attribute, answer: object, source: Source) -> Verdict:
    if isinstance(answer, list):
        answer = [item for item in answer if is_filled(item) and not is_placeholder(item, attribute, source)]
    if not is_filled(answer) or is_placeholder(answer, attribute, source):
        return Verdict()
    try:
        value = _respelled(convert(answer, attribute.type), attribute)
    except ConversionError as error:
        outside_list = {Rule.VALUE_LIST: "must be one of its fixedValues"} if attribute.fixed_values else {}
        return Verdict(flattened(answer), {Rule.TYPE: str(error)} | outside_list)
    faults = faults_of(attribute, value)
    if faults and value == attribute.default_value:  # a default may lie outside the rules, and needs no repair
        return Verdict()
    return Verdict(value, faults)


def with_fallback(attribute: Attribute, verdict: Verdict) -> Verdict:
    """Applies the default and the mandatory fallback."""
    if verdict.value is not None:
        return verdict
    if attribute.default_value is not None:
        return Verdict(copy(attribute.default_value), faults_of(attribute, attribute.default_value))
    return Verdict("" if attribute.mandatory else None)


def flattened(value: object) -> Value | None:
    """A result is flat, so structure that the model nested anyway becomes JSON text."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return [*value]
    return to_text(value)


def _respelled(value: Value, attribute: Attribute) -> Value:
    """Maps texts onto fixed values that differ only in case or spacing."""
    if not attribute.fixed_values:
        return value
    if isinstance(value, list):
        return [*dict.fromkeys(attribute.spellings.get(squeeze(item), item) for item in value)]
    return attribute.spellings.get(squeeze(value), value) if isinstance(value, str) else value
