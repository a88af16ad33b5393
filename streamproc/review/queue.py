"""The open items: listed, or handed out one at a time."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, select, update

from streamproc.errors import ConflictError, NotFoundError
from streamproc.extraction.stored_units import in_present_units
from streamproc.jsontext import JsonObject
from streamproc.review.model import Reason, TrackedRecord
from streamproc.review.store import FIRST_DOUBTFUL_RANK, QueueCounts, ReviewStore
from streamproc.storage.columns import now
from streamproc.storage.tables import review_records as records

CLAIM_SECONDS = 600

Part = Literal["audit", "doubtful"]


class ItemGoneError(NotFoundError):
    def __init__(self, item: str) -> None:
        super().__init__(f"there is no item {item}. Its record may have a newer version, or have been deleted")


class OtherSchemaError(NotFoundError):
    def __init__(self, item: str) -> None:
        super().__init__(f"the schema has changed since item {item} was shown. Load or export the item again")


class ItemDecidedError(ConflictError):
    def __init__(self, item: str) -> None:
        super().__init__(f"item {item} has a verdict already. Undo that first")


class EarlierCorrection(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    was: Any
    value: Any
    by: str
    at: datetime
    holds: bool
    """If not, the model's new answer stands in the result."""


class Item(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    key: str
    topic: str | None
    """The input topic, if the key is a Kafka key."""
    reasons: list[Reason]
    source: JsonObject
    """The fields that the model saw, the key, the kept fields and those of `review.show`."""
    result: JsonObject
    """As it was delivered, or as today's schema has it if an earlier schema made it."""
    faults: dict[str, list[str]]
    set_aside: JsonObject
    """By key or path, what the model said where the result leaves that out."""
    evidence: dict[str, JsonObject]
    corrections: dict[str, EarlierCorrection]
    """By attribute."""
    model: str
    fingerprint: str
    delivered_at: datetime
    visible: JsonObject = Field(exclude=True)
    """The part of the source that the model saw. Only the review page needs it."""

    def to_json(self) -> JsonObject:
        """Pydantic's own JSON refuses half of a surrogate pair, which a record may hold."""
        corrections = {key: dict(one) | {"at": one.at.isoformat()} for key, one in self.corrections.items()}
        fields = {name: value for name, value in self if name != "visible"}
        return fields | {"corrections": corrections, "delivered_at": self.delivered_at.isoformat()}


def count_items(store: ReviewStore) -> QueueCounts:
    with store.database.reading() as connection:
        return store.counts(connection)


def open_items(
    store: ReviewStore, part: Part | None = None, limit: int | None = None, offset: int = 0
) -> Iterator[Item]:
    """In the order in which they are to be reviewed."""
    query = select(records).where(*_open(store, part)).order_by(records.c.rank).limit(limit).offset(offset)
    for row in store.stream(query):
        yield item_of(store, store.record_of(row))


def find_item(store: ReviewStore, item: str) -> Item:
    """Also one that has a verdict, while it is its record's newest."""
    with store.database.reading() as connection:
        row = connection.execute(select(records).where(records.c.item == item)).first()
    if row is None or row.pipeline != store.database.pipeline:
        raise ItemGoneError(item)
    return item_of(store, store.record_of(row))


def claim_next(
    store: ReviewStore, holder: str, part: Part | None = None, skip: Collection[str] = (), wanted: str | None = None
) -> Item | None:
    """An item that nobody else is given for `CLAIM_SECONDS`: the wanted one, the one already held, or the first."""
    holder = store.policy.digest(holder)
    is_own = records.c.claimed_by == holder
    is_free = records.c.claimed_by.is_(None) | is_own | (records.c.claimed_until < now())
    candidates = select(records).where(*_open(store, part), is_free, records.c.item.not_in(skip))
    with store.database.writing() as connection:
        held = connection.scalars(select(records.c.id).where(is_own)).all()
        preferred = connection.scalars(select(records.c.id).where(records.c.item == wanted)).all() if wanted else []
        queries = [candidates.where(records.c.id == one) for one in (*preferred, *held)]
        queries.append(candidates.order_by(records.c.rank).limit(1))
        row = next((row for query in queries for row in connection.execute(query).all()), None)
        if held:
            connection.execute(update(records).where(is_own).values(claimed_by=None, claimed_until=None))
        if row is None:
            return None
        claim = {"claimed_by": holder, "claimed_until": now() + timedelta(seconds=CLAIM_SECONDS)}
        connection.execute(update(records).where(records.c.id == row.id).values(claim))
    return item_of(store, store.record_of(row))


def item_of(store: ReviewStore, record: TrackedRecord) -> Item:
    assert record.version is not None
    result, held, lapsed = store.corrected(record, record.version)
    corrections = {}
    for key in (*held, *lapsed):
        one = record.corrections[key]
        was, value = (in_present_units(store.policy.attributes, {key: v}, one.units)[key] for v in (one.was, one.value))
        corrections[key] = EarlierCorrection.model_construct(
            was=was, value=value, by=one.by, at=datetime.fromisoformat(one.at), holds=key in held
        )
    return Item.model_construct(
        id=record.version.id,
        key=record.key,
        topic=record.topic,
        reasons=record.reasons,
        source=record.version.snapshot.source,
        result=result.values,
        faults=result.faults,
        set_aside=result.set_aside,
        evidence=result.evidence,
        corrections=corrections,
        model=result.model,
        fingerprint=result.fingerprint,
        delivered_at=record.delivered_at or now(),
        visible=store.policy.seen_part(record.version.snapshot),
    )


def _open(store: ReviewStore, part: Part | None) -> tuple[ColumnElement[bool], ...]:
    rank = records.c.rank
    ranks = {None: rank >= 0, "audit": rank < FIRST_DOUBTFUL_RANK, "doubtful": rank >= FIRST_DOUBTFUL_RANK}
    return store.database.owns(records), ranks[part]
