"""Past verdicts: who decided what and when, and the labels that they make."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel, ConfigDict
from sqlalchemy import select

from streamproc.errors import ConfigError
from streamproc.extraction.stored_units import in_present_unit, units_of
from streamproc.files.formats import Format, output_format_of
from streamproc.files.writing import write_rows
from streamproc.jsontext import JsonObject
from streamproc.review.policy import Policy
from streamproc.review.store import ReviewStore, decoded
from streamproc.review.values import same
from streamproc.storage.tables import review_verdicts as verdicts


class PastVerdict(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    """Of its item."""
    key: str
    topic: str | None
    """The input topic, if the key is a Kafka key."""
    by: str
    at: datetime
    is_audit: bool
    changes: dict[str, JsonObject]
    """By attribute, `was` and `value`. Empty if the result was accepted."""
    undone_by: str | None
    undone_at: datetime | None

    def to_json(self) -> JsonObject:
        return dict(self) | {"at": self.at.isoformat(), "undone_at": self.undone_at and self.undone_at.isoformat()}


def past_verdicts(store: ReviewStore, limit: int, key: str | None = None) -> list[PastVerdict]:
    """The newest first."""
    which = store.database.owns(verdicts) if key is None else verdicts.c.key_digest == store.policy.digest(key)
    with store.database.reading() as connection:
        rows = connection.execute(select(verdicts).where(which).order_by(verdicts.c.number.desc()).limit(limit)).all()
    found = []
    for row in rows:
        content = decoded(row.content)
        was, now = content["delivered"], content["result"]
        differing = (key for key in was | now if not same(was.get(key), now.get(key)))
        found.append(
            PastVerdict.model_construct(
                id=row.item,
                key=content["key"],
                topic=content["topic"],
                by=row.reviewer,
                at=row.made_at,
                is_audit=row.is_audit,
                changes={key: {"was": was.get(key), "value": now.get(key)} for key in differing},
                undone_by=row.undone_by,
                undone_at=row.undone_at,
            )
        )
    return found


def labels(store: ReviewStore, *, only_corrected: bool = False) -> Iterator[tuple[JsonObject, JsonObject]]:
    """Each record with its result as its newest verdict left it, in today's units. The newest first."""
    live = select(*verdicts.c["record", "is_correction", "content"]).where(verdicts.c.undone_at.is_(None))
    query = live.where(store.database.owns(verdicts)).order_by(verdicts.c.number.desc())
    attributes, seen = store.policy.attributes, set()
    for row in store.stream(query):
        if row.record in seen or (only_corrected and not row.is_correction):
            continue
        seen.add(row.record)
        content = decoded(row.content)
        values, units = content["result"], content["units"]
        try:
            result = {k: in_present_unit(attributes[k], v, units) for k, v in values.items() if k in attributes}
        except ValueError:
            continue
        if result:
            yield content["source"], result


def labelled_line(policy: Policy, record: JsonObject, result: JsonObject) -> JsonObject:
    """With its units, so that it keeps its meaning when they change."""
    units = units_of(policy.attributes[key] for key in result)
    return {"record": record, "result": result} | ({"units": units} if units else {})


def export_labels(store: ReviewStore, path: Path) -> int:
    """Returns their number."""
    if output_format_of(path) not in (Format.JSON, Format.JSON_LINES):
        raise ConfigError(f"{path}: labels are nested, so they need .jsonl or .json")
    written = 0
    with write_rows(path) as write:
        for record, result in labels(store):
            write(labelled_line(store.policy, record, result))
            written += 1
    return written
