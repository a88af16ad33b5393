"""Opens a pipeline's extraction core."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from streamproc.config.pipeline import Pipeline
from streamproc.extraction.core import ExtractionCore
from streamproc.llm.connecting import DEFAULT_PATIENCE_SECONDS, connect


@asynccontextmanager
async def open_core(
    pipeline: Pipeline, *, use_cache: bool = True, patience: float = DEFAULT_PATIENCE_SECONDS
) -> AsyncIterator[ExtractionCore]:
    pipeline.require_schema()
    async with connect(pipeline, pipeline.require_provider(), use_cache=use_cache, patience=patience) as model:
        yield ExtractionCore(pipeline, model)
