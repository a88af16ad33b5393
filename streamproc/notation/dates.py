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
_ANY_YEAR = r"(?P<year>[0-9]{4}|[0-9]{2}(?![.:/-]?[0-9]))"
_GAP = r"[\s/-]{0,2}"
_UNTIL = r"\s?(?:[-\N{EN DASH}]|bis|to)\s?[0-9]{1,2}(?:st|nd|rd|th|\.)?"
_PATTERNS = [
    re.compile(rf"(?<![0-9])(?:{pattern})(?![0-9])", re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}(?P<mark>[-/.])(?P<month>[0-9]{{1,2}})(?P=mark)(?P<day>[0-9]{{1,2}})",
        rf"(?=19|20){_YEAR}(?P<month>[0-9]{{2}})(?P<day>[0-9]{{2}})",
        rf"{_YEAR}[ -]{_MONTH}[ -](?P<day>[0-9]{{1,2}})(?![:.,]?[0-9]|,? [0-9]{{4}})",
        rf"(?<![0-9]\.)(?P<day>[0-9]{{1,2}})\.\s?(?P<month>[0-9]{{1,2}})\.(?:\s(?=[0-9]{{4}}))?{_ANY_YEAR}",
        rf"(?P<day>[0-9]{{1,2}})(?P<either>[-/])(?P<month>[0-9]{{1,2}})(?P=either){_ANY_YEAR}",
        rf"{_DAY}{_GAP}(?:of )?{_MONTH},?{_GAP}{_ANY_YEAR}",
        rf"\b{_MONTH}{_GAP}(?:the )?{_DAY}[,\s/-]{{1,3}}{_YEAR}",
        # The start of `3.-5. Oktober 2026`, `October 3-5, 2026` and `03.10.-05.11.2026`; the end of the second.
        rf"(?<![0-9][.:]){_DAY}{_UNTIL}\s?{_MONTH}\s{_YEAR}",
        rf"\b{_MONTH}\s{_DAY}{_UNTIL},?\s{_YEAR}",
        rf"(?P<day>[0-9]{{1,2}})\.(?P<month>[0-9]{{1,2}})\.{_UNTIL}(?<=\.)(?P<until>[0-9]{{1,2}})\.{_YEAR}",
        rf"\b{_MONTH}\s[0-9]{{1,2}}(?:st|nd|rd|th)?\s?(?:[-\N{{EN DASH}}]|to)\s?{_DAY},?\s{_YEAR}",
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


def find_dates(text: str, century: int | None = None) -> Iterator[WrittenDate]:
    """A year of two digits is read only if the century, such as 2000, is given."""
    for pattern in _PATTERNS:
        for match in pattern.finditer(text):
            day, month, year = int(match["day"]), match["month"], int(match["year"])
            if len(match["year"]) == 2:
                if century is None:
                    continue
                year += century
            number = int(month) if month.isdigit() else _MONTHS.get(month.lower(), 0)
            if "until" in pattern.groupindex and number > int(match["until"]):
                year -= 1
            orders = {True: (number, day)} | ({False: (day, number)} if "either" in pattern.groupindex else {})
            if readings := {first: iso for first, order in orders.items() if (iso := _iso(year, *order))}:
                yield WrittenDate(match.start(), match.end(), readings)


def _iso(year: int, month: int, day: int) -> str | None:
    try:
        return datetime.date(year, month, day).isoformat()
    except ValueError:
        return None
