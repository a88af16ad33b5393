"""Numbers, quantities and dates are read by code, from the source. The model's answer only points at them.

So an answer of 410 for `410 mm` becomes 41 cm, and where the source is ambiguous the model's guess is flagged.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from streamproc.extraction.evidence import Evidence, Kind
from streamproc.extraction.source import Field, Source
from streamproc.notation.amounts import Amount, find_amounts
from streamproc.notation.dates import WrittenDate, find_dates
from streamproc.notation.locale import Locale
from streamproc.notation.numbers import Number, WrittenNumber, find_numbers, tidy
from streamproc.notation.units import is_common_unit
from streamproc.schema.types import AttributeType, ConversionError, convert

_LONGEST_ANSWER = 100
_ROUNDING = 0.005
_FILLER = r"\b(?:about|around|approx\w*|circa|ca|etwa|rund|ungefähr|EUR|USD|GBP|CHF|Euro)\b|[\s.~≈€$£]|,-{1,2}$"
_ONLY_FILLERS = re.compile(f"(?:{_FILLER})*", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Reading:
    values: Sequence[Number | str]
    """More than one if it is ambiguous."""
    evidence: Evidence | None = None


def reread_number(answer: object, unit: str | None, source: Source, locale: Locale) -> Reading:
    """Raises ConversionError if the answer is not one amount of the unit's kind."""
    said = _amount_in(answer, unit)
    mentions = _amounts(source, unit)
    with_unit = [(field, amount) for field, amount in mentions if amount.unit]
    bare = [(field, amount) for field, amount in mentions if not amount.unit]
    guesses = said.readings()

    found = _agreeing(guesses, with_unit, locale)
    if not said.unit:  # the model dropped the unit, or rounded what it converted
        found = found or _misread(guesses, with_unit, locale)
    found = found or _agreeing(guesses, bare, locale)
    if said.unit and not found and _names_unit(source, said.unit):  # as in `40 x 30 mm`, or a column `length_mm`
        found = _agreeing(guesses, ((field, _in_unit_of(said, amount)) for field, amount in bare), locale)
    return found or Reading(said.readings(locale))


def reread_date(answer: object, source: Source, locale: Locale) -> Reading:
    text = answer if isinstance(answer, str) and len(answer) <= _LONGEST_ANSWER else ""
    said = list(find_dates(text))
    if len(said) != 1:
        said = list(find_dates(str(convert(answer, AttributeType.DATE))))
    return _agreeing(said[0].readings(), _dates(source), locale) or Reading(said[0].readings(locale))


def _amount_in(answer: object, unit: str | None) -> Amount:
    if not isinstance(answer, str):
        number = convert(answer, AttributeType.NUMBER)
        assert isinstance(number, int | float)
        return Amount(WrittenNumber(0, 0, {".": tidy(number)}), 0, 0)
    text = answer if len(answer) <= _LONGEST_ANSWER else ""
    for amount in find_amounts(text, list(find_numbers(text)), unit):
        before, after = text[: amount.start], text[amount.end :]
        rest_is_harmless = _ONLY_FILLERS.fullmatch(after) or (amount.unit and not any(find_numbers(after)))
        if _ONLY_FILLERS.fullmatch(before) and rest_is_harmless:
            return amount
    raise ConversionError(
        f"must be one quantity that can be converted to {unit}, with its unit" if unit else "must be one plain number"
    )


def _agreeing(
    guesses: Collection[Number | str], mentions: Iterable[tuple[Field, Amount | WrittenDate]], locale: Locale
) -> Reading | None:
    """A mention that surely says so; else one that could be read so, as the locale reads it."""
    loose = None
    for field, mention in mentions:
        if any(reading in guesses for reading in mention.readings()):
            reading = _reading_of(field, mention, locale)
            if len(reading.values) == 1 and reading.values[0] in guesses:
                return reading
            loose = loose or reading
    return loose


def _misread(guesses: Collection[Number], mentions: Iterable[tuple[Field, Amount]], locale: Locale) -> Reading | None:
    for field, amount in mentions:
        unconverted = any(number in guesses for number in amount.number.readings())
        rounded = any(abs(value - guess) <= _ROUNDING * abs(value) for value in amount.readings() for guess in guesses)
        if amount.is_converted and (unconverted or rounded):
            return _reading_of(field, amount, locale)
    return None


def _reading_of(field: Field, mention: Amount | WrittenDate, locale: Locale) -> Reading:
    values = mention.readings(locale)
    written = mention.number if isinstance(mention, Amount) else mention
    kind = Kind.QUOTED if field.text[written.start : written.end] == str(values[0]) else Kind.CONVERTED
    return Reading(values, Evidence(kind, field.path, mention.start, mention.end))


def _in_unit_of(said: Amount, bare: Amount) -> Amount:
    return replace(bare, unit=said.unit, convert=said.convert)


def _names_unit(source: Source, unit: str) -> bool:
    word = re.compile(rf"(?<![^\W\d_]){re.escape(unit)}(?![^\W\d_])", re.IGNORECASE)
    return any(word.search(field.path) or word.search(field.text) for field in source.fields)


def equivalent_of_text(text: str, source: Source, locale: Locale) -> Evidence | None:
    """For a text attribute that holds a date, a number or a quantity which the source spells otherwise."""
    if len(text) > _LONGEST_ANSWER or not any(map(str.isdigit, text)):
        return None
    date, number = next(find_dates(text), None), next(find_numbers(text), None)
    unit = text[number.end :].strip() if number else ""
    if date and (date.start, date.end) == (0, len(text)):
        guesses: Sequence[Number | str] = date.readings(locale)
        found = _agreeing(guesses, _dates(source), locale)
    elif number and number.start == 0 and (not unit or is_common_unit(unit)):
        guesses = number.readings(locale)
        found = _agreeing(guesses, (m for m in _amounts(source, unit or None) if m[1].unit or not unit), locale)
    else:
        return None
    if found and found.evidence and len(found.values) == 1 and found.values[0] in guesses:
        return replace(found.evidence, kind=Kind.CONVERTED)
    return None


def _amounts(source: Source, unit: str | None) -> list[tuple[Field, Amount]]:
    return [(field, amount) for field in source.fields for amount in find_amounts(field.text, field.numbers, unit)]


def _dates(source: Source) -> list[tuple[Field, WrittenDate]]:
    return [(field, date) for field in source.fields for date in field.dates]
