"""Loads and saves tracked records, and keeps the queue's counts and its bound."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, Row, delete, insert, select, update

from streamproc import jsontext
from streamproc.jsontext import JsonObject
from streamproc.review.corrections import Corrected, apply_corrections
from streamproc.review.model import Correction, Place, Reason, Snapshot, TrackedRecord, Version
from streamproc.review.policy import DRAW_BITS, Identity, Policy
from streamproc.review.schema_change import in_present_schema
from streamproc.review.values import same
from streamproc.storage.columns import now
from streamproc.storage.database import Database
from streamproc.storage.tables import review_counts as counts
from streamproc.storage.tables import review_records as records
from streamproc.storage.tables import review_verdicts as verdicts

CONTENT_FORMAT = 2
"""The format of the JSON in the rows of records and verdicts. Rows of the first format have no number."""
MOST_AT_ONCE = 500
"""Records in one transaction, so that no other writer waits for long."""
FIRST_DOUBTFUL_RANK = 1 << 61
_LAST_WEEK = 1 << 19
_MOST_TRIMMED_AT_ONCE = 2 * MOST_AT_ONCE


@dataclass
class QueueCounts:
    audit: int = 0
    doubtful: int = 0
    """Both are of open items. One that is in the audit sample counts only there."""
    not_kept: int = 0
    """Since the beginning, because the queue was full."""

    @property
    def open(self) -> int:
        return self.audit + self.doubtful

    def add(self, rank: int | None, step: int) -> None:
        if rank is not None:
            self.audit += step * (rank < FIRST_DOUBTFUL_RANK)
            self.doubtful += step * (rank >= FIRST_DOUBTFUL_RANK)


@dataclass(frozen=True)
class ReviewStore:
    """A pipeline's review. Its calls block, so async code makes them in a thread."""

    database: Database
    policy: Policy

    @contextmanager
    def editing(self) -> Iterator["Edit"]:
        with self.database.writing() as connection:
            yield (edit := Edit(self, connection))
            edit.save()

    def stream(self, query: Executable) -> Iterator[Row[Any]]:
        """A few rows at a time. The cursor is closed also if the caller stops early."""
        with (
            self.database.reading() as connection,
            connection.execute(query.execution_options(yield_per=MOST_AT_ONCE)) as rows,
        ):
            yield from rows

    def counts(self, connection: Connection) -> QueueCounts:
        query = select(*counts.c["audit", "doubtful", "not_kept"]).where(self.database.owns(counts))
        return QueueCounts(*(connection.execute(query).first() or ()))

    def record_of(self, row: Row[Any]) -> TrackedRecord:
        content = decoded(row.content)
        version = content["version"]
        return TrackedRecord(
            id=row.id,
            key=content["key"],
            topic=content["topic"],
            version=version and Version(**version | {"snapshot": Snapshot(**version["snapshot"])}),
            delivered_at=row.delivered_at,
            place=Place(row.origin, decoded(row.place)) if row.origin else None,
            message_key=row.message_key,
            corrections=corrections_in(content),
            confirmed=content["confirmed"],
            is_reviewed=content["is_reviewed"],
            deleted_as=content["deleted_as"],
            generation=content["generation"],
            reasons=[*map(Reason, content["reasons"])],
            rank=row.rank,
            unpublished=row.unpublished,
            claimed_by=row.claimed_by,
            claimed_until=row.claimed_until,
        )

    def corrected(self, record: TrackedRecord, version: Version, marks: list[Any] | None = None) -> Corrected:
        """The version's result in today's schema, with the corrections that hold for it."""
        result = in_present_schema(self.policy, version, marks)
        return apply_corrections(self.policy, record.corrections_for(version.snapshot), version.snapshot, result)


class Edit:
    """The records of one write transaction. Change them in place; `save` writes those that differ."""

    def __init__(self, store: ReviewStore, connection: Connection) -> None:
        self.store, self.connection = store, connection
        self.records: dict[str, TrackedRecord] = {}
        self._stored: dict[str, JsonObject] = {}
        self._counts_before: QueueCounts | None = None

    @cached_property
    def counts(self) -> QueueCounts:
        self._counts_before = self.store.counts(self.connection)
        return replace(self._counts_before)

    def load(self, which: ColumnElement[bool]) -> list[TrackedRecord]:
        rows = self.connection.execute(select(records).where(which)).all()
        rows = [row for row in rows if row.pipeline == self.store.database.pipeline]
        for row in rows:
            if row.id not in self.records:
                self.records[row.id], self._stored[row.id] = self.store.record_of(row), row._asdict()
        return [self.records[row.id] for row in rows]

    def record(self, identity: Identity) -> TrackedRecord:
        """A new one, unless it has been loaded."""
        return self.records.setdefault(identity.record, TrackedRecord(identity.record, identity.key, identity.topic))

    def decided(self, items: Collection[str]) -> set[str]:
        """Those that have a verdict."""
        query = select(verdicts.c.item).where(verdicts.c.item.in_(items), verdicts.c.undone_at.is_(None))
        return set(self.connection.scalars(query)) if items else set()

    def requeue(self, record: TrackedRecord, *, is_decided: bool) -> None:
        """Opens or closes its item, after its version or its corrections have changed."""
        record.reasons = self._reasons(record)
        rank = None if is_decided or not record.reasons else _rank(record)
        if rank is not None and rank >= FIRST_DOUBTFUL_RANK and record.rank is None and self._excess >= 0:
            self._drop(record)
        else:
            self._set_rank(record, rank)

    def save(self) -> None:
        self._write()
        if self._counts_before is None:
            return
        if self._excess > 0:  # doubtful items make room first, and then a random part of the oldest week's audit
            is_open = self.store.database.owns(records) & records.c.rank.is_not(None)
            is_open &= records.c.format.is_not(None)  # A migration that is under way has yet to reach the others.
            last = select(records.c.id).where(is_open).order_by(records.c.rank.desc())
            ids = self.connection.scalars(last.limit(min(self._excess, _MOST_TRIMMED_AT_ONCE))).all()
            for record in self.load(records.c.id.in_(ids)):
                self._drop(record)
            self._write()
        if self.counts != self._counts_before:
            stored = update(counts).where(self.store.database.owns(counts)).values(vars(self.counts))
            if not self.connection.execute(stored).rowcount:
                self.connection.execute(insert(counts), vars(self.counts) | {"pipeline": self.store.database.pipeline})

    @property
    def _excess(self) -> int:
        return self.counts.open - self.store.policy.options.max_items

    def _drop(self, record: TrackedRecord) -> None:
        self._set_rank(record, None)
        record.reasons = []
        self.counts.not_kept += 1

    def _set_rank(self, record: TrackedRecord, rank: int | None) -> None:
        if rank != record.rank:
            self.counts.add(record.rank, -1)
            self.counts.add(rank, +1)
        record.rank = rank
        if rank is None:
            record.claimed_by = record.claimed_until = None

    def _reasons(self, record: TrackedRecord) -> list[Reason]:
        if record.version is None:
            return []
        result, _, lapsed = self.store.corrected(record, record.version)
        answers = self.store.policy.answers_in(result)
        found = {
            reason
            for reason, key in self.store.policy.doubts(result)
            if key not in record.confirmed or not same(record.confirmed[key], answers.get(key))
        }
        holds = {Reason.AUDIT: record.version.draw is not None, Reason.CHANGED: lapsed}
        return [reason for reason in Reason if reason in found or holds.get(reason)]

    def _write(self) -> None:
        rows = {one.id: self._row(one) if one.is_needed else None for one in self.records.values()}
        changed = {record_id: row for record_id, row in rows.items() if row != self._stored.get(record_id)}
        if replaced := changed.keys() & self._stored.keys():
            self.connection.execute(delete(records).where(records.c.id.in_(replaced)))
        if new := [row for row in changed.values() if row]:
            self.connection.execute(insert(records), new)
        self._stored = {record_id: row for record_id, row in rows.items() if row}

    def _row(self, record: TrackedRecord) -> JsonObject:
        version, place = record.version, record.place
        content = {
            "key": record.key,
            "topic": record.topic,
            "version": version and _as_stored(version),
            "reasons": record.reasons,
            "is_reviewed": record.is_reviewed,
            "deleted_as": record.deleted_as,
        }
        return {
            "id": record.id,
            "pipeline": self.store.database.pipeline,
            "content": jsontext.to_bytes(content | memory_of(record)),
            "format": CONTENT_FORMAT,
            "item": version and version.id,
            "delivered_at": record.delivered_at,
            "rank": record.rank,
            "origin": place and place.origin,
            "message_key": record.message_key,
            "place": place and jsontext.to_bytes(place.details),
            "unpublished": record.unpublished,
            "claimed_by": record.claimed_by,
            "claimed_until": record.claimed_until,
        }


def memory_of(record: TrackedRecord) -> JsonObject:
    """What verdicts have left on the record, and what undoing the next verdict will restore."""
    corrections = {key: _as_stored(one) for key, one in record.corrections.items()}
    return {"corrections": corrections, "confirmed": record.confirmed, "generation": record.generation}


def corrections_in(memory: JsonObject) -> dict[str, Correction]:
    stored = memory["corrections"].items()
    return {key: Correction(**one | {"snapshot": Snapshot(**one["snapshot"])}) for key, one in stored}


def _as_stored(one: Version | Correction) -> JsonObject:
    return vars(one) | {"snapshot": vars(one.snapshot)}


def decoded(stored: bytes) -> JsonObject:
    content: JsonObject = jsontext.DECODER.decode(stored.decode())
    return content


def _rank(record: TrackedRecord) -> int:
    """The audit comes first, the newest week first, and in random order: any part that gets reviewed is a fair sample.

    Doubtful items follow in the order of their arrival. A newer version keeps the older one's place.
    """
    assert record.version is not None
    delivered_at: datetime = record.delivered_at or now()
    if record.version.draw is not None:
        week = (delivered_at.toordinal() - 1) // 7
        return (_LAST_WEEK - week) << DRAW_BITS | record.version.draw
    if record.rank is not None and record.rank >= FIRST_DOUBTFUL_RANK:
        return record.rank
    return FIRST_DOUBTFUL_RANK + round(delivered_at.timestamp() * 1e6)
