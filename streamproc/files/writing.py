"""Writes files of records. A file appears whole or not at all."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain, repeat
from pathlib import Path

from streamproc import jsontext
from streamproc.errors import ConfigError
from streamproc.files import csv_writing, excel_writing
from streamproc.files.formats import Format, format_of
from streamproc.files.spool import Spool, cells_of
from streamproc.jsontext import JsonObject

WriteRow = Callable[[JsonObject], object]


def is_standard_output(path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(1))
    except OSError:
        return False


def is_stream(path: Path) -> bool:
    """A device, a pipe or wherever standard output goes. It is written in place and has no folder of its own."""
    with _blaming(path):
        return is_standard_output(path) or (path.exists() and not path.is_file())


@contextmanager
def whole_file(path: Path) -> Iterator[Callable[[bytes], None]]:
    """Yields a function that writes. Raises ConfigError if the file cannot be written."""
    in_place = is_stream(path)
    target = path if in_place else path.resolve()
    draft = target if in_place else target.with_name(f".{target.name}.partial")
    with _blaming(path):
        draft.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("ab" if in_place else "wb")

    def write(content: bytes) -> None:
        with _blaming(path):
            file.write(content)

    try:
        if not in_place:
            with suppress(OSError):  # a private file stays private
                shutil.copymode(target, draft)
        yield write
        with _blaming(path):
            file.close()
            if not in_place:
                draft.replace(target)
    finally:
        with suppress(OSError):  # it would hide the error that is on its way
            file.close()
        if not in_place:
            draft.unlink(missing_ok=True)


@contextmanager
def write_rows(path: Path, columns: Iterable[str] = ()) -> Iterator[WriteRow]:
    """In the format that the extension names. A table begins with `columns`, even if it gets no rows."""
    kind = format_of(path)
    with whole_file(path) as write:
        if kind is Format.JSON_LINES:
            yield lambda row: write(jsontext.to_bytes(row) + b"\n")
        elif kind is Format.JSON:
            separators = chain([b"\n"], repeat(b",\n"))
            write(b"[")
            yield lambda row: write(next(separators) + jsontext.to_bytes(row))
            write(b"\n]\n")
        else:
            with _table(path, kind, columns, write) as write_row:
                yield write_row


@contextmanager
def _table(path: Path, kind: Format, columns: Iterable[str], write: Callable[[bytes], None]) -> Iterator[WriteRow]:
    with _blaming(path):
        spool = Spool(columns)

    def write_row(row: JsonObject) -> None:
        cells = cells_of(row)
        with _blaming(path):
            spool.add(excel_writing.fitted(path, cells) if kind is Format.EXCEL else cells)

    with closing(spool):
        yield write_row
        with _blaming(path):
            if kind is Format.EXCEL:
                excel_writing.write_workbook(path, spool, write)
            else:
                csv_writing.write_delimited(spool, "\t" if kind is Format.TSV else ",", write)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}") from None
