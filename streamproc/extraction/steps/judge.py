"""Code, not the model, decides whether a value fits its attribute, and whether the source supports it."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from streamproc.extraction.evidence import Evidence, Kind, find_quote
from streamproc.extraction.placeholders import is_placeholder
from streamproc.extraction.reply_reading import listed
from streamproc.extraction.rereading import Reading, equivalent_of_text, reread_date, reread_number
from streamproc.extraction.source import Source
from streamproc.extraction.verdict import Verdict, Verdicts
from streamproc.jsontext import DECODER, JsonObject, as_text, to_text
from streamproc.notation.locale import Locale
from streamproc.schema.model import NUMERIC_TYPES, Attribute, EvidenceRule, squeeze
from streamproc.schema.rules import Rule, faults_of
from streamproc.schema.types import AttributeType, ConversionError, Scalar, Value, convert, is_filled

_NO_LOCALE = Locale()
_REREAD_TYPES = frozenset({*NUMERIC_TYPES, AttributeType.DATE})


def judge_all(attributes: Iterable[Attribute], answer: JsonObject, source: Source, locale: Locale) -> Verdicts:
    return {attribute.key: judge(attribute, answer.get(attribute.key), source, locale) for attribute in attributes}


def judge(attribute: Attribute, answer: object, source: Source, locale: Locale = _NO_LOCALE) -> Verdict:
    if attribute.attributes:
        return _judge_objects(attribute, answer, source, locale)
    is_list = attribute.type is AttributeType.LIST
    try:
        if is_list:
            answer = listed(answer)
        if isinstance(answer, list):
            answer = [item for item in answer if is_filled(item) and not is_placeholder(item, attribute, source)]
            answer = answer[0] if len(answer) == 1 and not is_list else answer
        if not is_filled(answer) or is_placeholder(answer, attribute, source):
            return Verdict()
        verdict = _converted(attribute, answer, source, locale)
    except ConversionError as error:
        outside_list = {Rule.VALUE_LIST: "must be one of its fixedValues"} if attribute.fixed_values else {}
        verdict = Verdict(flattened(answer), {Rule.TYPE: str(error)} | outside_list)
    if verdict.faults and verdict.value == attribute.default_value:  # a default may lie outside the rules
        return Verdict()
    if attribute.evidence is EvidenceRule.NONE or verdict.value is None:
        return Verdict(verdict.value, verdict.faults)
    if verdict.evidence:
        return verdict
    return Verdict(verdict.value, verdict.faults, _evidence(attribute, verdict, verdict.value, source, locale))


def checked(attribute: Attribute, verdict: Verdict) -> Verdict:
    """An object or a list of objects after its own `check`, which sees only values that keep their rules."""
    check = attribute.check
    is_meant = verdict.items if check and check.whole and attribute.type is AttributeType.LIST else verdict.fields
    if check and is_meant and verdict.is_sound and (complaint := check.complaint(verdict.value)):
        return replace(verdict, faults={Rule.CHECK: complaint})
    return verdict


def unchecked(verdicts: Verdicts) -> Verdicts:
    """For a record with images: what its text lacks may be in them."""

    def of_evidence(evidence: Evidence) -> Evidence:
        return Evidence(Kind.UNCHECKED) if evidence.kind in (Kind.UNSUPPORTED, Kind.CHOSEN) else evidence

    return {key: verdict.with_evidence(of_evidence) for key, verdict in verdicts.items()}


def _judge_objects(attribute: Attribute, answer: object, source: Source, locale: Locale) -> Verdict:
    """An object without any value is none: that is how models write an empty list."""
    if isinstance(answer, str):
        with suppress(ValueError, RecursionError):
            answer = DECODER.decode(answer)
    given = answer if isinstance(answer, list) else [answer]
    given = [one for one in given if is_filled(one) and not is_placeholder(one, attribute, source)]
    spellings = {squeeze(field.key): field.key for field in attribute.attributes}
    is_list = attribute.type is AttributeType.LIST
    objects = []
    for one in given:
        fields = {spellings.get(squeeze(k), ""): v for k, v in one.items()} | one if isinstance(one, dict) else {}
        if fields.keys().isdisjoint(spellings.values()) or (len(given) > 1 and not is_list):
            shape = "a list of objects, each" if is_list else "one object"
            keys = to_text(list(spellings.values()))
            return Verdict(as_text(answer), {Rule.TYPE: f"must be {shape} with the keys {keys}"})
        verdicts = judge_all(attribute.attributes, fields, source, locale)
        if any(verdict.value is not None for verdict in verdicts.values()):
            objects.append(checked(attribute, Verdict.of_fields(verdicts)))
    if is_list:
        return checked(attribute, Verdict.of_items(objects))
    return objects[0] if objects else Verdict()


def flattened(value: object) -> Value | None:
    """Structure that the schema does not ask for becomes JSON text."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return [*value]
    return to_text(value)


def _converted(attribute: Attribute, answer: object, source: Source, locale: Locale) -> Verdict:
    if attribute.type not in _REREAD_TYPES:
        value = _respelled(convert(answer, attribute.type), attribute)
        return Verdict(value, faults_of(attribute, value))
    if attribute.type in NUMERIC_TYPES:
        reading = reread_number(answer, attribute.unit, source, locale, whole=attribute.type is AttributeType.INTEGER)
    else:
        reading = reread_date(answer, source, locale)
    if len(reading.values) > 1:
        return _ambiguous(answer, reading, locale)
    value = convert(reading.values[0], attribute.type)
    return Verdict(value, faults_of(attribute, value), reading.evidence)


def _ambiguous(answer: object, reading: Reading, locale: Locale) -> Verdict:
    """The model's answer stays as it gave it, flagged. Code does not choose between the readings."""
    remedy = "" if locale.date_orders else "; set extraction.locale" + (", with a country" if locale.name else "")
    faults = {Rule.AMBIGUOUS: f"can be read as {' or '.join(map(str, reading.values))}{remedy}"}
    if answer not in reading.values:
        faults[Rule.TYPE] = "is not converted"
    return Verdict(flattened(answer), faults, reading.evidence)


def _evidence(attribute: Attribute, verdict: Verdict, value: Value, source: Source, locale: Locale) -> Evidence:
    # A number or date that was read, but not found, must not pass because its digits occur somewhere.
    is_text = attribute.type not in _REREAD_TYPES or Rule.TYPE in verdict.faults

    def of_item(item: Scalar) -> Evidence:
        text = as_text(item)
        if is_text and (found := find_quote(text, source) or equivalent_of_text(text, source, locale)):
            return found
        if found := next(filter(None, (find_quote(alias, source) for alias in attribute.aliases_of(text))), None):
            return replace(found, kind=Kind.CONVERTED)
        if item in attribute.allowed or (isinstance(item, bool) and attribute.type is AttributeType.BOOLEAN):
            return Evidence(Kind.CHOSEN)
        return Evidence(Kind.DEFAULT if value == attribute.default_value else Kind.UNSUPPORTED)

    return Evidence.of_list([*map(of_item, value)]) if isinstance(value, list) else of_item(value)


def _respelled(value: Value, attribute: Attribute) -> Value:
    if not attribute.fixed_values:
        return value
    if isinstance(value, list):
        return [*dict.fromkeys(map(attribute.respelled, value))]
    return attribute.respelled(value) if isinstance(value, str) else value
