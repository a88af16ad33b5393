"""What a reader yields."""

from dataclasses import dataclass
from pathlib import Path

from streamproc import jsontext, records
from streamproc.errors import RecordError, TooLargeError
from streamproc.jsontext import JsonObject

EXCERPT_CHARS = 1000
MAX_SKIPPED_CHARS = 64 << 20
"""A line or text up to this length fails only its own row. A longer one refuses the file."""
MAX_COLUMNS = 10_000
TOO_MANY_COLUMNS = f"there are more than {MAX_COLUMNS:,} columns, which is the limit. Remove those that are not needed"


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    record: JsonObject


@dataclass(frozen=True, slots=True)
class BadRow:
    """A row that cannot be read as a record. The other rows are still read."""

    line: int
    text: str
    error: RecordError


def far_too_large(path: Path, line: int, what: str) -> TooLargeError:
    """Refuses a whole file for a record of which even finding the end would take too long."""
    return TooLargeError(
        f"{path}, line {line}: a record is too large: it has {what}, and the limit is 1 MiB. Remove it"
    )


def row_within_limit(line: int, record: JsonObject) -> Row | BadRow:
    if len(jsontext.to_bytes(record)) > records.MAX_RECORD_BYTES:
        return BadRow(line, jsontext.to_text(record)[:EXCERPT_CHARS], records.too_large())
    return Row(line, record)
