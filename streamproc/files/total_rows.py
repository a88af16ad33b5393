"""Tells a row of totals from a record.

A label alone proves little, since Total is also a brand. So a row of totals holds nothing but its label and figures,
and where the label could be a name, the figures must be the sums of the rows above.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import Enum, auto
from math import isclose

from streamproc.files.header import Cell, is_empty
from streamproc.files.unit_row import unit_in

_CERTAIN_WORDS = r"grand total|sub[- ]?totals?|sous-total|total général|(gesamt|zwischen|end)?summe|gesamtergebnis"
_WORDS = (
    rf"{_CERTAIN_WORDS}|totals?|totale|totaal|totalt|sum|suma|summa|gesamt|insgesamt|ergebnis|razem|итого|合計|合计"
)
_QUALIFIER = r"net|netto|gross|brutto|amount|value|price|sum|eur|usd|gbp|(in|ex)[ck]l\.? \w+\.?|\d+ \w+"
_LABEL = re.compile(rf"(?P<word>{_WORDS})(?P<colon> ?:)?( \(?({_QUALIFIER})\)?)?(?P<last_colon> ?:)?")
_CERTAIN_LABEL = re.compile(_CERTAIN_WORDS)
_GROUP_LABEL = re.compile(rf"(?:{_WORDS}):? (?:for )?(?P<after>.+?):?|(?P<before>.+) (?:{_WORDS}):?")
_FIGURE = re.compile(r"(?:[$€£¥]|[A-Z]{3} )? ?(-?\d[\d.,' \xa0\u202f]*)(?:[$€£¥%]|[^\W\d]{1,8}\.?)?")
_DECIMALS = re.compile(r"(.*)[.,](\d{1,2}|\d{4,})|(-?0|.*,.*(?=\.)|.*\..*(?=,))[.,](\d{3})")
_NOT_A_DIGIT = re.compile(r"[^-\d]")
_LONGEST_LABEL = 100
_LONGEST_FIGURE = 30
_ROUNDING_OF_A_FIGURE = 0.005


class RowKind(Enum):
    RECORD = auto()
    TOTAL = auto()
    UNCERTAIN = auto()
    """It has the label of a total, and empty cells or one of the sums, but its figures do not prove it."""


class _Sums:
    def __init__(self) -> None:
        self.rows = 0
        self._sums = defaultdict[int, float](float)
        self._addends = Counter[int]()

    def add(self, figures: dict[int, float]) -> None:
        self.rows += 1
        for column, figure in figures.items():
            self._sums[column] += figure
            self._addends[column] += figure != 0

    def matches(self, column: int, figure: float, fewest_addends: int) -> bool:
        addends = self._addends[column]
        rounding = _ROUNDING_OF_A_FIGURE * (addends + 1)
        return addends >= fewest_addends and isclose(figure, self._sums[column], rel_tol=1e-12, abs_tol=rounding)


class TotalFinder:
    """Keeps the sums of a table's columns while its rows pass from top to bottom."""

    def __init__(self) -> None:
        self._table, self._section = _Sums(), _Sums()
        self._always_filled: set[int] | None = None
        self._latest: dict[int, Cell] = {}

    def kind_of(self, cells: Sequence[Cell]) -> RowKind:
        filled = {column: cell for column, cell in enumerate(cells) if not is_empty(cell)}
        figures = {column: figure for column, cell in filled.items() if (figure := _figure(cell)) is not None}
        kind = self._judge(filled, figures)
        if kind is RowKind.RECORD:
            self._table.add(figures)
            self._section.add(figures)
            self._always_filled = set(filled) if self._always_filled is None else self._always_filled & filled.keys()
            self._latest |= filled
        else:
            self._section = _Sums()
        return kind

    def _judge(self, filled: dict[int, Cell], figures: dict[int, float]) -> RowKind:
        first, *others = filled
        if first in figures or len(text := str(filled[first])) > _LONGEST_LABEL:
            return RowKind.RECORD
        dashes = {column for column in others if filled[column] == "-"}
        if not all(column in figures or column in dashes or unit_in(filled[column]) for column in others):
            return RowKind.RECORD
        has_gap = bool(self._always_filled and self._always_filled - (filled.keys() - dashes))
        label = _LABEL.fullmatch(_folded(text))
        if label and (label["colon"] or label["last_colon"] or _CERTAIN_LABEL.fullmatch(label["word"])):
            return RowKind.TOTAL if figures or has_gap else RowKind.RECORD
        if not figures or not (label or self._names_a_group(text)):
            return RowKind.RECORD
        if self._adds_up(figures, has_gap):
            return RowKind.TOTAL
        is_suspect = has_gap or any(self._table.matches(column, figure, 2) for column, figure in figures.items())
        return RowKind.UNCERTAIN if is_suspect and label and label[0] == label["word"] else RowKind.RECORD

    def _names_a_group(self, text: str) -> bool:
        """Excel labels a subtotal `Mugs Total`, after a value of the rows above it."""
        found = _GROUP_LABEL.fullmatch(_folded(text))
        return bool(found and (found["after"] or found["before"]) in map(_folded, self._latest.values()))

    def _adds_up(self, figures: dict[int, float], has_gap: bool) -> bool:
        """A row that fills the same columns as a record needs stronger proof, since one sum can be a coincidence."""
        for sums in (self._section, self._table):
            if has_gap:
                if any(
                    sums.matches(column, figure, 1) or figure == sums.rows > 1 for column, figure in figures.items()
                ):
                    return True
            elif all(sums.matches(column, figure, 2) for column, figure in figures.items()):
                return True
        return False


def _folded(cell: Cell) -> str:
    return " ".join(str(cell).lower().split())


def _figure(cell: Cell) -> float | None:
    """The table's locale is not known here. A lone separator before three digits is taken to group thousands."""
    if isinstance(cell, bool) or len(text := str(cell).strip()) > _LONGEST_FIGURE:
        return None
    if not isinstance(cell, str):
        return float(cell)
    if not (found := _FIGURE.fullmatch(text)):
        return None
    number = found[1].strip()
    parts = _DECIMALS.fullmatch(number)
    whole, decimals = (parts[1] or parts[3], parts[2] or parts[4]) if parts else (number, "0")
    return float(f"{_NOT_A_DIGIT.sub('', whole)}.{decimals}")
