"""Changes that reviewers made, and that the stream or the sync has yet to publish."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, select, update

from streamproc.review.model import Place
from streamproc.review.store import MOST_AT_ONCE, ReviewStore, decoded
from streamproc.storage.tables import review_records as records


class Unpublished(NamedTuple):
    record: str
    change: str
    place: Place


def unpublished(store: ReviewStore, connection: Connection, origins: Collection[str]) -> list[Unpublished]:
    """The first of them."""
    query = (
        select(*records.c["id", "unpublished", "origin", "place"])
        .where(store.database.owns(records), records.c.origin.in_(origins), records.c.unpublished.is_not(None))
        .limit(MOST_AT_ONCE)
    )
    return [
        Unpublished(row.id, row.unpublished, Place(row.origin, decoded(row.place))) for row in connection.execute(query)
    ]


def mark_published(store: ReviewStore, connection: Connection, origin: str, changes: Collection[str]) -> None:
    these = store.database.owns(records), records.c.origin == origin, records.c.unpublished.in_(changes)
    connection.execute(update(records).where(*these, records.c.unpublished.is_not(None)).values(unpublished=None))
