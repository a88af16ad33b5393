"""What a reader yields."""

from dataclasses import dataclass

from streamproc import jsontext, records
from streamproc.errors import RecordError
from streamproc.jsontext import JsonObject

KEPT_OF_A_HUGE_ROW = 1000


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    record: JsonObject


@dataclass(frozen=True, slots=True)
class BadRow:
    """A row that is no record. It fails alone."""

    line: int
    text: str
    error: RecordError


def row_within_limit(line: int, record: JsonObject) -> Row | BadRow:
    if len(jsontext.to_bytes(record)) > records.MAX_RECORD_BYTES:
        return BadRow(line, jsontext.to_text(record)[:KEPT_OF_A_HUGE_ROW], records.too_large())
    return Row(line, record)
