"""Results on their way out: each gets its record's corrections, and the queue learns of the new version."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import ColumnElement, select

from streamproc import jsontext
from streamproc.extraction.result import Result
from streamproc.jsontext import JsonObject
from streamproc.review.corrections import Corrected, apply_corrections
from streamproc.review.model import Place, TrackedRecord, Version
from streamproc.review.policy import Identity, Policy
from streamproc.review.store import Edit, ReviewStore
from streamproc.storage.columns import now
from streamproc.storage.tables import review_records as records


@dataclass(frozen=True, slots=True)
class Arrival:
    """A new result of a record."""

    identity: Identity
    source: JsonObject
    result: Result
    is_wanted: bool
    """Whether the queue would take it even if nothing were known of the record."""
    message_key: str | None = None
    place: Callable[[], Place] | None = None
    """Made only for the few that are kept."""

    @classmethod
    def of(
        cls,
        policy: Policy,
        source: JsonObject,
        result: Result,
        default_key: str | None = None,
        message_key: str | None = None,
        place: Callable[[], Place] | None = None,
        topic: str | None = None,
    ) -> "Arrival":
        identity = policy.identify(source, default_key, topic)
        is_wanted = any(policy.doubts(result)) or policy.draw(identity, result.fingerprint) is not None
        return cls(identity, source, result, is_wanted, message_key, place)


@dataclass(frozen=True, slots=True)
class Deletion:
    message_key: str


@dataclass(frozen=True, slots=True)
class Republication:
    """A change that reviewers made, about to be published. It yields no result if the record has moved on."""

    record: str
    change: str


Event = Arrival | Deletion | Republication


def records_by_id(store: ReviewStore, ids: Collection[str]) -> dict[str, TrackedRecord]:
    with store.database.reading() as connection:
        return {
            row.id: store.record_of(row) for row in connection.execute(select(records).where(records.c.id.in_(ids)))
        }


def with_corrections(store: ReviewStore, source: JsonObject, result: Result) -> Corrected:
    """Leaves the queue as it is."""
    identity = store.policy.identify(source)
    if (record := records_by_id(store, [identity.record]).get(identity.record)) is None:
        return Corrected(result, [], [])
    snapshot = store.policy.snapshot(source, identity.seen)
    return apply_corrections(store.policy, record.corrections_for(snapshot), snapshot, result)


def deliver(
    store: ReviewStore, events: Sequence[Event], check: Callable[[], None] = lambda: None
) -> list[Result | None]:
    """`take_in` in a transaction of its own, if one is needed. `check` runs under the writers' lock."""
    if not _concerns_review(store, events):
        return [event.result if isinstance(event, Arrival) else None for event in events]
    with store.editing() as edit:
        check()
        return take_in(edit, events)


def _concerns_review(store: ReviewStore, events: Sequence[Event]) -> bool:
    """If not, the results can go out as they are, and no write is needed."""
    if any(isinstance(event, Arrival) and event.is_wanted for event in events):
        return True
    with store.database.reading() as connection:
        return connection.scalar(select(records.c.id).where(_touched_by(events)).limit(1)) is not None


def take_in(edit: Edit, events: Sequence[Event]) -> list[Result | None]:
    """In their order, as if each had a transaction of its own. Returns what to deliver for each."""
    loaded, policy = edit.load(_touched_by(events)), edit.store.policy
    by_message_key = {one.message_key: one for one in loaded if one.message_key}
    arrivals = {number: event for number, event in enumerate(events) if isinstance(event, Arrival)}
    tracked = {*edit.records, *(one.identity.record for one in arrivals.values() if one.is_wanted)}
    versions = {
        number: policy.version(one.identity, one.source, one.result)
        for number, one in arrivals.items()
        if one.identity.record in tracked
    }
    stored = [record.version for record in loaded if record.version]
    decided = edit.decided({version.id for version in (*versions.values(), *stored)})

    results: list[Result | None] = []
    for number, event in enumerate(events):
        if isinstance(event, Republication):
            results.append(_republished(edit, event))
            continue
        earlier = by_message_key.pop(event.message_key, None) if event.message_key else None
        if earlier and earlier.message_key == event.message_key:
            _supersede(edit, earlier, event)
        if isinstance(event, Deletion):
            results.append(None)
        elif version := versions.get(number):
            record = edit.record(event.identity)
            if record.version and _is_same_item(policy, record.version, version):
                version = replace(version, id=record.version.id, draw=record.version.draw)
            _note_version(edit, record, version, event, is_decided=version.id in decided)
            corrections = record.corrections_for(version.snapshot)
            result, held, _ = apply_corrections(policy, corrections, version.snapshot, event.result)
            if held and event.place:
                # A message that is delivered again may have been corrected meanwhile. It must not be dropped as a
                # repeat, and it publishes that change itself, or exactly once would show the correction twice.
                result, record.unpublished = _with_own_id(result, record.unpublished or result.values), None
            results.append(result)
            if event.message_key:
                by_message_key[event.message_key] = record
        else:
            results.append(event.result)
    return results


def _is_same_item(policy: Policy, stored: Version, new: Version) -> bool:
    """A migration gives a record another id. Its item keeps the id that verdicts and exported spreadsheets name."""
    if stored.id == new.id or stored.snapshot.seen != new.snapshot.seen:
        return False
    before, after = stored.as_result(), new.as_result()
    same_values = policy.answers_in(before) == policy.answers_in(after) and before.set_aside == after.set_aside
    return before.fingerprint == after.fingerprint and same_values


def _supersede(edit: Edit, earlier: TrackedRecord, event: Arrival | Deletion) -> None:
    """The message takes this record's place in the output topic, so no correction may follow it there."""
    if isinstance(event, Deletion):
        earlier.mark_deleted()
        earlier.version = earlier.delivered_at = earlier.place = earlier.unpublished = None
        edit.requeue(earlier, is_decided=False)
    elif event.identity.record != earlier.id:
        earlier.place = earlier.unpublished = earlier.message_key = None


def _note_version(edit: Edit, record: TrackedRecord, version: Version, arrival: Arrival, *, is_decided: bool) -> None:
    is_same = record.version is not None and record.version.id == version.id
    if arrival.place:
        place = arrival.place()
        if place != record.place:  # an uncorrected message keeps its id, so a reader may drop it as a repeat
            record.unpublished = None
        record.place, record.message_key = place, arrival.message_key
    elif record.unpublished or (record.place and is_same):
        return  # a file's row must not take the place of a version whose corrections have somewhere to go
    else:
        record.place = None
    record.come_back_as(version.snapshot)
    record.version, record.delivered_at = version, record.delivered_at if is_same else now()
    edit.requeue(record, is_decided=is_decided)


def _republished(edit: Edit, event: Republication) -> Result | None:
    record = edit.records.get(event.record)
    if record is None or record.version is None or record.unpublished != event.change:
        return None
    return _with_own_id(edit.store.corrected(record, record.version).result, event.change)


def _with_own_id(result: Result, difference: object) -> Result:
    return replace(result, id=jsontext.digest(result.id, difference)[:32])


def _touched_by(events: Sequence[Event]) -> ColumnElement[bool]:
    ids = {event.identity.record for event in events if isinstance(event, Arrival)}
    ids |= {event.record for event in events if isinstance(event, Republication)}
    keys = {event.message_key for event in events if not isinstance(event, Republication) and event.message_key}
    return records.c.id.in_(ids) | records.c.message_key.in_(keys) if keys else records.c.id.in_(ids)
