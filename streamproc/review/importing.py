"""Many verdicts at once: the rows of a spreadsheet, or lines of `{"id", "result"}`. Each stands or fails alone."""

from collections.abc import Iterable
from itertools import islice

from pydantic import BaseModel, ConfigDict

from streamproc.errors import ConfigError
from streamproc.files.rows import BadRow, Row
from streamproc.jsontext import as_text
from streamproc.review.entering import changed
from streamproc.review.queue import ItemDecidedError, ItemGoneError, OtherSchemaError, item_of
from streamproc.review.spreadsheet import ID, VERDICT, changes_in, is_outdated, is_untouched
from streamproc.review.store import Edit, ReviewStore
from streamproc.review.values import same
from streamproc.review.verdicts import give_verdict, newest_record
from streamproc.schema.types import is_filled

_AT_ONCE = 100
_MOST_PROBLEMS_NAMED = 100


class RefusedRow(BaseModel):
    line: int
    message: str


class Imported(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    accepted: int = 0
    corrected: int = 0
    skipped: int = 0
    """Rows that are untouched, or that repeat a verdict."""
    refused: int = 0
    problems: list[RefusedRow] = []
    """Of the first hundred that were refused."""


def import_verdicts(store: ReviewStore, rows: Iterable[Row | BadRow], reviewer: str) -> Imported:
    imported, remaining = Imported(), iter(rows)
    while some := [*islice(remaining, _AT_ONCE)]:
        with store.editing() as edit:
            for row in some:
                try:
                    differences = _import_row(edit, row, reviewer)
                except ConfigError as error:
                    imported.refused += 1
                    if len(imported.problems) < _MOST_PROBLEMS_NAMED:
                        imported.problems.append(RefusedRow.model_construct(line=row.line, message=str(error)))
                    continue
                imported.skipped += differences is None
                imported.accepted += differences == 0
                imported.corrected += bool(differences)
    return imported


def _import_row(edit: Edit, row: Row | BadRow, reviewer: str) -> int | None:
    """The number of corrected attributes, or None if the row is no new verdict."""
    if isinstance(row, BadRow):
        raise ConfigError(row.error.message)
    cells, policy = row.record, edit.store.policy
    is_line = isinstance(cells.get("result"), dict)
    if not is_filled(cells.get(ID)) or not (is_line or VERDICT in cells):
        raise ConfigError('expected a row of `review export`, with id and verdict, or {"id": ..., "result": {...}}')
    if not is_line and is_untouched(cells):
        return None
    item_id = as_text(cells[ID]).strip()[:100]
    if (record := newest_record(edit, item_id)) is None:
        raise ItemGoneError(item_id)
    item = item_of(edit.store, record)
    is_stale = (
        cells.get("fingerprint", item.fingerprint) != item.fingerprint if is_line else is_outdated(policy, item, cells)
    )
    if is_stale and not edit.decided([item_id]):
        raise OtherSchemaError(item_id)
    changes = cells["result"] if is_line else changes_in(policy, item, cells)
    final = changed(policy, item.result, changes, policy.locale_of(item.source))
    is_unchanged = all(same(value, item.result.get(key)) for key, value in final.items())
    if is_unchanged and not is_line and not is_filled(cells[VERDICT]):
        return None
    try:
        return len(give_verdict(edit, item_id, changes, reviewer))
    except ItemDecidedError:
        if is_unchanged:
            return None
        raise
