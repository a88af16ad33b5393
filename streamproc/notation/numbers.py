"""Finds numbers in text, with every reading that their separators allow."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from streamproc.notation.locale import Locale

Number = int | float

_ENGLISH = "zero one two three four five six seven eight nine ten eleven twelve"
_GERMAN = "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf"
_WORDS = {word: value for words in (_ENGLISH, _GERMAN) for value, word in enumerate(words.split()) if word != "null"}
_MINUS = "-\N{MINUS SIGN}"
_SIGN = rf"(?:(?<![\w.,/)%]) (?P<sign>[+{_MINUS}]))?"
_GROUP_MARKS = "'\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_GROUPED = r"[0-9]{1,3} (?:[%s][0-9]{3}){1,12}+ (?![0-9]) (?:[.,][0-9]{1,40})?"
_NUMBER = re.compile(
    rf"""{_SIGN} (?<![0-9])
    (?: (?P<numerator>[1-9])/(?P<denominator>[248]|3|16)(?![0-9/])
      | (?P<digits> {_GROUPED % _GROUP_MARKS} | [0-9]++ (?:[.,][0-9]++)*+ | (?<![\w.,])\.[0-9]++ )
        (?P<exponent> [eE][+-]?[0-9]{{1,2}}\b)?
    ) | \b(?P<word>{"|".join(_WORDS)})\b""",
    re.VERBOSE | re.IGNORECASE,
)
_SPACED = re.compile(rf"{_SIGN} (?<![0-9.,]) (?P<digits>{_GROUPED % ' '})", re.VERBOSE)
_NOTATIONS = {
    ".": re.compile(r"(?P<whole>[1-9][0-9]{0,2}(,[0-9]{3})+|[0-9]*)(\.(?P<fraction>[0-9]+))?"),
    ",": re.compile(r"(?P<whole>[1-9][0-9]{0,2}(\.[0-9]{3})+|[0-9]*)(,(?P<fraction>[0-9]+))?"),
}
_WITHOUT_GROUP_MARKS = str.maketrans("", "", _GROUP_MARKS + " ")
_MOST_CHARACTERS = 80


@dataclass(frozen=True, slots=True)
class WrittenNumber:
    start: int
    end: int
    by_decimal_mark: dict[str, Number]

    def readings(self, locale: Locale | None = None) -> tuple[Number, ...]:
        """`1.299` has two, unless a locale chooses. `1,2` has one in any locale."""
        if locale and locale.decimal_mark in self.by_decimal_mark:
            return (self.by_decimal_mark[locale.decimal_mark or ""],)
        return tuple(dict.fromkeys(self.by_decimal_mark.values()))


def find_numbers(text: str) -> Iterator[WrittenNumber]:
    """`1 299` may be one number or two, so it is found as both."""
    for pattern in (_SPACED, _NUMBER):
        for match in pattern.finditer(text):
            if readings := _readings(match.groupdict()):
                yield WrittenNumber(match.start(), match.end(), readings)


def tidy(number: Number) -> Number:
    """Without the noise of binary fractions, and whole where it is whole."""
    if isinstance(number, int):
        return number
    number = float(f"{number:.14g}")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _readings(parts: dict[str, str | None]) -> dict[str, Number]:
    if word := parts.get("word"):
        return {".": _WORDS[word.lower()]} if word.lower() in _WORDS else {}
    sign = -1 if (parts["sign"] or "+") in _MINUS else 1
    if numerator := parts.get("numerator"):
        return {".": tidy(sign * int(numerator) / int(parts["denominator"] or 1))}
    written = parts["digits"] or ""
    digits, readings = written.translate(_WITHOUT_GROUP_MARKS), {}
    for mark, notation in _NOTATIONS.items() if len(digits) <= _MOST_CHARACTERS else ():
        if match := notation.fullmatch(digits):
            whole = re.sub("[.,]", "", match["whole"])
            if match["fraction"] or parts.get("exponent"):
                readings[mark] = sign * tidy(float(f"{whole}.{match['fraction'] or 0}{parts.get('exponent') or ''}"))
            else:
                readings[mark] = sign * int(whole)
    return readings
