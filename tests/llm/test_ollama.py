"""A prompt that Ollama would cut gives no result, also without `context_window`."""

import json

import pytest

from streamproc import RecordError
from tests.llm.clients import ask
from tests.support.provider import SimulatedProvider, completion, echo, raw, to_http


class Ollama(SimulatedProvider):
    def __init__(self):
        super().__init__(lambda call: raw(200, json.loads(completion(echo(call)).body) | self.signature))
        self.signature = {"model": "m", "system_fingerprint": "fp_ollama"}
        self.running = [{"name": "other:latest", "context_length": 99_999}]

    async def _handle(self, request):
        if request.path == "/api/ps":
            return to_http(raw(200, {"models": self.running}))
        return await super()._handle(request)


@pytest.fixture
def provider():
    with Ollama() as server:
        yield server


@pytest.mark.parametrize(("stated", "window"), [({"context_length": 8192}, 8192), ({}, 4096)], ids=["new", "old"])
async def test_only_a_prompt_that_fits_the_servers_window_is_answered(open_client, provider, stated, window):
    provider.running.append({"name": "m:latest"} | stated)
    client = await open_client()
    assert "REF-1" in (await ask(client, "REF-1 " + "x" * 2 * window)).content
    with pytest.raises(RecordError, match=rf"^context_length: .*\({window}\).*OLLAMA_CONTEXT_LENGTH"):
        await ask(client, "REF-2 " + "x" * 4 * window)


async def test_a_stated_context_window_is_trusted(open_client, provider):
    assert "REF-1" in (await ask(await open_client(context_window=32_768), "REF-1 " + "x" * 50_000)).content
