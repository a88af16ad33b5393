"""A number with what follows it, such as `1,2 m`, `5 ft 11 in` or `60k €`, in the unit that is wanted."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from streamproc.notation.locale import Locale
from streamproc.notation.numbers import Number, WrittenNumber, tidy
from streamproc.notation.units import Convert, converter, is_common_unit, proper_name, unchanged

_UNIT = re.compile(
    r"""[\s-]{0,2} ( (?:fl|sq)\.?\ ?(?:oz|ft)\b | °\ ?[CF]\b | [cm]?m[23]\b | [^\W\d_]{1,24}(?:/[^\W\d_]{1,8})?[²³]?
                    | '' | ["'%€$£\N{PRIME}\N{DOUBLE PRIME}\N{RIGHT DOUBLE QUOTATION MARK}] )""",
    re.VERBOSE | re.IGNORECASE,
)
_CURRENCY_BEFORE = re.compile(r"([€$£]|\b(?:EUR|USD|GBP|CHF))\s?$")
_BETWEEN_PARTS = re.compile(r"\.?,?\s?(?:and\s|und\s)?")
_MULTIPLIERS = {"k": 10**3, "tsd": 10**3, "mio": 10**6, "million": 10**6, "millionen": 10**6, "mrd": 10**9}
_LARGER_TO_SMALLER = {
    ("foot", "inch"),
    ("foot", "in"),
    ("lb", "oz"),
    ("year", "month"),
    ("hour", "minute"),
    ("m", "cm"),
}


@dataclass(frozen=True, slots=True)
class Amount:
    number: WrittenNumber
    start: int
    end: int
    unit: str = ""
    """As it is written. Empty for a bare number."""
    convert: Convert = unchanged
    factor: int = 1
    plus: Number = 0

    def readings(self, locale: Locale | None = None) -> tuple[Number, ...]:
        if not self.is_converted:
            return self.number.readings(locale)
        return tuple(tidy(self.convert(n * self.factor) + self.plus) for n in self.number.readings(locale))

    @property
    def is_converted(self) -> bool:
        return self.convert is not unchanged or self.factor != 1 or self.plus != 0


def find_amounts(text: str, numbers: Sequence[WrittenNumber], target: str | None) -> Iterator[Amount]:
    """Leaves out numbers whose unit is of another kind than the target. The longest reading of each comes first."""
    for index, number in enumerate(numbers):
        bare = Amount(number, number.start, number.end)
        for amount in (*_multiplied(text, bare), bare):
            if (with_unit := _with_unit(text, amount, target) if target else amount) is None:
                continue
            if target and with_unit.unit and index + 1 < len(numbers):
                yield from _compound(text, with_unit, numbers[index + 1], target)
            yield with_unit


def _multiplied(text: str, amount: Amount) -> Iterator[Amount]:
    word = _UNIT.match(text, amount.end)
    if word and word[1].lower() in _MULTIPLIERS:
        end = word.end() + text.startswith(". ", word.end())
        yield replace(amount, end=end, factor=_MULTIPLIERS[word[1].lower()])


def _with_unit(text: str, amount: Amount, target: str) -> Amount | None:
    after = _UNIT.match(text, amount.end)
    if after and (convert := converter(after[1], target)):
        return replace(amount, end=after.end(), unit=after[1], convert=convert)
    if before := _CURRENCY_BEFORE.search(text, max(0, amount.start - 4), amount.start):
        return replace(amount, start=before.start(), unit=before[1]) if converter(before[1], target) else None
    return None if after and is_common_unit(after[1]) else amount


def _compound(text: str, larger: Amount, following: WrittenNumber, target: str) -> Iterator[Amount]:
    if following.start < larger.end or not _BETWEEN_PARTS.fullmatch(text, larger.end, following.start):
        return
    smaller = _with_unit(text, Amount(following, following.start, following.end), target)
    belongs = smaller and (proper_name(larger.unit), proper_name(smaller.unit)) in _LARGER_TO_SMALLER
    if smaller and belongs and len(readings := smaller.readings()) == 1:
        yield replace(larger, end=smaller.end, plus=readings[0])
