import asyncio

import pytest

from streamproc import Extractor, load_pipeline
from tests.support.product import API_KEY, REF_ONLY


@pytest.fixture
def extract(project, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", API_KEY)

    async def extract(*records, attributes=REF_ONLY, answers=(), **extraction):
        if replies := list(answers):
            provider.answer = lambda _: replies.pop(0)
        path = project.configure(provider, attributes, extraction=extraction)
        async with Extractor(load_pipeline(path)) as extractor:
            return await asyncio.gather(*map(extractor.extract, records or [{"text": "REF-1"}]))

    return extract
