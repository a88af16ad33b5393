"""Gives the value of a merged cell to the rows and columns that it covers."""

from collections.abc import Iterable
from typing import NamedTuple

from streamproc.files.header import Cell, TableRow, is_empty


class MergedRange(NamedTuple):
    """Lines count from 1 and columns from 0, as in a TableRow. Both ends belong to the range."""

    first_line: int
    last_line: int
    first_column: int
    last_column: int


class MergedCells:
    """Follows the merged cells of a table while its rows pass from top to bottom.

    A range that starts in or above the header is ignored, since a title or a column name is no value of a record.
    """

    def __init__(self, ranges: Iterable[MergedRange], header: TableRow) -> None:
        self._named_columns = set(header.filled)
        self._last_named_column = max(self._named_columns)
        self._ahead = sorted((one for one in ranges if one.first_line > header.line), reverse=True)
        self._covering: dict[int, tuple[MergedRange, Cell | None]] = {}
        """The latest range of each column, with its value. The value is None if its row could not be read."""

    def enter(self, line: int, row: TableRow | None) -> None:
        """Takes note of the ranges that start in this line. `row` is None if the line could not be read."""
        while self._ahead and self._ahead[-1].first_line <= line:
            merged = self._ahead.pop()
            if merged.first_line < line or self._is_covered(merged.first_column, line):
                continue  # It starts in an empty row, or overlaps another range in a damaged file.
            if row is None:
                self._cover(merged, None)
            elif merged.first_column < len(row.values) and not is_empty(row.values[merged.first_column]):
                # A value that is alone in its row is a heading or a note, and says nothing of the other columns.
                if merged.last_line == line and row.filled == [merged.first_column]:
                    continue
                self._cover(merged, row.values[merged.first_column])

    def unreadable_line(self, line: int) -> int | None:
        """The line that holds a merged value of this line, if that one could not be read."""
        unknown = (merged for merged, value in self._covering.values() if value is None and merged.last_line >= line)
        return next((merged.first_line for merged in unknown), None)

    def filled(self, row: TableRow) -> list[Cell]:
        """The row's cells with the merged values. A covered cell that has a value of its own keeps it."""
        cells = [*row.values]
        for column, (merged, value) in self._covering.items():
            if value is not None and merged.last_line >= row.line:
                cells += [""] * (column + 1 - len(cells))
                if is_empty(cells[column]):
                    cells[column] = value
        return cells

    def _is_covered(self, column: int, line: int) -> bool:
        return column in self._covering and self._covering[column][0].last_line >= line

    def _cover(self, merged: MergedRange, value: Cell | None) -> None:
        for column in range(merged.first_column, min(merged.last_column, self._last_named_column) + 1):
            if column in self._named_columns:
                self._covering[column] = merged, value
        self._covering[merged.first_column] = merged, value
