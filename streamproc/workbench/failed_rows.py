"""A run's failed rows and doubtful values, from the files that `streamproc run` leaves."""

import json
from collections.abc import Iterator
from pathlib import Path

from streamproc.files.writing import write_rows
from streamproc.jsontext import JsonObject


def with_causes(file: Path) -> Iterator[JsonObject]:
    """For a table. The underscores keep these columns apart from the record's own."""
    for failed in _read(file):
        cause = {f"_{key}": failed[key] for key in ("line", "error", "message")}
        yield cause | failed.get("record", {"_text": failed.get("text")}) | cause


def write_records(file: Path, path: Path) -> None:
    """As they were uploaded, so that they can be again. A line that could not be read is no record."""
    with write_rows(path) as write:
        for failed in _read(file):
            if "record" in failed:
                write(failed["record"])


def write_faults(file: Path, path: Path) -> None:
    """Writes a row for each invalid or unsupported value, followed by the fields of its record."""
    with write_rows(path) as write:
        for row in _read(file):
            for fault in row["faults"]:
                about = {"_line": row["line"]} | {f"_{key}": value for key, value in fault.items()}
                write(about | row["record"] | about)


def _read(file: Path) -> Iterator[JsonObject]:
    with file.open("rb") as lines:
        yield from map(json.loads, lines)
