"""The plain data of a review. The fields of `Snapshot`, `Version` and `Correction` are a stored format."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from streamproc.extraction.result import Details, Result
from streamproc.jsontext import JsonObject
from streamproc.llm.messages import Usage

SYNC = "sync"


class Reason(StrEnum):
    AUDIT = "audit"
    FAULTS = "faults"
    UNSUPPORTED = "unsupported"
    CHANGED = "changed"
    """A correction no longer holds."""


def stored_result(values: JsonObject, meta: JsonObject, marks: Iterable[Any] = ()) -> Result:
    """As if from the cache, since using it again costs nothing."""
    return Result(
        values=values,
        id=meta.get("id", ""),
        model=meta.get("model", ""),
        fingerprint=meta.get("fingerprint", ""),
        cached=True,
        input_tokens=0,
        output_tokens=0,
        cost_usd=None if meta.get("cost_usd") is None else 0.0,
        faults=meta.get("faults", {}),
        evidence=meta.get("evidence", {}),
        _details=Details([(key, mark) for key, mark in marks], [], Usage(), None),
        provider=meta.get("provider"),
        set_aside=meta.get("set_aside", {}),
    )


@dataclass(frozen=True)
class Snapshot:
    """What the review keeps of one version of a record."""

    source: JsonObject
    """The fields that the model saw, the key, the kept fields and those of `review.show`."""
    source_attributes: list[str]
    """The setting as it was then. It tells which of the fields the model saw."""
    seen: str
    """A digest of what the model saw."""
    whole: str
    """A digest of the whole record, with the fields that are not kept."""

    def is_same_record(self, other: "Snapshot") -> bool:
        """A change to a hidden field makes no other record, and neither does a change to which fields are hidden."""
        return self.seen == other.seen or self.whole == other.whole


@dataclass(frozen=True)
class Version:
    """One version of a record, with the result that the model gave for it. Corrections are kept apart."""

    id: str
    """Also the item's. It is the same whenever the model sees the same record and gives the same values."""
    snapshot: Snapshot
    values: JsonObject
    meta: JsonObject
    units: dict[str, str]
    """By path, the unit that each number is in."""
    schema: str | None
    """A digest of the schema that made the values. It is None if they were stored before database format 8."""
    draw: int | None
    """A random number, if it is in the audit sample."""

    def as_result(self, marks: list[Any] | None = None) -> Result:
        return stored_result(self.values, self.meta, marks or ())


@dataclass(frozen=True)
class Correction:
    """A reviewer's value for one attribute."""

    was: Any
    """What the model said, also if that was set aside."""
    value: Any
    units: dict[str, str]
    snapshot: Snapshot
    """The record as the reviewer saw it."""
    by: str
    at: str


@dataclass(frozen=True)
class Place:
    """Where a version was delivered, and so where its corrections must follow it."""

    origin: str
    """Either TOPIC:PARTITION or `SYNC`."""
    details: JsonObject
    """Only the origin reads them."""

    @property
    def topic(self) -> str | None:
        return self.origin.rpartition(":")[0] or None


@dataclass
class TrackedRecord:
    """All that is kept of a record that is in the queue, or that someone has reviewed."""

    id: str
    key: str
    topic: str | None = None
    """The input topic, if the key is a Kafka key. The same key in another topic is another record."""
    version: Version | None = None
    delivered_at: datetime | None = None
    place: Place | None = None
    message_key: str | None = None
    """A digest of its topic and Kafka key, or of its slug in the sync. A delete names the record by this."""
    corrections: dict[str, Correction] = field(default_factory=dict)
    confirmed: JsonObject = field(default_factory=dict)
    """Doubtful answers that a reviewer let stand. They do not bring the record back."""
    is_reviewed: bool = False
    deleted_as: str | None = None
    """While the record is deleted, the digest of what the model saw of its last version."""
    generation: int = 0
    """How often its key has been used again for another record."""
    reasons: list[Reason] = field(default_factory=list)
    rank: int | None = None
    """None unless it is open. The lowest is reviewed first."""
    unpublished: str | None = None
    claimed_by: str | None = None
    claimed_until: datetime | None = None

    @property
    def is_needed(self) -> bool:
        return bool(self.reasons or self.corrections or self.confirmed or self.unpublished or self.is_reviewed)

    def mark_deleted(self) -> None:
        if self.version:
            self.deleted_as = self.version.snapshot.seen

    def is_succeeded_by(self, snapshot: Snapshot) -> bool:
        """Whether this version is another record, which uses the key of a deleted one."""
        return self.deleted_as not in (None, snapshot.seen)

    def corrections_for(self, snapshot: Snapshot) -> dict[str, Correction]:
        """A delete ends a correction, unless the very same record returns."""
        return made_on(snapshot, self.corrections) if self.is_succeeded_by(snapshot) else self.corrections

    def come_back_as(self, snapshot: Snapshot) -> None:
        """Notes that the key is in use, whether or not it has been deleted."""
        if self.is_succeeded_by(snapshot):
            self.corrections, self.confirmed = self.corrections_for(snapshot), {}
            self.generation += 1
        self.deleted_as = None


def made_on(snapshot: Snapshot, corrections: dict[str, Correction]) -> dict[str, Correction]:
    """The corrections that were made on this very record."""
    return {key: one for key, one in corrections.items() if one.snapshot.is_same_record(snapshot)}
