"""The rolling window: a Faust table of tumbling buckets, summed when read."""

import asyncio
import time
from collections.abc import Iterator
from typing import cast

import faust
from faust.types import WindowT

from streamproc.config.pipeline import Pipeline
from streamproc.quality.counts import Counts
from streamproc.stream import changelog
from streamproc.stream.buckets import Bucket, BucketKey, counts_since, finished_in
from streamproc.stream.offsets import Snapshot, Span

_BUCKETS_PER_WINDOW = 60


class Window:
    """Holds the whole fleet's rows, and only those that the broker has confirmed."""

    def __init__(self, app: faust.App, pipeline: Pipeline, fingerprint: str) -> None:
        self._seconds = pipeline.dqi.window_seconds
        self._fingerprint = fingerprint
        self._table = cast(faust.Table[BucketKey, Bucket], app.Table("dqi"))
        # Tumbling, since a hopping window would write one changelog record for each window that overlaps.
        self._table.tumbling(max(1, self._seconds // _BUCKETS_PER_WINDOW))
        self._table.changelog_topic = app.topic(pipeline.kafka_names.changelog)

    def counts(self) -> Counts:
        return counts_since(self._table.data.items(), self._fingerprint, time.time() - self._seconds)

    def finished(self, partition: int, lineage: str) -> Iterator[Span]:
        return finished_in(self._table.data.items(), partition, lineage)

    def apply(self, key: BucketKey, bucket: Bucket) -> None:
        known = self._table.data.get(key)
        if known is None or bucket.supersedes(known):
            self._table.data[key] = bucket

    async def save(self, partition: int, lineage: str, snapshot: Snapshot) -> None:
        """Adds to the partition's current bucket, and returns once the broker has confirmed the row."""
        start, end = cast(WindowT, self._table.window).current(time.time())
        key = BucketKey(self._fingerprint, partition, lineage, start, end)
        earlier = [self._table.data[key].counts] if key in self._table.data else []
        bucket = Bucket(Counts.total([*earlier, snapshot.new_counts]), snapshot.finished)
        written = self._table.send_changelog(changelog.PARTITION, key.to_stored(), bucket.to_stored())
        await asyncio.shield(written)  # Faust completes this future without asking whether it was cancelled
        self.apply(key, bucket)

    def is_stale(self, written_at: float) -> bool:
        return time.time() - written_at > self._seconds / 4

    def drop_expired(self) -> None:
        """Faust expires only the rows that it has set itself."""
        since = time.time() - self._seconds
        for key in [key for key in self._table.data if key.end <= since]:
            del self._table.data[key]
