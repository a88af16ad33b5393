"""Gives and undoes verdicts. A verdict, its corrections and the order to publish them share one transaction."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from sqlalchemy import Row, func, insert, select, update

from streamproc import jsontext
from streamproc.errors import ConflictError, NotFoundError
from streamproc.extraction.result import Result
from streamproc.extraction.stored_units import units_of
from streamproc.jsontext import JsonObject
from streamproc.review.entering import changed
from streamproc.review.model import Correction, TrackedRecord, Version, made_on
from streamproc.review.queue import ItemDecidedError, ItemGoneError
from streamproc.review.schema_change import in_present_schema
from streamproc.review.store import CONTENT_FORMAT, Edit, ReviewStore, corrections_in, decoded, memory_of
from streamproc.review.values import same
from streamproc.schema.types import is_filled
from streamproc.storage.columns import iso, now
from streamproc.storage.tables import review_records as records
from streamproc.storage.tables import review_verdicts as verdicts


def give_verdict(edit: Edit, item: str, changes: JsonObject, reviewer: str) -> JsonObject:
    """Without changes, it accepts. Returns the values that differ from those delivered.

    Raises ItemGoneError, ItemDecidedError, or ConfigError for a value that breaks a rule, and then changes nothing.
    """
    if (record := newest_record(edit, item)) is None or record.version is None:
        raise ItemGoneError(item)
    if edit.decided([item]):
        raise ItemDecidedError(item)
    return _decide(edit, record, record.version, changes, reviewer)


def repeated_verdict(edit: Edit, item: str, changes: JsonObject, reviewer: str) -> JsonObject | None:
    """What `give_verdict` returned, if this reviewer has given this very verdict. Its answer may have been lost."""
    verdict, policy = _newest_verdict(edit, verdicts.c.item == item), edit.store.policy
    if verdict is None or verdict.reviewer != reviewer:
        return None
    content = decoded(verdict.content)
    final = changed(policy, content["delivered"], changes, policy.locale_of(content["source"]))
    return None if _differences(content["result"], final) else _differences(content["delivered"], final)


def newest_record(edit: Edit, item: str) -> TrackedRecord | None:
    """The record whose newest version this is."""
    return next(iter(edit.load(records.c.item == item)), None)


def correct_result(store: ReviewStore, source: JsonObject, result: Result, changes: JsonObject, reviewer: str) -> None:
    """For a result of the model that need not be in the queue. It replaces an earlier verdict on the same."""
    identity = store.policy.identify(source)
    version = store.policy.version(identity, source, result)
    with store.editing() as edit:
        edit.load(records.c.id == identity.record)
        record = edit.record(identity)
        record.come_back_as(version.snapshot)
        final = _final(store, record, version, changes)
        if earlier := _newest_verdict(edit, verdicts.c.item == version.id):
            if earlier.number == _newest_number_of(edit, record.id):
                _undo(edit, record, earlier, reviewer)
            else:
                _mark_undone(edit, earlier, reviewer)
        _decide(edit, record, version, final, reviewer)


def undo_verdict(store: ReviewStore, item: str, reviewer: str, *, only_own: bool = False) -> None:
    """The record gets back the corrections that it had before, and the item is open again if it is still the newest."""
    with store.editing() as edit:
        if (verdict := _newest_verdict(edit, verdicts.c.item == item)) is None:
            raise NotFoundError(f"item {item} has no verdict to undo")
        if only_own and verdict.reviewer != reviewer:
            raise ConflictError(f"this verdict is {verdict.reviewer}'s. Only they or an admin can undo it")
        if verdict.number != _newest_number_of(edit, verdict.record):
            raise ConflictError(f"the record of item {item} has a later verdict. Undo that first")
        (record,) = edit.load(records.c.id == verdict.record)  # A reviewed record is always kept.
        _undo(edit, record, verdict, reviewer)


def _final(store: ReviewStore, record: TrackedRecord, version: Version, changes: JsonObject) -> JsonObject:
    delivered = store.corrected(record, version).result.values
    return changed(store.policy, delivered, changes, store.policy.locale_of(version.snapshot.source))


def _differences(before: JsonObject, after: JsonObject) -> JsonObject:
    return {key: after.get(key) for key in before | after if not same(before.get(key), after.get(key))}


def _decide(edit: Edit, record: TrackedRecord, version: Version, changes: JsonObject, reviewer: str) -> JsonObject:
    store, policy, made_at = edit.store, edit.store.policy, now()
    final, (result, held, _) = _final(store, record, version, changes), store.corrected(record, version)
    delivered = {key: value for key, value in result.values.items() if key in policy.attributes}
    # An attribute that the schema has gained since was never delivered, and so was not wrong.
    judged = [key for key in delivered | final if key in version.values or policy.attributes[key].when]
    outcome = {key: same(delivered.get(key), final.get(key)) for key in judged}
    differences = _differences(delivered, final)

    is_newest = record.version is not None and record.version.id == version.id
    delivered_at = record.delivered_at if is_newest and record.delivered_at else made_at
    content: JsonObject = {"key": record.key, "topic": record.topic, "source": version.snapshot.source}
    content |= {"delivered": delivered, "result": final}
    content |= {"units": units_of(policy.attributes[key] for key in delivered | final), "before": memory_of(record)}
    last = edit.connection.scalar(select(func.max(verdicts.c.number)).where(store.database.owns(verdicts)))
    edit.connection.execute(
        insert(verdicts),
        {
            "pipeline": store.database.pipeline,
            "number": (last or 0) + 1,
            "item": version.id,
            "record": record.id,
            "key_digest": policy.digest(record.key),
            "reviewer": reviewer,
            "made_at": made_at,
            "is_audit": is_newest and version.draw is not None,
            "is_correction": bool(differences),
            "delivered_at": delivered_at,
            "week": week_of(delivered_at),
            "fingerprint": version.as_result().fingerprint,
            "model": result.model,
            "outcome": jsontext.to_text(outcome),
            "format": CONTENT_FORMAT,
            "content": jsontext.to_bytes(content),
        },
    )

    answers = policy.answers_in(in_present_schema(policy, version))
    with _publishing_changes(edit, record):
        record.is_reviewed = True
        # Those that have lapsed go, but only on the word of someone who saw the newest version.
        corrections = {k: one for k, one in record.corrections.items() if not is_newest or k not in policy.attributes}
        for key, value in final.items():
            if key in differences or key in held:
                earlier = None if key in differences else record.corrections[key]
                by, at = (earlier.by, earlier.at) if earlier else (reviewer, iso(made_at) or "")
                units = units_of([policy.attributes[key]])
                corrections[key] = Correction(answers.get(key), value, units, version.snapshot, by, at)
        record.corrections = corrections
        reviewed = store.corrected(record, version).result
        doubted = {key for _, key in policy.doubts(reviewed)}
        said = policy.answers_in(reviewed)
        record.confirmed = {key: value for key, value in said.items() if key in doubted and is_filled(value)}
    return differences


def _undo(edit: Edit, record: TrackedRecord, verdict: Row[Any], reviewer: str) -> None:
    _mark_undone(edit, verdict, reviewer)
    before = decoded(verdict.content)["before"]
    with _publishing_changes(edit, record):
        if before["generation"] == record.generation:
            record.corrections, record.confirmed = corrections_in(before), before["confirmed"]
        elif record.version:  # The key has been deleted and used again since, which ended these corrections.
            record.corrections = made_on(record.version.snapshot, corrections_in(before))


def _mark_undone(edit: Edit, verdict: Row[Any], reviewer: str) -> None:
    this = update(verdicts).where(edit.store.database.owns(verdicts), verdicts.c.number == verdict.number)
    edit.connection.execute(this.values(undone_by=reviewer, undone_at=now()))


@contextmanager
def _publishing_changes(edit: Edit, record: TrackedRecord) -> Iterator[None]:
    """What the block does to the corrections reaches the newest version's item, and its output."""
    if (version := record.version) is None:
        yield
        return
    before = edit.store.corrected(record, version).result.values
    yield
    if record.place and not same(before, edit.store.corrected(record, version).result.values):
        record.unpublished = secrets.token_hex(8)
    edit.requeue(record, is_decided=bool(edit.decided([version.id])))


def _newest_verdict(edit: Edit, which: Any) -> Row[Any] | None:
    rows = edit.connection.execute(select(verdicts).where(which, verdicts.c.undone_at.is_(None)))
    own = (row for row in rows if row.pipeline == edit.store.database.pipeline)
    return max(own, key=lambda row: row.number, default=None)


def _newest_number_of(edit: Edit, record: str) -> int | None:
    newest = _newest_verdict(edit, verdicts.c.record == record)
    return newest.number if newest else None


def week_of(moment: datetime) -> str:
    """As ISO 8601 names it, in UTC: 2026-W52."""
    return f"{moment:%G-W%V}"
