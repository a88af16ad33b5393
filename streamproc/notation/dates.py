"""Finds dates in text, with every reading that their order of parts allows."""

import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass

from streamproc.notation.locale import Locale

_MONTH_NAMES = (
    "january januar jänner jan", "february februar feb", "march märz maerz mar mär mrz", "april apr", "may mai",
    "june juni jun", "july juli jul", "august aug", "september sept sep", "october oktober oct okt", "november nov",
    "december dezember dec dez",
)  # fmt: skip
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\b\.?"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>[0-9]{4})"
# A year of two digits has no sure century, so it is not read at all.
_PATTERNS = [
    re.compile(rf"(?<![0-9])(?:{pattern})(?![0-9])", re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}(?P<mark>[-/.])(?P<month>[0-9]{{1,2}})(?P=mark)(?P<day>[0-9]{{1,2}})",
        rf"(?P<day>[0-9]{{1,2}})\. ?(?P<month>[0-9]{{1,2}})\. ?{_YEAR}",
        rf"(?P<day>[0-9]{{1,2}})(?P<either>[-/])(?P<month>[0-9]{{1,2}})(?P=either){_YEAR}",
        rf"{_DAY}[\s-]?(?:of )?{_MONTH},?[\s-]?{_YEAR}",
        rf"\b{_MONTH}\s?(?:the )?{_DAY},?\s{_YEAR}",
    )
]


@dataclass(frozen=True, slots=True)
class WrittenDate:
    start: int
    end: int
    by_day_first: dict[bool, str]

    def readings(self, locale: Locale | None = None) -> tuple[str, ...]:
        """As YYYY-MM-DD. `03/04/2026` has two, unless a locale chooses. With dots, the day comes first."""
        if locale and locale.day_first in self.by_day_first:
            return (self.by_day_first[bool(locale.day_first)],)
        return tuple(dict.fromkeys(self.by_day_first.values()))


def find_dates(text: str) -> Iterator[WrittenDate]:
    for pattern in _PATTERNS:
        for match in pattern.finditer(text):
            day, month = int(match["day"]), match["month"]
            number = int(month) if month.isdigit() else _MONTHS.get(month.lower(), 0)
            orders = {True: (number, day)} | ({False: (day, number)} if "either" in pattern.groupindex else {})
            readings = {first: iso for first, order in orders.items() if (iso := _iso(int(match["year"]), *order))}
            if readings:
                yield WrittenDate(match.start(), match.end(), readings)


def _iso(year: int, month: int, day: int) -> str | None:
    try:
        return datetime.date(year, month, day).isoformat()
    except ValueError:
        return None
