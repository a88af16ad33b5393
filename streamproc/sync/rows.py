"""Reads the synced table."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, RowMapping, func, select

from streamproc import jsontext
from streamproc.config.extraction import OnInvalid
from streamproc.config.pipeline import Pipeline
from streamproc.extraction.result import Result, details_of
from streamproc.extraction.steps.settle import NO_EVIDENCE
from streamproc.files.formats import Format, format_of
from streamproc.files.shapes import shapes_of
from streamproc.files.writing import write_rows
from streamproc.jsontext import JsonObject
from streamproc.quality.counts import Counts
from streamproc.schema.model import META_KEY
from streamproc.storage.columns import iso
from streamproc.storage.database import Database
from streamproc.storage.tables import sync_rows as rows
from streamproc.sync.model import PageVersion, Status, SyncedRow
from streamproc.sync.searching import conditions_of

_COLUMNS = ("slug", "url", "status", "first_seen_at", "last_seen_at")
_ROWS_AT_ONCE = 500
_NO_RECIPE = ""
"""A row with this recipe is extracted again, even if its page is unchanged."""


@dataclass(frozen=True, slots=True)
class RowState:
    """What a run needs of a row, without its data."""

    url: str
    is_active: bool
    first_seen_at: datetime
    last_seen_at: datetime
    version: PageVersion
    has_error: bool


def read_row_states(database: Database, on_invalid: OnInvalid) -> dict[str, RowState]:
    wanted = rows.c[(*_COLUMNS, "recipe", "content_digest", "etag", "last_modified", "error", "meta")]
    own_rows = select(*wanted).where(*_matching(database)).execution_options(yield_per=_ROWS_AT_ONCE)
    with database.reading() as connection:
        return {
            row.slug: RowState(
                row.url,
                row.status == Status.ACTIVE,
                row.first_seen_at,
                row.last_seen_at,
                PageVersion(
                    row.recipe if _follows(on_invalid, row.meta) else _NO_RECIPE,
                    row.content_digest,
                    row.etag,
                    row.last_modified,
                ),
                row.error is not None,
            )
            for row in connection.execute(own_rows)
        }


def _follows(on_invalid: OnInvalid, meta: JsonObject) -> bool:
    """Whether a stored row's invalid values, if it has any, were treated as `on_invalid` now asks.

    `keep` and `set_aside` have the same fingerprint, so a row's recipe does not tell them apart.
    """
    set_aside = meta.get("set_aside", {})
    if on_invalid is not OnInvalid.SET_ASIDE:
        return not set_aside
    return all(path in set_aside or rules == [NO_EVIDENCE] for path, rules in meta.get("faults", {}).items())


def search(
    database: Database, status: Status | None, words: str, limit: int, offset: int
) -> tuple[list[SyncedRow], int]:
    """The newest first, and how many there are in all."""
    matching = _matching(database, status, words)
    page = select(rows).where(*matching).order_by(rows.c.first_seen_at.desc(), rows.c.slug).limit(limit).offset(offset)
    with database.reading() as connection:
        found = [SyncedRow.model_validate(dict(row)) for row in connection.execute(page).mappings()]
        return found, connection.scalar(select(func.count()).select_from(rows).where(*matching)) or 0


def search_text(slug: str, data: JsonObject) -> str:
    return "\n".join([slug, *(jsontext.as_text(value) for value in data.values() if value is not None)]).casefold()


def columns_of(slug: str, result: Result) -> JsonObject:
    stored = {"data": result.values, "meta": result.meta, "marks": details_of(result).marks}
    return stored | {"search_text": search_text(slug, result.values)}


def count_active(connection: Connection, database: Database) -> Counts:
    counts = Counts()
    active = select(rows.c.marks).where(*_matching(database, Status.ACTIVE)).execution_options(yield_per=_ROWS_AT_ONCE)
    for marks in connection.scalars(active):
        counts.count(map(tuple, marks))
    return counts


def as_json(row: RowMapping) -> JsonObject:
    """As it is exported and published."""
    plain = {name: row[name] for name in (*_COLUMNS, "data")}
    return plain | {name: iso(row[name]) for name in ("first_seen_at", "last_seen_at")}


def export(database: Database, pipeline: Pipeline, status: Status | None, path: Path, words: str = "") -> int:
    """Returns the number of rows. A spreadsheet gets a column for each attribute."""
    is_table, written = format_of(path) not in (Format.JSON, Format.JSON_LINES), 0
    shapes = shapes_of(pipeline.target_format.attributes if pipeline.target_schema else ())
    with write_rows(path, dict.fromkeys(_COLUMNS) | {f"data.{key}": shape for key, shape in shapes.items()}) as write:
        for stored in _all(database, status, words):
            row = as_json(stored)
            if is_table:
                row |= {f"data.{key}": value for key, value in row.pop("data").items()}
            write(row | {META_KEY: stored["meta"]} if pipeline.extraction.include_meta else row)
            written += 1
    return written


def _all(database: Database, status: Status | None, words: str) -> Iterator[RowMapping]:
    wanted = select(rows).where(*_matching(database, status, words)).order_by(rows.c.first_seen_at, rows.c.slug)
    with database.reading() as connection:
        yield from connection.execute(wanted.execution_options(yield_per=_ROWS_AT_ONCE)).mappings()


def _matching(database: Database, status: Status | None = None, words: str = "") -> list[ColumnElement[bool]]:
    return [database.owns(rows), *([rows.c.status == status.value] if status else []), *conditions_of(words)]


_ALWAYS_PLAUSIBLE = 2


def missing_rows(known: Mapping[str, RowState], listed: Container[str]) -> list[RowState]:
    return [row for slug, row in known.items() if row.is_active and slug not in listed]


def are_too_many(missing: list[RowState], known: Mapping[str, RowState]) -> bool:
    """More than half. Newer rows do not count, or a site that renamed all its pages would pass on a later run."""
    if len(missing) <= _ALWAYS_PLAUSIBLE:
        return False
    went_at = min(row.last_seen_at for row in missing)
    return 2 * len(missing) > sum(row.is_active and row.first_seen_at <= went_at for row in known.values())
