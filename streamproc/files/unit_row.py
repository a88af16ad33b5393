"""Recognises a row of units below the column names, and carries its units over to the numbers below it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from streamproc.files.header import Cell, TableRow

_UNITS = (
    r"[$€£¥%]|EUR|USD|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|CZK|Euro|[µmcdk]?m[²³23]?|in|inch|inches|ft|[mk]?g|t|oz|lbs?"
    r"|[mcd]?[lL]|fl\.? ?oz|gal|°[CF]?|[mk]?(?:Wh?|V|Ah?)|[kMG]?Hz|[kKMGT]B|dB|lm|bar|psi|[kM]?Pa|Nm?|rpm|m?s|min|h"
    r"|days|months|years|pcs\.?|pieces|Stk\.?|Stück"
)
_UNIT = re.compile(rf"[(\[]?(?:in )?((?:{_UNITS})(?: ?/ ?(?:{_UNITS}))?)[)\]]?")
_NO_UNIT = re.compile(r"[(\[]?([-\N{EN DASH}]|n/a|text|units?|uom|einheit(en)?|unités?):?[)\]]?", re.IGNORECASE)
_BARE_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,'\s]*(?:[-\N{EN DASH}x\N{MULTIPLICATION SIGN}]\s*\d[\d.,\s]*)*")
_DIGITS_IN_A_THOUSANDS_GROUP = 3


@dataclass(frozen=True)
class UnitRow:
    row: TableRow
    units: dict[int, str]

    def applied_to(self, cells: Sequence[Cell]) -> list[Cell]:
        """The unit joins the value and not the column's name, since settings refer to a column by its name."""
        return [
            f"{_as_text(cell)} {self.units[column]}" if column in self.units and _is_bare_number(cell) else cell
            for column, cell in enumerate(cells)
        ]


def unit_in(cell: Cell) -> str | None:
    return found[1] if (found := _UNIT.fullmatch(str(cell).strip())) else None


def find_unit_row(rows: Sequence[TableRow]) -> UnitRow | None:
    """Returns the first of the rows below a header if it holds units. The other rows are the evidence."""
    first, *below = rows
    units: dict[int, str] = {}
    for column in first.filled:
        if unit := unit_in(first.values[column]):
            units[column] = unit
        elif not _NO_UNIT.fullmatch(str(first.values[column]).strip()):
            return None
    # Units stand above numbers. Above other words, `m` or `kg` is an ordinary value, such as a size.
    cells = (cell for row in below for column, cell in enumerate(row.values) if column in units)
    return UnitRow(first, units) if any(_BARE_NUMBER.match(str(cell).strip()) for cell in cells) else None


def _is_bare_number(cell: Cell) -> bool:
    return bool(_BARE_NUMBER.fullmatch(cell.strip())) if isinstance(cell, str) else not isinstance(cell, bool)


def _as_text(cell: Cell) -> str:
    if not isinstance(cell, float):
        return str(cell).strip()
    text = f"{Decimal(repr(cell)):f}"
    # A workbook's 1.234 would be read as 1234 in a locale that groups thousands with a point, but 1.2340 is not.
    return f"{text}0" if len(text.partition(".")[2]) == _DIGITS_IN_A_THOUSANDS_GROUP else text
