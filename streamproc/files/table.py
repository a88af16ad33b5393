"""Turns the rows of a table, from text or from a workbook, into records."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, islice
from pathlib import Path

from streamproc import jsontext, records
from streamproc.errors import ConfigError, RecordError
from streamproc.files.header import SAMPLE_ROWS, Cell, TableRow, find_header, is_empty
from streamproc.files.merged_cells import MergedCells, MergedRange
from streamproc.files.notices import notice
from streamproc.files.rows import EXCERPT_CHARS, MAX_COLUMNS, TOO_MANY_COLUMNS, BadRow, Row, row_within_limit
from streamproc.files.total_rows import RowKind, TotalFinder
from streamproc.files.unit_row import UnitRow, find_unit_row

RawRow = tuple[int, Sequence[Cell]] | BadRow
"""A line number and its cells."""

_NARROW_COLUMNS = 2
_WIDEST_SHEET = 16_384
"""A spreadsheet may pad its rows with empty cells up to this width."""
_REPEATED_NAMES_LISTED = 5
_TOTALS_QUOTED = 5
_QUOTED_CHARS = 100
_UNCERTAIN_TOTAL = (
    "the row looks like a total, but its figures are not the sums of the rows above. "
    "Delete it or, if it is a record, give it a longer name"
)


def without_empty_rows(rows: Iterable[RawRow]) -> Iterator[TableRow | BadRow]:
    after_gap = False
    for row in rows:
        if isinstance(row, BadRow):
            yield row
        elif oversized := oversized_row(*row):
            yield oversized
        elif all(map(is_empty, row[1])):
            after_gap = True
        else:
            yield TableRow(*row, after_gap)
            after_gap = False


def oversized_row(line: int, cells: Sequence[Cell]) -> BadRow | None:
    """This check comes first and copies no text, since a workbook can repeat one huge text in all its cells."""
    if len(cells) > _WIDEST_SHEET or (len(cells) > MAX_COLUMNS and len(cells) - cells.count("") > MAX_COLUMNS):
        error = RecordError("invalid_row", TOO_MANY_COLUMNS)
    elif sum(len(cell) for cell in cells if isinstance(cell, str)) > records.MAX_RECORD_BYTES:
        error = records.too_large()
    else:
        return None
    return BadRow(line, _excerpt(cells, EXCERPT_CHARS), error)


def table_rows(
    path: Path, raw_rows: Iterable[RawRow], *, delimited: bool, merged: Iterable[MergedRange] = ()
) -> Iterator[Row | BadRow]:
    """Row lengths are checked only in `delimited` text, where a stray separator shifts the cells."""
    rows = without_empty_rows(raw_rows)
    head = list(islice(rows, SAMPLE_ROWS))
    if not head:
        return
    header = _header(path, head, delimited)
    names = _names(path, header)
    below = [row for row in head if row.line > header.line]
    unit_row = _unit_row(path, names, below)
    body = _without_repeated_names(path, chain(below, rows), header, unit_row)
    if delimited:
        body = _checked_for_length(path, body, header)
    merged_cells = MergedCells(merged, header)
    for row in _without_totals(path, body, merged_cells):
        if isinstance(row, BadRow):
            yield row
        elif line := merged_cells.unreadable_line(row.line):
            yield bad_row(
                row.line, row.values, f"it shares a merged cell with line {line}, which failed. Mend that row"
            )
        elif oversized := oversized_row(row.line, cells := merged_cells.filled(row)):
            yield oversized
        else:
            yield row_within_limit(row.line, _record(names, unit_row.applied_to(cells) if unit_row else cells))


def _without_repeated_names(
    path: Path, rows: Iterable[TableRow | BadRow], header: TableRow, unit_row: UnitRow | None
) -> Iterator[TableRow | BadRow]:
    """The row of units belongs to the names, and is left out wherever it stands."""
    for row in rows:
        if isinstance(row, BadRow):
            yield row
        elif row.values == header.values and len(header.filled) > 1:
            notice(path, "rows that repeat the column names are skipped")
        elif not unit_row or row.values != unit_row.row.values:
            yield row


def _checked_for_length(path: Path, rows: Iterable[TableRow | BadRow], header: TableRow) -> Iterator[TableRow | BadRow]:
    last_named, warned = max(header.filled), False
    for row in rows:
        if isinstance(row, BadRow):
            yield row
        elif not all(map(is_empty, row.values[len(header.values) :])):
            problem = f"the row has {len(row.values)} cells and the header {len(header.values)}"
            yield bad_row(row.line, row.values, f"{problem}. Put text that holds the separator in double quotes")
        else:
            if len(row.values) <= last_named and not warned:
                notice(path, f"line {row.line} is the first with fewer cells than the header. The rest count as empty")
                warned = True
            yield row


def _without_totals(
    path: Path, rows: Iterable[TableRow | BadRow], merged_cells: MergedCells
) -> Iterator[TableRow | BadRow]:
    """A total is judged by its own cells, so that a category that is merged down into its row does not hide it."""
    finder, totals = TotalFinder(), 0
    for row in rows:
        merged_cells.enter(row.line, row if isinstance(row, TableRow) else None)
        if isinstance(row, BadRow) or (kind := finder.kind_of(row.values)) is RowKind.RECORD:
            yield row
        elif kind is RowKind.UNCERTAIN:
            yield bad_row(row.line, row.values, _UNCERTAIN_TOTAL)
        elif (totals := totals + 1) <= _TOTALS_QUOTED:
            notice(path, f"line {row.line} is a total, and is skipped: {_excerpt(row.values, _QUOTED_CHARS)}")
    if totals > _TOTALS_QUOTED:
        notice(path, f"{totals:,} rows of totals are skipped in all")


def bad_row(line: int, cells: Sequence[object], problem: str) -> BadRow:
    return BadRow(line, _excerpt(cells, 100 * EXCERPT_CHARS), RecordError("invalid_row", problem))


def _excerpt(cells: Sequence[object], chars: int) -> str:
    """The beginning of the cells as a JSON array. The rest is never encoded."""
    text = "["
    for place, cell in enumerate(cells):
        text += ("," if place else "") + jsontext.to_text(cell[:chars] if isinstance(cell, str) else cell)
        if len(text) >= chars:
            return text[:chars]
    return f"{text}]"


def _header(path: Path, head: list[TableRow | BadRow], delimited: bool) -> TableRow:
    good = [row for row in head if isinstance(row, TableRow)]
    if good and not delimited:
        width = max(len(row.values) for row in good)
        padded = [replace(row, values=[*row.values, *[""] * (width - len(row.values))]) for row in good]
        header = good[find_header(path, padded)]
    else:
        header = good[find_header(path, good)] if good else TableRow(head[-1].line + 1, [], False)
    for row in head:
        if isinstance(row, BadRow) and row.line < header.line:  # it may be the header itself
            raise ConfigError(f"{path}, line {row.line}: {row.error.message}")
    if any("\0" in str(cell) for cell in header.values):
        raise ConfigError(f"{path}, line {header.line}: the column names hold NUL bytes. Save the file as CSV UTF-8")
    if header is not head[0]:
        notice(path, f"the column names are taken from line {header.line}, and what stands above is skipped")
    elif not header.could_be_names or _is_like_the_rows_below(header, good[1:]):
        notice(path, f"line {header.line} is taken as the column names. If it is a record, add names above it")
    return header


def _is_like_the_rows_below(header: TableRow, below: list[TableRow]) -> bool:
    """Prose above prose, in a table so narrow that no number or date gives a record away."""
    alike = sum(bool(header.prose & row.prose) for row in below)
    return len(header.filled) <= _NARROW_COLUMNS and 2 * alike > len(below)


def _unit_row(path: Path, names: dict[int, str], below: list[TableRow | BadRow]) -> UnitRow | None:
    if not below or isinstance(below[0], BadRow):
        return None
    if found := find_unit_row([row for row in below if isinstance(row, TableRow)]):
        units = ", ".join(f"{unit} in {names.get(column, column + 1)!r}" for column, unit in found.units.items())
        notice(path, f"line {found.row.line} holds units, which are added to the numbers below it: {units}")
    return found


def _names(path: Path, header: TableRow) -> dict[int, str]:
    given = {column: " ".join(str(header.values[column]).split()) for column in header.filled}
    names: dict[int, str] = {}
    taken = set(given.values())
    free_names: dict[str, Iterator[str]] = {}
    for column, name in given.items():
        if name in free_names:
            names[column] = next(free_names[name])
            taken.add(names[column])
        else:
            names[column], free_names[name] = name, _free_names(name, taken)
    renamed = [column for column in names if names[column] != given[column]]
    if renamed:
        listed = renamed[:_REPEATED_NAMES_LISTED]
        repeated = " or ".join(dict.fromkeys(repr(given[column]) for column in listed))
        read_as = ". ".join(f"Column {column + 1} is read as {names[column]!r}" for column in listed)
        others = f". {len(renamed) - len(listed):,} more are renamed in the same way" if renamed != listed else ""
        notice(path, f"more than one column is named {repeated}. {read_as}{others}")
    return names


def _record(names: dict[int, str], cells: Sequence[Cell]) -> dict[str, Cell]:
    record: dict[str, Cell] = {}
    taken = set(names.values())
    for column, cell in enumerate([*cells, *[""] * (max(names) + 1 - len(cells))]):
        if column in names:
            record[names[column]] = cell
        elif not is_empty(cell):
            record[unique_name(f"column_{column + 1}", taken)] = cell
    return record


def unique_name(name: str, taken: set[str]) -> str:
    return next(_free_names(name, taken))


def _free_names(name: str, taken: set[str]) -> Iterator[str]:
    """Yields name, name_2, name_3 and so on, without those that are taken by the time they are asked for."""
    return (other for other in chain([name], (f"{name}_{n}" for n in count(2))) if other not in taken)
