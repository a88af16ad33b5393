"""Reads a file of records, a row at a time."""

import io
from collections.abc import Iterator
from pathlib import Path

from streamproc.errors import ConfigError
from streamproc.files.csv_reading import read_delimited
from streamproc.files.formats import Format, format_of
from streamproc.files.json_reading import read_json
from streamproc.files.rows import BadRow, Row

_SIGNATURES = {
    b"PK\x03\x04": "an Excel workbook or another zip archive. Name it .xlsx, or unpack it",
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password. Save it as .xlsx, without a password",
    b"\x1f\x8b": "compressed. Unpack it",
    b"%PDF": "a PDF, not a file of records",
}


def read_rows(path: Path) -> Iterator[Row | BadRow]:
    """Raises ConfigError if the file as a whole cannot be read."""
    kind = format_of(path)
    try:
        with path.open("rb") as raw:
            _refuse_other_content(path, kind, raw)
            if kind is Format.EXCEL:
                from streamproc.files.excel_reading import read_workbook  # openpyxl is slow to import

                yield from read_workbook(path, raw)
            elif kind in (Format.CSV, Format.TSV):
                yield from read_delimited(path, raw)
            else:
                yield from read_json(path, raw, kind)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Check the path") from None
    except UnicodeError:
        raise ConfigError(f"{path}: the text is cut off or its encoding is damaged. Save it as UTF-8") from None


def _refuse_other_content(path: Path, kind: Format, raw: io.BufferedReader) -> None:
    if kind is not Format.JSON_LINES and not raw.seekable():
        raise ConfigError(f"{path}: only JSON Lines can be read from a pipe. Save it to a file")
    for signature, what in _SIGNATURES.items():
        if raw.peek(4).startswith(signature) and not (kind is Format.EXCEL and signature.startswith(b"PK")):
            raise ConfigError(f"{path}: this file is {what}")
