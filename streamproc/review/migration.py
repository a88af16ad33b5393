"""Rewrites the review rows that were stored before database format 8, when their pipeline first opens its review.

Such rows hold the whole record, with the fields that the model never saw. Their default keys lack the topic, or cover
only what the model saw. Only the pipeline's settings tell which fields and keys those are.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row, delete, select, update

from streamproc import jsontext
from streamproc.errors import RecordError, ServiceError
from streamproc.extraction.steps.assemble import without_item_numbers
from streamproc.jsontext import JsonObject
from streamproc.review.model import SYNC, Correction, Place, Reason, Snapshot, TrackedRecord, Version
from streamproc.review.policy import Policy, content_key
from streamproc.review.store import CONTENT_FORMAT, MOST_AT_ONCE, Edit, ReviewStore, decoded, memory_of
from streamproc.review.values import same
from streamproc.storage.tables import review_records as records
from streamproc.storage.tables import review_verdicts as verdicts

log = logging.getLogger(__name__)

_UNKNOWN = "unknown"
"""Stands for the digest of a version that was not stored. It equals no real digest."""


def migrate_review(store: ReviewStore) -> None:
    """Does nothing if no old rows are left. A process that is killed meanwhile leaves the rest to the next one."""
    with store.database.reading() as connection:
        if not _old_record_ids(store, connection):
            return
        origins = select(records.c.origin).where(store.database.owns(records), records.c.origin != SYNC).distinct()
        topics = {Place(origin, {}).topic or "" for origin in connection.scalars(origins)}
    topics.update(store.policy.listed_topics)
    while _migrate_some(store, sorted(topics)):
        pass
    if store.policy.extraction.source_attributes:
        try:
            store.database.erase_deleted_data()
        except ServiceError as error:
            log.warning("Hidden fields may remain in the unused space of the database. Run VACUUM on it: %s", error)


def _old_record_ids(store: ReviewStore, connection: Connection) -> list[str]:
    for table, column in ((records, records.c.id), (verdicts, verdicts.c.record)):
        query = select(column).where(store.database.owns(table), table.c.format.is_(None)).limit(MOST_AT_ONCE)
        if ids := connection.scalars(query).all():
            return [*dict.fromkeys(ids)]
    return []


def _migrate_some(store: ReviewStore, topics: list[str]) -> bool:
    """Migrates some records in one transaction, and returns whether there were any."""
    with store.editing() as edit:
        ids = _old_record_ids(store, edit.connection)
        migrated: list[TrackedRecord] = []
        while ids:
            migrated += _take_out(edit, ids, topics)
            # A new id may be that of a row which is still to be migrated. That row must make room first.
            new_ids = records.c.id.in_({record.id for record in migrated})
            ids = [*edit.connection.scalars(select(records.c.id).where(new_ids, records.c.format.is_(None)))]
        edit.load(records.c.id.in_({record.id for record in migrated}))
        for record in migrated:
            if (first := edit.records.setdefault(record.id, record)) is not record:
                _merge(edit, first, record)
    return bool(migrated)


def _take_out(edit: Edit, ids: list[str], topics: list[str]) -> list[TrackedRecord]:
    """Rewrites the verdicts on these records, deletes the records' old rows, and returns what is to replace them."""
    connection, own_verdicts = edit.connection, edit.store.database.owns(verdicts)
    are_old = records.c.id.in_(ids), records.c.format.is_(None)
    rows = {row.id: row for row in connection.execute(select(records).where(*are_old))}
    connection.execute(delete(records).where(*are_old))
    history = defaultdict(list)
    old_verdicts = select(verdicts).where(verdicts.c.record.in_(ids), verdicts.c.format.is_(None))
    for verdict in connection.execute(old_verdicts.order_by(verdicts.c.number)).all():
        history[verdict.record].append(verdict)

    migrated = []
    for old_id in ids:
        old = _OldRecord(edit.store.policy, rows.get(old_id), history[old_id])
        record, *copies = old.migrated(topics)
        migrated += [record, *copies]
        for verdict, content in old.migrated_verdicts(record.topic):
            columns = {"record": record.id, "key_digest": old_id, "format": CONTENT_FORMAT}
            this = update(verdicts).where(own_verdicts, verdicts.c.number == verdict.number)
            connection.execute(this.values(columns | {"content": jsontext.to_bytes(content)}))
    return migrated


def _merge(edit: Edit, one: TrackedRecord, other: TrackedRecord) -> None:
    """A row that the model saw under two settings was two records. The newer item stays, with all corrections."""
    older, newer = sorted((one, other), key=lambda it: it.delivered_at.timestamp() if it.delivered_at else 0)
    corrections = sorted([*older.corrections.items(), *newer.corrections.items()], key=lambda entry: entry[1].at)
    newer.corrections, newer.confirmed = dict(corrections), older.confirmed | newer.confirmed
    newer.is_reviewed |= older.is_reviewed
    edit.counts.add(older.rank, -1)
    edit.records[newer.id] = newer
    edit.requeue(newer, is_decided=newer.rank is None)


class _OldRecord:
    """A record's row, which may be gone, and its verdicts from the oldest to the newest."""

    def __init__(self, policy: Policy, row: Row[Any] | None, history: list[Row[Any]]) -> None:
        self._policy, self._row, self._history = policy, row, history
        self._verdicts = [decoded(verdict.content) for verdict in history]
        self._content: JsonObject = decoded(row.content) if row else {"key": self._verdicts[-1]["key"]}
        self._version: JsonObject | None = self._content.get("version")
        self._snapshots = [self._snapshot(verdict["source"], {}) for verdict in self._verdicts]

    def migrated(self, topics: list[str]) -> list[TrackedRecord]:
        """The record under its new id, and then copies of its corrections under any other ids that it stood for."""
        policy, record = self._policy, self._record()
        source = (self._version or (self._verdicts[-1] if self._verdicts else {})).get("source", {})
        snapshots = [one.snapshot for one in record.corrections.values()]
        digests = {one.seen for one in (*snapshots, *self._snapshots)} | {(self._version or {}).get("seen")}

        if record.key in digests:  # Its key was what the model saw, and is now the whole record.
            ids = [policy.record_id(whole) for whole in (content_key(source), *(one.whole for one in snapshots))]
            first, *others = dict.fromkeys(ids)
            return [replace(record, id=first), *(_memory_only(record, other, None) for other in others)]

        last_topic = record.place.topic if record.place else None
        is_from_stream = last_topic or (not self._version and topics)
        if not is_from_stream or (policy.key_field(source) or "") == record.key:
            return [record]

        # Its key was the Kafka key alone. A correction that was made on an earlier version may have come from any
        # topic, so each other topic keeps it for the very same record.
        topic = last_topic or topics[0]
        record = replace(record, id=policy.record_id(record.key, topic), topic=topic)
        is_certain = self._version and all(one.seen == self._version["seen"] for one in snapshots)
        other_topics = [] if is_certain or not snapshots else [other for other in topics if other != topic]
        copies = (_memory_only(record, policy.record_id(record.key, other), other) for other in other_topics)
        return [record, *(replace(copy, deleted_as=_UNKNOWN) for copy in copies)]

    def migrated_verdicts(self, topic: str | None) -> Iterator[tuple[Row[Any], JsonObject]]:
        for number, (verdict, content) in enumerate(zip(self._history, self._verdicts, strict=True)):
            before = TrackedRecord("", "", corrections=self._corrections(content["before"], number))
            before.confirmed = content["before"]["confirmed"]
            new = {"source": self._snapshots[number].source, "topic": topic, "before": memory_of(before)}
            yield verdict, content | new

    def _record(self) -> TrackedRecord:
        policy, row, content = self._policy, self._row, self._content
        record = TrackedRecord(policy.record_id(content["key"]), content["key"], is_reviewed=bool(self._history))
        if row is None:
            return record
        record.corrections = self._corrections(content, len(self._history))
        record.confirmed, record.reasons = content["confirmed"], [*map(Reason, content["reasons"])]
        record.delivered_at, record.rank, record.unpublished = row.delivered_at, row.rank, row.unpublished
        record.claimed_by, record.claimed_until = row.claimed_by, row.claimed_until
        if row.origin:
            record.place = Place(row.origin, decoded(row.place))
            key = row.message_key if record.place.topic else policy.digest(record.place.details["slug"])
            record.message_key = key and policy.digest(record.place.topic or SYNC, key)
        if old := self._version:
            snapshot = self._snapshot(old["source"], old["meta"].get("evidence", {}), old["seen"])
            record.version = Version(old["id"], snapshot, old["values"], old["meta"], old["units"], None, old["draw"])
        elif any(verdict.delivered_at != verdict.made_at for verdict in self._history):
            # A verdict on a delivered version, of which nothing is left, means that the record has been deleted.
            record.deleted_as = _UNKNOWN
        return record

    def _corrections(self, memory: JsonObject, verdicts_before: int) -> dict[str, Correction]:
        """An old correction has only a digest of its record, so the record is taken from the verdict that made it."""
        corrections = {}
        for key, old in memory["corrections"].items():
            newest_first = [*reversed(range(verdicts_before))]
            matching = [n for n in newest_first if self._snapshots[n].seen == old["seen"]]
            matching += [n for n in newest_first if same(self._verdicts[n]["result"].get(key), old["value"])]
            snapshot = self._snapshots[matching[0]] if matching else Snapshot({}, [], _UNKNOWN, _UNKNOWN)
            snapshot = replace(snapshot, seen=old["seen"])
            corrections[key] = Correction(old["was"], old["value"], old["units"], snapshot, old["by"], old["at"])
        return corrections

    def _snapshot(self, source: JsonObject, evidence: JsonObject, seen: str | None = None) -> Snapshot:
        policy = self._policy
        paths = [*policy.extraction.source_attributes]
        seen_today = _UNKNOWN
        with suppress(RecordError):
            seen_today = policy.identify(source).seen
        if paths and seen_today != seen:
            # The model may have seen other fields than it would today: the columns of a grouped file's rows, or
            # those of earlier settings, which the evidence names.
            lists = [name for name, value in source.items() if isinstance(value, list)]
            paths += [f"{name}.{path}" for name in lists for path in policy.extraction.source_attributes]
            paths += [path.partition(".")[2] for path in paths if path.partition(".")[0] not in source and "." in path]
            paths += [without_item_numbers(one["field"]) for one in evidence.values() if "field" in one]
        paths = [*dict.fromkeys(paths)]
        return Snapshot(policy.stored_part(source, paths), paths, seen or seen_today, content_key(source))


def _memory_only(record: TrackedRecord, record_id: str, topic: str | None) -> TrackedRecord:
    return TrackedRecord(record_id, record.key, topic, corrections=record.corrections, confirmed=record.confirmed)
