"""Reads a file of records, a row at a time."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from streamproc import records
from streamproc.errors import ConfigError, RecordError
from streamproc.files.rows import BadRow, Row

_KEPT_OF_A_HUGE_LINE = 1000


def read_rows(path: Path) -> Iterator[Row | BadRow]:
    """Raises ConfigError if the file as a whole cannot be read."""
    try:
        with (
            path.open("rb") as raw,
            # Bytes that are not UTF-8 get through here, so that only their row fails.
            io.TextIOWrapper(raw, json.detect_encoding(raw.peek(4)), errors="surrogateescape") as file,
        ):
            yield from _json_lines(file)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Check the path") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: this is not UTF-8 text. Save it as UTF-8") from None


def _json_lines(file: TextIO) -> Iterator[Row | BadRow]:
    for number, line in enumerate(_bounded_lines(file), 1):
        try:
            text = records.decode_text(line.encode(errors="surrogateescape"))
            if text.strip():
                yield Row(number, records.parse_record(text))
        except RecordError as error:
            yield BadRow(number, line[:_KEPT_OF_A_HUGE_LINE] if error.cause == "too_large" else line, error)


def _bounded_lines(file: TextIO) -> Iterator[str]:
    """Of a line that is too long, only enough is kept to show that it is."""
    longest = records.MAX_RECORD_BYTES + 1
    while line := file.readline(longest):
        rest = line
        while len(rest) == longest and not rest.endswith("\n"):
            rest = file.readline(longest)
        yield line.removesuffix("\n")
