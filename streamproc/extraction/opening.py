"""Opens a pipeline's extraction core."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from streamproc.config.pipeline import Pipeline
from streamproc.extraction.core import ExtractionCore
from streamproc.extraction.prompts import Prompts
from streamproc.llm.connecting import DEFAULT_PATIENCE_SECONDS, connect


@asynccontextmanager
async def open_core(
    pipeline: Pipeline, *, use_cache: bool = True, evaluating: bool = False, patience: float = DEFAULT_PATIENCE_SECONDS
) -> AsyncIterator[ExtractionCore]:
    prompts = Prompts(pipeline, evaluating=evaluating)  # first, so that a mistake in them costs no start-up
    async with connect(pipeline, pipeline.require_provider(), use_cache=use_cache, patience=patience) as model:
        yield ExtractionCore(pipeline, prompts, model)
