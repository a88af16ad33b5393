"""Offset bookkeeping for one input partition. Plain data: no I/O and no clock."""

import bisect
import re
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from streamproc.quality.counts import Counts, Mark

Span = tuple[int, int]
"""From one offset up to, but not including, another."""

_METADATA = re.compile(r"streamproc/1 (?P<lineage>\w+) (?P<offset>\d+)")


class Spans:
    """A set of offsets, as small as its number of gaps."""

    def __init__(self, spans: Iterable[Span] = ()) -> None:
        self._edges: list[int] = []  # start, end, start, end, ... in ascending order
        for span in spans:
            self.add(span)

    def add(self, span: Span) -> None:
        start, end = span
        if start < end:
            first, last = bisect.bisect_left(self._edges, start), bisect.bisect_right(self._edges, end)
            self._edges[first:last] = [start] * (first % 2 == 0) + [end] * (last % 2 == 0)

    def __contains__(self, offset: int) -> bool:
        return bisect.bisect_right(self._edges, offset) % 2 == 1

    def __iter__(self) -> Iterator[Span]:
        return zip(self._edges[::2], self._edges[1::2], strict=True)

    @property
    def first_missing(self) -> int:
        return self._edges[1] if 0 in self else 0

    @property
    def size(self) -> int:
        return sum(end - start for start, end in self)


class Position(NamedTuple):
    """What is committed for a partition.

    The lineage names one pass over the partition. Offsets in the window table count only within their lineage, so
    a recreated topic or an operator's offset reset starts a new one and skips nothing.
    """

    offset: int
    lineage: str

    @classmethod
    def from_commit(cls, offset: int = 0, metadata: str | None = None) -> Self:
        ours = _METADATA.fullmatch(metadata or "")
        return cls(offset, ours["lineage"] if ours and int(ours["offset"]) == offset else uuid.uuid4().hex[:12])

    @property
    def metadata(self) -> str:
        return f"streamproc/1 {self.lineage} {self.offset}"


@dataclass(frozen=True)
class Snapshot:
    finished: Spans
    new_counts: Counts


class RewoundError(Exception):
    """The partition's offsets went backwards: it was recreated or truncated."""


class Progress:
    """A record is delivered, then finished (its write is confirmed), then saved to the window, then committed."""

    def __init__(self, committed: Position, finished_before: Iterable[Span] = ()) -> None:
        self._finished = Spans([(0, committed.offset), *finished_before])
        self._counts = Counts()
        self._unsaved = False
        self.next_offset = self._finished.first_missing
        self.committable = Position(self.next_offset, committed.lineage)

    def deliver(self, offset: int) -> Span | None:
        """The span to finish for this record, or None if an earlier owner has finished it.

        A span includes the gap before its record: offsets that compaction or transactions left without one.
        """
        if offset < self.next_offset:
            raise RewoundError
        span, self.next_offset = (self.next_offset, offset + 1), offset + 1
        if offset not in self._finished:
            return span
        self.finish(span)
        return None

    def skip_to(self, position: int) -> None:
        """The consumer has read up to here without a further record, as behind a transaction's marker."""
        if position < self.next_offset:
            raise RewoundError
        if position > self.next_offset:
            self.finish((self.next_offset, position))
            self.next_offset = position

    def finish(self, span: Span, marks: Iterable[Mark] | None = None) -> None:
        """Only results have marks. Dead letters and tombstones are finished, but not counted."""
        self._finished.add(span)
        self._unsaved = True
        if marks is not None:
            self._counts.count(marks)

    @property
    def has_gaps(self) -> bool:
        return self._finished.size > self._finished.first_missing

    def take_snapshot(self, *, even_unchanged: bool = False) -> Snapshot | None:
        """What has changed since the last snapshot, if anything. It must be saved before the next is taken."""
        if not (self._unsaved or even_unchanged):
            return None
        snapshot = Snapshot(Spans(self._finished), self._counts)
        self._counts, self._unsaved = Counts(), False
        return snapshot

    def saved(self, snapshot: Snapshot) -> None:
        self.committable = self.committable._replace(offset=snapshot.finished.first_missing)

    def lag(self, end_offset: int) -> int:
        return max(0, end_offset - self._finished.size)
