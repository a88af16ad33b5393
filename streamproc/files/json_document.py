"""Streams the records of a JSON document: an array, one object, or an object that wraps an array."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import ijson

from streamproc import jsontext, records
from streamproc.errors import ConfigError, RecordError
from streamproc.files.notices import notice
from streamproc.files.rows import MAX_SKIPPED_CHARS, BadRow, Row, far_too_large, row_within_limit

_CHUNK = 1 << 16
_MAX_EVENTS_OF_A_RECORD = 1_100_000
"""A record of 1 MiB has fewer, since every event takes at least one byte."""
_DEPTH_CHANGE = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_AS_ONE_RECORD = "To read the whole object as one record, put it in [ ]"
_NOT_AN_OBJECT = "the record is JSON, but not an object"


class _Event(NamedTuple):
    line: int
    kind: str
    value: Any


def read_document(path: Path, file: TextIO) -> Iterator[Row | BadRow]:
    wrapped_at = _wrapped_array(path, _events(path, file))
    events = _events(path, file)
    if wrapped_at is not None:
        for _ in range(wrapped_at):
            next(events)
    for event in events:
        if event.kind != "start_array":
            yield _lone_row(path, _row(path, event, events))
            continue
        while (first := next(events)).kind != "end_array":
            yield _row(path, first, events)
        if wrapped_at is not None:
            return


def _lone_row(path: Path, row: Row | BadRow) -> Row | BadRow:
    """pandas writes a table as one object of columns, and others as one object of records by their ids."""
    values = list(row.record.values()) if isinstance(row, Row) else []
    if len(values) > 1 and all(isinstance(value, dict | list) for value in values):
        notice(path, "an object of objects or lists is read as one record. If it is a table, save it as [{...}, {...}]")
    return row


def _events(path: Path, file: TextIO) -> Iterator[_Event]:
    """The parser is fed by the line, since it does not count lines itself."""
    file.seek(0)
    found = ijson.sendable_list()
    # The C backend breaks on a very long number, and turns half a surrogate pair into `?`.
    parser = ijson.get_backend("python").basic_parse_coro(found, multiple_values=True)
    line, ended = 0, True
    chars_since_event = 0
    try:
        # The parser copies an unfinished text for every chunk, so the chunks grow with the text.
        while chunk := file.readline(max(_CHUNK, min(chars_since_event, records.MAX_RECORD_BYTES))):
            line, ended = line + ended, chunk.endswith("\n")
            parser.send(chunk.encode())
            chars_since_event = 0 if found else chars_since_event + len(chunk)
            if chars_since_event > MAX_SKIPPED_CHARS:
                raise far_too_large(path, line, f"a text of more than {MAX_SKIPPED_CHARS >> 20} MiB")
            yield from (_Event(line, *event) for event in found)
            found.clear()
        parser.close()
        yield from (_Event(line, *event) for event in found)
    except UnicodeError:
        raise ConfigError(f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8") from None
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        reason = re.sub(r" at \d+$", "", str(error))[:60]
        raise ConfigError(f"{path}, line {line}: this is not valid JSON ({reason}). Mend it there") from None
    finally:
        with suppress(ijson.JSONError):  # a parser that is left halfway complains of the missing end
            parser.close()


def _check_event_count(path: Path, line: int, events: int) -> None:
    if events > _MAX_EVENTS_OF_A_RECORD:
        raise far_too_large(path, line, f"more than {_MAX_EVENTS_OF_A_RECORD:,} keys, values and brackets")


def _wrapped_array(path: Path, events: Iterator[_Event]) -> int | None:
    """If the document is one object around an array of objects: how many events come before that array."""
    if next(events).kind != "start_map":
        return None
    arrays: list[tuple[int, str]] = []
    depth, values, key = 1, 0, ""
    in_array_at, just_opened, only_empty = 0, False, None
    last_record_ended_at = 0
    for position, event in enumerate(events, 1):
        _check_event_count(path, event.line, position - last_record_ended_at)
        if depth == 0:
            return None  # objects in a row, as jq prints them: each is a record
        if just_opened and event.kind == "start_map" and len(arrays) < 2:
            arrays.append((position - 1, key))
        if just_opened and event.kind == "end_array":
            only_empty = position - 1
        just_opened = not in_array_at and event.kind == "start_array"
        if not in_array_at:
            key = event.value if event.kind == "map_key" else key
            values += event.kind not in ("map_key", "start_map", "end_map")
            in_array_at = depth if just_opened else 0
        depth += _DEPTH_CHANGE.get(event.kind, 0)
        if in_array_at and depth == in_array_at + 1 and event.kind == "end_map":
            last_record_ended_at = position
        in_array_at = 0 if depth == in_array_at else in_array_at
    if not arrays:
        return only_empty if values == 1 else None
    if len(arrays) > 1:
        both = " or ".join(repr(name) for _, name in arrays)
        raise ConfigError(f"{path}: the records could be under {both}. Keep only one of the arrays. {_AS_ONE_RECORD}")
    if values > 1:
        notice(path, f"the records are taken from {arrays[0][1]!r}, and the rest is left out. {_AS_ONE_RECORD}")
    return arrays[0][0]


def _row(path: Path, first: _Event, events: Iterator[_Event]) -> Row | BadRow:
    """Takes the events of one value. Past a limit, it stops building and only looks for the value's end."""
    builder, event = ijson.ObjectBuilder(), first
    depth, least_size, error = 0, 0, None
    for events_read in count(1):
        _check_event_count(path, first.line, events_read)
        depth += _DEPTH_CHANGE.get(event.kind, 0)
        least_size += len(event.value) + 1 if isinstance(event.value, str) else 1
        if depth > records.MAX_NESTING:
            error = error or records.too_deep()
        elif least_size > records.MAX_RECORD_BYTES:
            error = error or records.too_large()
        elif not error:
            builder.event(event.kind, _float(event.value) if isinstance(event.value, Decimal) else event.value)
        if depth == 0:
            break
        event = next(events)
    if error:
        return BadRow(first.line, "", error)
    if not isinstance(builder.value, dict):
        return BadRow(first.line, jsontext.to_text(builder.value), RecordError("not_an_object", _NOT_AN_OBJECT))
    return row_within_limit(first.line, builder.value)


def _float(number: Decimal) -> float | None:
    return float(number) if math.isfinite(number) else None
