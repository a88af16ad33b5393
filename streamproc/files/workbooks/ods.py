"""Streams the sheets of an OpenDocument spreadsheet.

Not with calamine, which holds a sheet's whole rectangle in memory, drops cells without a type, and loses the zeros
of `01067`.
"""

import json
import tempfile
import zipfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import iterparse

from streamproc import jsontext
from streamproc.files.header import Cell
from streamproc.files.merged_cells import MergedRange
from streamproc.files.table import RawRow
from streamproc.files.workbooks.ods_cells import TABLE, cell_value, is_uncalculated
from streamproc.files.workbooks.sheet import Sheet, UnreadableError, library_errors, uncalculated_row

_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_MANIFEST = "META-INF/manifest.xml"
_CELLS = (f"{TABLE}table-cell", f"{TABLE}covered-table-cell")
_ALWAYS_ALLOWED_CHARS = 32 << 20


@contextmanager
def open_ods(path: Path) -> Iterator[list[Sheet]]:
    """All sheets are in one XML document. One pass copies their rows to a file in which each can be found again."""
    with tempfile.TemporaryFile() as rows:
        with library_errors(), zipfile.ZipFile(path) as archive:
            if _MANIFEST in archive.namelist() and b"encryption-data" in archive.read(_MANIFEST):
                raise UnreadableError("it has a password")
            with archive.open("content.xml") as content:
                copier = _Copier(rows, _ALWAYS_ALLOWED_CHARS + archive.getinfo("content.xml").file_size)
                sheets = list(copier.sheets(content))
        yield sheets


class _Copier:
    def __init__(self, rows: IO[bytes], most_chars: int) -> None:
        self._rows = rows
        self._chars_left = most_chars
        self._merged: list[MergedRange] = []

    def sheets(self, content: IO[bytes]) -> Iterator[Sheet]:
        hidden_styles, start, line = set(), 0, 1
        for element, parent in _ended_elements(content):
            if element.tag == f"{_STYLE}table-properties" and element.get(f"{TABLE}display") == "false":
                hidden_styles.add(parent.get(f"{_STYLE}name"))
            elif element.tag == f"{TABLE}table-row":
                line += self._copy(line, element)
                parent.remove(element)
            elif element.tag == f"{TABLE}table":
                end, is_visible = self._rows.tell(), element.get(f"{TABLE}style-name") not in hidden_styles
                if title := element.get(f"{TABLE}name"):
                    yield Sheet(title, is_visible, partial(_raw_rows, self._rows, start, end), self._merged.copy)
                start, line, self._merged = end, 1, []

    def _copy(self, line: int, row: Element) -> int:
        """Returns how many rows it stands for. The empty rows and cells that fill up a sheet are not spelled out."""
        repeats = int(row.get(f"{TABLE}number-rows-repeated", 1))
        values: list[Cell] = []
        gap, uncalculated = 0, None
        for cell in (cell for cell in row if cell.tag in _CELLS):
            value, width = cell_value(cell), int(cell.get(f"{TABLE}number-columns-repeated", 1))
            if uncalculated is None and is_uncalculated(cell):
                uncalculated = len(values) + gap + 1
            if value == "":
                gap += width
                continue
            self._chars_left -= max(repeats, 1) * (gap + width * len(str(value)))
            if self._chars_left < 0:
                raise UnreadableError("its repeated cells unfold to far more than its size")
            self._note_span(cell, line, len(values) + gap)
            values += [""] * gap + [value] * width
            gap = 0
        self._rows.write(jsontext.to_bytes([line, repeats if values else 1, values, uncalculated]) + b"\n")
        return repeats

    def _note_span(self, cell: Element, line: int, column: int) -> None:
        rows, columns = (int(cell.get(f"{TABLE}number-{what}-spanned", 1)) for what in ("rows", "columns"))
        if rows > 1 or columns > 1:
            self._merged.append(MergedRange(line, line + rows - 1, column, column + columns - 1))


def _ended_elements(content: IO[bytes]) -> Iterator[tuple[Element, Element]]:
    """Each with its parent. What is inside a cell, such as a table in a drawing, is left to that cell."""
    above: list[Element] = []
    cells_above = 0
    for event, element in iterparse(content, ("start", "end")):
        if event == "start":
            above.append(element)
            cells_above += element.tag in _CELLS
        else:
            above.pop()
            cells_above -= element.tag in _CELLS
            if above and not cells_above:
                yield element, above[-1]


def _raw_rows(rows: IO[bytes], position: int, end: int) -> Generator[RawRow]:
    while position < end:
        rows.seek(position)
        position += len(copied := rows.readline())
        first, repeats, values, uncalculated = json.loads(copied)
        for line in range(first, first + repeats):
            yield uncalculated_row(line, uncalculated, values) if uncalculated else (line, values)
