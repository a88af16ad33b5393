"""The window table's rows, and what can be read from them. Plain data; the stored format is version 1."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from streamproc.jsontext import JsonObject
from streamproc.quality.counts import Counts
from streamproc.stream.offsets import Span, Spans

FORMAT_VERSION = 1


class BucketKey(NamedTuple):
    """Only a partition's owner writes its rows, and counts made under different schemas never share one."""

    fingerprint: str
    partition: int
    lineage: str
    start: float
    end: float

    def to_stored(self) -> list[Any]:
        """As Faust keys a windowed table: the key, then the window's range."""
        return [[self.fingerprint, self.partition, self.lineage], [self.start, self.end]]

    @classmethod
    def from_stored(cls, stored: list[Any]) -> Self:
        return cls(*stored[0], *stored[1])


@dataclass(frozen=True)
class Bucket:
    """Counts and finished offsets are one value, so they are saved together or not at all."""

    counts: Counts
    finished: Spans
    """All of the partition's finished offsets when the row was written, not only this bucket's."""

    def to_stored(self) -> JsonObject:
        return {"version": FORMAT_VERSION, "counts": self.counts.to_json(), "finished": [*self.finished]}

    @classmethod
    def from_stored(cls, stored: JsonObject) -> Self:
        return cls(Counts.from_json(stored["counts"]), Spans(stored["finished"]))

    def supersedes(self, other: "Bucket") -> bool:
        """A row only grows, so the order in which its versions are met does not matter."""
        return self.finished.size >= other.finished.size


Rows = Iterable[tuple[BucketKey, Bucket]]


def counts_since(rows: Rows, fingerprint: str, since: float) -> Counts:
    return Counts.total(bucket.counts for key, bucket in rows if key.fingerprint == fingerprint and key.end > since)


def finished_in(rows: Rows, partition: int, lineage: str) -> Iterator[Span]:
    for key, bucket in rows:
        if (key.partition, key.lineage) == (partition, lineage):
            yield from bucket.finished
