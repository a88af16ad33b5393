"""Items as the rows of a spreadsheet, and what a reviewer has changed in such a row."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from streamproc.errors import ConfigError
from streamproc.extraction.source import Source
from streamproc.files.columns import cell_of
from streamproc.files.formats import Format, output_format_of
from streamproc.files.writing import write_rows
from streamproc.jsontext import JsonObject, as_text, digest
from streamproc.notation.locale import Locale
from streamproc.review.policy import Policy
from streamproc.review.queue import Item
from streamproc.schema.model import Attribute
from streamproc.schema.types import AttributeType, is_filled

ID, VERDICT = "id", "verdict"
_CHECKSUM = "checksum"
_FIRST_COLUMNS = (ID, "key", "reasons", "source", "notes", VERDICT)
_OWN_COLUMNS = (*_FIRST_COLUMNS, _CHECKSUM)
_ACCEPTED = ("accept", "accepted", "ok", "yes", "y", "x", "true", "1")
_LONGEST_SOURCE = 30_000
_LONGEST_ANSWER = 1000
_SPLIT_FROM = 16_000  # a longer text may have been spread over several cells
_GUARDED_FORMULA = re.compile(r"'(?=\s*[=+\-@])")
_NUMBER = re.compile(r"[+-]?\d{1,40}(?:[.,]\d{1,40})?(E\+\d\d)?")


def export_items(policy: Policy, items: Iterable[Item], path: Path) -> int:
    """Returns their number. JSON holds each item whole."""
    kind, written = output_format_of(path), 0
    if kind is Format.PARQUET:
        raise ConfigError(f"{path}: reviewers cannot edit Parquet. Write .xlsx, .csv or .jsonl")
    is_table = kind not in (Format.JSON, Format.JSON_LINES)
    with write_rows(path, _FIRST_COLUMNS) as write:
        for item in items:
            write(_row(policy, item, as_text_only=kind is not Format.WORKBOOK) if is_table else item.to_json())
            written += 1
    return written


def is_untouched(row: JsonObject) -> bool:
    """Without its item, which may have gone or been corrected by someone else since the export."""
    return not is_filled(row.get(VERDICT)) and row.get(_CHECKSUM) == _checksum(row)


def is_outdated(policy: Policy, item: Item, row: JsonObject) -> bool:
    """Whether the row was exported with other values than the item has now, as in another unit."""
    if not is_filled(checksum := row.get(_CHECKSUM)):
        return False
    return all(checksum != _row(policy, item, as_text_only=as_text_only)[_CHECKSUM] for as_text_only in (True, False))


def changes_in(policy: Policy, item: Item, row: JsonObject) -> JsonObject:
    """By path. Raises ConfigError for a verdict that is none."""
    if is_filled(verdict := row.get(VERDICT)) and as_text(verdict).strip().casefold() not in _ACCEPTED:
        raise ConfigError(f"the verdict is {as_text(verdict)[:40]!r}. Write ok, or correct the wrong value in its cell")
    locale = policy.locale_of(item.source)
    return {
        path: _unguarded(row[column])
        for path, value in _cells(policy.attributes.values(), item.result)
        if (column := _column_of(path)) in row and not _shows(row[column], value, locale)
    }


def _row(policy: Policy, item: Item, *, as_text_only: bool) -> JsonObject:
    source = "\n".join(f"{field.path}: {field.text}" for field in Source(item.source).fields)
    notes = [f"{path} breaks {', '.join(faults)}" for path, faults in item.faults.items()]
    notes += [f"for {path} the model said {as_text(said)[:_LONGEST_ANSWER]}" for path, said in item.set_aside.items()]
    notes += [f"{path} is not in the source" for path, one in item.evidence.items() if one["kind"] == "unsupported"]
    notes += [f"{key} was corrected to {as_text(one.value)}" for key, one in item.corrections.items()]
    notes += [f"from the topic {item.topic}"] if item.topic else []
    first = item.id, item.key, item.reasons, source[:_LONGEST_SOURCE], notes, None
    # A changed number is read in the record's locale, so it is written in it too.
    locale = policy.locale_of(item.source) if as_text_only else Locale()
    applying = (attribute for key, attribute in policy.attributes.items() if key in item.result)
    cells = {_column_of(path): _written(value, locale) for path, value in _cells(applying, item.result)}
    return dict(zip(_FIRST_COLUMNS, first, strict=True)) | cells | {_CHECKSUM: _checksum(cells)}


def _checksum(row: JsonObject) -> str:
    texts = {name: _plain(cell) for name, cell in row.items() if name not in _OWN_COLUMNS}
    return "c" + digest(sorted(entry for entry in texts.items() if entry[1]))[:8]


def _plain(cell: Any) -> str:
    return " ".join(as_text(_unguarded(cell)).split())


def _unguarded(cell: Any) -> Any:
    return cell[1:] if isinstance(cell, str) and _GUARDED_FORMULA.match(cell) else cell


def _cells(attributes: Iterable[Attribute], values: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for attribute in attributes:
        value = values.get(attribute.key) if isinstance(values, dict) else None
        if attribute.type is AttributeType.OBJECT:
            yield from _cells(attribute.attributes, value, f"{prefix}{attribute.key}.")
        else:
            yield prefix + attribute.key, value


def _column_of(path: str) -> str:
    name = " ".join(path.split())
    return f"result.{name}" if name in _OWN_COLUMNS else name


def _written(value: Any, locale: Locale) -> Any:
    is_fraction = isinstance(value, float) and locale.decimal_marks[:1] == ","
    return as_text(value).replace(".", ",") if is_fraction else cell_of(value)


def _shows(cell: Any, value: Any, locale: Locale) -> bool:
    """Whether this is the value, perhaps as a spreadsheet program has rewritten it on saving."""
    text, written = _plain(cell), _plain(_written(value, locale))
    if text in (written, as_text(cell_of(value))) or (len(text) > _SPLIT_FROM and written.startswith(text)):
        return True
    if written.casefold() in ("true", "false"):
        return text.casefold() == written.casefold()
    # It drops the zeros of 007, and rounds 4006381333931 to 4.00638E+12.
    if (before := _NUMBER.fullmatch(written)) and (after := _NUMBER.fullmatch(text)):
        numbers = (float(one[0].replace(",", ".")) for one in (before, after))
        is_shorter = isinstance(value, str) and len(text) < len(written)
        return math.isclose(*numbers, rel_tol=1e-5) if after[1] else is_shorter and len({*numbers}) == 1
    return False
