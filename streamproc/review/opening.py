"""The way in. It loads without the `sql` extra, and costs a pipeline without a `review` section nothing."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING

from streamproc.config.pipeline import Pipeline
from streamproc.extras import require_extra
from streamproc.jsontext import JsonObject

if TYPE_CHECKING:
    from streamproc.review.store import ReviewStore

ReadCorrections = Callable[[int], Awaitable[Sequence[tuple[JsonObject, JsonObject]]]]


@contextmanager
def open_review(pipeline: Pipeline, *, connecting_later: bool = False) -> Iterator["ReviewStore | None"]:
    """With `connecting_later`, the caller brings the database and the review up to date, and can wait for it."""
    if pipeline.review is None:
        yield None
        return
    require_extra("sql")
    from streamproc.review.migration import migrate_review
    from streamproc.review.policy import Policy
    from streamproc.review.store import ReviewStore
    from streamproc.storage.database import connect, open_database

    with (connect if connecting_later else open_database)(pipeline) as database:
        store = ReviewStore(database, Policy(pipeline))
        if not connecting_later:
            migrate_review(store)
        yield store


def corrections_of(store: "ReviewStore | None") -> ReadCorrections | None:
    """For the student: at most so many corrected records, each with its reviewed result, the newest first."""
    if store is None:
        return None
    from streamproc.review.history import labels

    return lambda most: asyncio.to_thread(lambda: [*islice(labels(store, only_corrected=True), most)])


def accuracy_status(store: "ReviewStore | None") -> JsonObject:
    """Its part of `status`."""
    if store is None:
        return {"accuracy": None}
    from streamproc.review.accuracy import USUAL_PERIOD, measure_accuracy, start_of

    return {"accuracy": measure_accuracy(store, start_of(USUAL_PERIOD)).model_dump(mode="json")}
