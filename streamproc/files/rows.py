"""What a reader yields."""

from dataclasses import dataclass

from streamproc.errors import RecordError
from streamproc.jsontext import JsonObject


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
