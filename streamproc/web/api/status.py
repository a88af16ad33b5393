"""How the pipeline is doing."""

import asyncio
from typing import Literal

from fastapi import APIRouter

from streamproc.jsontext import JsonObject
from streamproc.quality.dqi import AttributeQuality
from streamproc.review.accuracy import Accuracy
from streamproc.review.opening import accuracy_status
from streamproc.web.api.base import ApiModel
from streamproc.web.services import ServicesDep

router = APIRouter(tags=["Status"])


class PipelineStatus(ApiModel):
    pipeline: str
    provider: JsonObject
    """`state`, `reset_seconds`, `reason`, `silent_seconds`, `seen_seconds_ago` and those of the fallbacks."""
    dqi: float | None
    window_records: int | None
    lag: int | None
    backlog: JsonObject | None
    """`seconds` and `usd`. Like the three above, null without Kafka."""
    workers: int | None
    """Members of the consumer group. Null without Kafka, or if the broker does not tell."""
    age_seconds: float | None
    """Since the five above were read from Kafka."""
    redis: JsonObject | None = None
    """`state`, and the `reason` why it takes no writes. Null without Redis."""
    cache: JsonObject | None = None
    """The same for the database, with `cache.store: database`."""
    accuracy: Accuracy | None
    """Of the last 7 days. Null without a review."""
    student: JsonObject | None = None
    """Its `state`, `share`, `agreement`, `interval` and `history`. Null without a student."""
    spend: JsonObject
    """`today`, `total`, `daily_cap_usd` and `saved_usd`."""


class Point(ApiModel):
    at: float
    """Unix time."""
    dqi: float | None


class RollingQuality(ApiModel):
    dqi: float | None
    """From 0 to 100. Null while the window is empty."""
    records: int
    grounded_ratio: float | None
    attributes: dict[str, AttributeQuality]
    dqi_by: dict[str, dict[str, JsonObject]]
    """For each attribute that a `when` names, the `records` and `dqi` of each of its values."""
    source: Literal["stream", "server"]
    """Without Kafka, the window holds what this server has extracted since it started."""
    window_seconds: int
    records_per_second: float | None
    """The mean of the last `throughput_seconds`. Null without results."""
    throughput_seconds: int
    """Five minutes, or the window if that is shorter."""
    age_seconds: float | None
    """Since all this was read from Kafka. Null without Kafka."""
    history: list[Point]
    """Up to the last hour."""


@router.get("/status", response_model=PipelineStatus)
async def get_status(services: ServicesDep) -> JsonObject:
    """The provider's state, the backlog and the spend, as `streamproc status --json` gives them."""
    store = services.review if services.loaded.pipeline.review else None
    return await services.overview.status() | await asyncio.to_thread(accuracy_status, store)


@router.get("/dqi", response_model=RollingQuality)
async def get_dqi(services: ServicesDep) -> JsonObject:
    """The rolling Data Quality Index, for the whole and for each attribute."""
    return await services.overview.quality()
