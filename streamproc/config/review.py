"""The `review` section."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field, StringConstraints, field_validator

from streamproc.schema.model import Strict


class Doubt(StrEnum):
    FAULTS = "faults"
    UNSUPPORTED = "unsupported"


def _as_list(given: object) -> object:
    return [given] if isinstance(given, str) else given


class Review(Strict):
    key: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] | None = None
    """The source field that identifies a record. Default: the topic and Kafka key, the slug, or the whole record."""
    show: tuple[str, ...] = ()
    """Fields or paths that `source_attributes` hides from the model, and that reviewers are to see."""
    audit_share: float = Field(0.005, ge=0, le=1)
    """The share of results that is drawn at random, whatever their quality. Accuracy is measured on these."""
    queue: tuple[Doubt, ...] = (Doubt.FAULTS, Doubt.UNSUPPORTED)
    """What makes a result doubtful."""
    max_items: int = Field(100_000, gt=0, le=10_000_000)
    """The most open items. Past it, doubtful records are counted and not kept."""

    _one_doubt = field_validator("queue", mode="before", json_schema_input_type=Doubt | list[Doubt])(_as_list)
    _one_field = field_validator("show", mode="before", json_schema_input_type=str | list[str])(_as_list)
