"""Finds dates in text, with every reading that their order of parts allows."""

import datetime
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from streamproc.notation.locale import Locale
from streamproc.notation.months import is_literal, is_month_word, months_named, without_ordinal
from streamproc.notation.spellings import RANGE_WORDS
from streamproc.notation.vocabulary import INVISIBLE

_DIGITS = re.compile("([0-9]+)")
_MARK = re.compile(rf"[{INVISIBLE}]?(?:([./-]) ?| ([/]) )")
_UNTIL = re.compile(rf"\.?\s?(?:[-\N{{EN DASH}}~]|{'|'.join(RANGE_WORDS.split())})\s?", re.IGNORECASE)
_WORD = re.compile(r"[^\s,;:()/-]+")
_THAI = re.compile("[\u0e00-\u0e7f]")
_BUDDHIST_YEARS, _BUDDHIST_ERA = range(2400, 2700), 543
_ISLAMIC_YEARS = range(1300, 1500)
_MOST_WORDS_OF_A_MONTH = 4


class WrittenDate(NamedTuple):
    start: int
    end: int
    dates: tuple[tuple[str, str], ...]
    """Each reading as YYYY-MM-DD, after the order of parts that gives it, such as `dmy`."""

    def readings(self, locale: Locale | None = None) -> tuple[str, ...]:
        """`03/04/2026` has two, unless a locale chooses."""
        chosen = [date for order, date in self.dates if order in locale.date_orders] if locale else None
        return tuple(dict.fromkeys(chosen or (date for _, date in self.dates)))


def years_of(date: str) -> Iterator[tuple[str, int]]:
    """The digits that may stand for a date's year, and the year that they mean. Two digits are of its century."""
    year = int(date[:4])
    yield from ((digits, year) for digits in (date[:4], date[2:4], date.replace("-", "")))
    # The start of `20.12.-05.01.2027` has no year of its own.
    yield from ((str(year + later), year + later) for later in (1, _BUDDHIST_ERA))


class _Form(NamedTuple):
    start: int
    end: int
    parts: list[tuple[str, int, int]]
    """The order, the month and the day."""
    years_back: int = 0


class Dates:
    """A `plain` text as runs of digits and the gaps between them. A date is looked for around its year."""

    def __init__(self, text: str, locale: Locale) -> None:
        self._locale, self._text = locale, text
        # The padding lets any run look three runs to each side.
        self._pieces = [""] * 6 + _DIGITS.split(text) + [""] * 6
        self._starts = [0, *accumulate(map(len, self._pieces))]

    def all(self) -> Iterator[WrittenDate]:
        """Those with a year of four digits."""
        for at in range(7, len(self._pieces) - 6, 2):
            if len(run := self._pieces[at]) in (4, 8):
                yield from self._around(at, int(run[:4]))

    def around(self, digits: str, year: int) -> Iterator[WrittenDate]:
        """Those whose year is written with these digits."""
        at = 0
        with suppress(ValueError):  # there are no more
            while at := self._pieces.index(digits, at + 1):
                yield from self._around(at, year)

    def _around(self, at: int, year: int) -> Iterator[WrittenDate]:
        language = self._locale.name.partition("_")[0]
        if year in _ISLAMIC_YEARS and language in ("ar", "fa", "ps"):
            return
        for form in self._forms(at):
            if year in _BUDDHIST_YEARS and (language == "th" or _THAI.search(self._text, form.start, form.end)):
                year -= _BUDDHIST_ERA
            dates = ((order, _iso(year - form.years_back, month, day)) for order, month, day in form.parts)
            if valid := tuple((order, date) for order, date in dates if date):
                yield WrittenDate(form.start, form.end, valid)

    def _forms(self, at: int) -> Iterator[_Form]:
        run = self._pieces[at]
        if len(run) == 8:
            if run.startswith(("19", "20")):
                yield _Form(self._starts[at], self._starts[at + 1], [("ymd", int(run[4:6]), int(run[6:]))])
            return
        year_last = self._in_digits_before(at)
        year_first = self._in_digits_after(at)
        if len(run) == 2 and year_last and "ymd" in self._locale.date_orders and self._is_short(at - 4):
            year_last = None  # `26/08/03` in Japan
        if year_first and (len(run) == 4 or "ymd" in self._locale.date_orders):
            yield year_first
        if year_last:
            yield year_last
            yield from self._start_of_range(at - 4, year_last)
        if not year_first and not year_last:
            yield from self._in_words(at)

    def _is_short(self, at: int) -> bool:
        return len(self._pieces[at]) == 2

    def _small(self, at: int) -> int:
        """A day or a month; else 0."""
        return int(run) if 0 < len(run := self._pieces[at]) <= 2 else 0

    def _mark(self, at: int) -> str:
        return (match[1] or match[2]) if (match := _MARK.fullmatch(self._pieces[at])) else ""

    def _goes_on(self, at: int) -> bool:
        """Whether a time or a version has more digits after this run."""
        return self._pieces[at + 1] in (".", ":", "/", "-") and bool(self._pieces[at + 2])

    def _in_digits_before(self, at: int) -> _Form | None:
        pieces, name = self._pieces, self._locale.name
        if not ((first := self._small(at - 4)) and (second := self._small(at - 2))):
            return None
        span, parts = (self._starts[at - 4], self._starts[at + 1]), [("dmy", second, first)]
        if not (mark := self._mark(at - 3)) or mark != self._mark(at - 1):
            is_date = len(pieces[at]) == 4 and is_month_word(pieces[at - 3], name) and is_literal(pieces[at - 1], name)
            return _Form(*span, parts) if is_date else None  # `3 tháng 8, 2026`
        if len(pieces[at]) == 2 and (self._goes_on(at) or (pieces[at - 1] == ". " and pieces[at - 3] != ". ")):
            return None
        if mark == ".":
            # Dots put the day first. Where the month usually comes first, both orders are in use, so neither is chosen.
            if "mdy" in self._locale.date_orders:
                parts = [("", second, first), ("", first, second)]
            return None if pieces[at - 5] == "." and pieces[at - 6] else _Form(*span, parts)
        return _Form(*span, [*parts, ("mdy", first, second)])

    def _in_digits_after(self, at: int) -> _Form | None:
        pieces, name = self._pieces, self._locale.name
        if not ((first := self._small(at + 2)) and (second := self._small(at + 4))):
            return None
        span, parts = (self._starts[at], self._starts[at + 5]), [("ymd", first, second)]
        if (mark := self._mark(at + 1)) and mark == self._mark(at + 3):
            orders = self._locale.date_orders
            return _Form(*span, [*parts, ("ydm", second, first)] if "ydm" in orders else parts)
        is_date = len(pieces[at]) == 4 and is_month_word(pieces[at + 3], name) and is_literal(pieces[at + 1], name)
        return _Form(*span, parts) if is_date else None  # `2026年8月3日`

    def _start_of_range(self, at: int, last: _Form) -> Iterator[_Form]:
        """Of `3.-5. Oktober 2026` or `03.10.-05.11.2026`, given the run with the last day."""
        pieces, (order, month, _) = self._pieces, last.parts[0]
        if (before := self._small(at - 2)) and _UNTIL.fullmatch(without_ordinal(pieces[at - 1])):
            if pieces[at - 3] == "." and (day := self._small(at - 4)):
                if pieces[at - 1].startswith(".") and not (at > 10 and pieces[at - 5] == "." and pieces[at - 6]):
                    yield _Form(self._starts[at - 4], last.end, [("dmy", before, day)], int(before > month))
            elif len(last.parts) == 1 and not (pieces[at - 3] in (".", ":", "/", "-") and pieces[at - 4]):
                yield _Form(self._starts[at - 2], last.end, [(order, month, before)])

    def _in_words(self, at: int) -> Iterator[_Form]:
        pieces, starts, name = self._pieces, self._starts, self._locale.name
        is_full = len(pieces[at]) == 4
        if (day := self._small(at - 2)) and (is_full or not self._goes_on(at)):
            gap = without_ordinal(pieces[at - 1])
            if is_full and is_literal(gap, name):
                if forms := list(self._month_first(at - 2, starts[at + 1])):
                    yield from forms
                    return
            elif months := months_named(gap, name, is_full):  # `3 de agosto de 2026`
                yield (form := _Form(starts[at - 2], starts[at + 1], [("", month, day) for month in months]))
                yield from self._start_of_range(at - 2, form)
                return
        if is_full and (day := self._small(at + 2)) and not (self._goes_on(at + 2) and pieces[at + 3] != "-"):
            if is_literal(pieces[at + 1], name):  # `2026. gada 3. augusts`
                for word in list(_WORD.finditer(pieces[at + 3][:40]))[:_MOST_WORDS_OF_A_MONTH][::-1]:
                    months = months_named(pieces[at + 3][: word.end()], name, False)
                    if months and len(pieces[at + 4]) != 4:
                        yield _Form(starts[at], starts[at + 3] + word.end(), [("", month, day) for month in months])
                        return
            # `2026. augusztus 3.`, but not the end of `3 May 2026, June 4, 2027`
            elif not (len(pieces[at + 4]) == 4 and pieces[at + 3] in (" ", ", ")):
                months = months_named(pieces[at + 1], name, True)
                yield _Form(starts[at], starts[at + 3], [("", month, day) for month in months])

    def _month_first(self, at: int, end: int) -> Iterator[_Form]:
        """`October 3, 2026`, and both ends of `October 3-5, 2026`, given the run with the last day."""
        is_range = self._small(at - 2) and _UNTIL.fullmatch(without_ordinal(self._pieces[at - 1]))
        runs = (at - 2, at) if is_range else (at,)
        gap = self._pieces[runs[0] - 1][-40:]
        starts = [word.start() for word in _WORD.finditer(gap)][-_MOST_WORDS_OF_A_MONTH:]
        for foreign in (False, True):
            for start in starts[-1:] if foreign else starts:
                if months := months_named(gap[start:], self._locale.name, foreign):
                    for run in runs:
                        parts = [("", month, self._small(run)) for month in months]
                        yield _Form(self._starts[runs[0]] - len(gap) + start, end, parts)
                    return


def _iso(year: int, month: int, day: int) -> str | None:
    try:
        return datetime.date(year, month, day).isoformat()
    except ValueError:
        return None
