"""One contract for every provider, over real HTTP, with the settings that docs/providers.md gives for it."""

import asyncio
import re
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest
import yaml

from streamproc import Extractor, RecordError, ServiceError, load_pipeline
from streamproc.llm.prices import price_of
from tests.llm.clients import KEY, ask, first
from tests.llm.profiles import ANSWER_TOKENS, PROFILES, THINKING_TOKENS, anthropic_format_fault
from tests.support.provider import api_error

MANUAL = (Path(__file__).parents[2] / "docs/providers.md").read_text()
BLOCKS = dict(
    re.findall(r"^### ([\w ]+)\n\n```yaml\n(provider:\n  (?:model|kind|base_url).*?)```", MANUAL, re.M | re.S)
)
ATTRIBUTES = [{"key": "ref"}, {"key": "colour", "fixedValues": ["red", "blue"]}]


@pytest.fixture
async def open_extractor(open_client, project, provider, monkeypatch):
    async def open_extractor(name, attributes=ATTRIBUTES):
        settings = yaml.safe_load(BLOCKS[name])["provider"] | {"base_url": provider.url, "max_concurrency": 2}
        for variable in (settings.get("api_key_env", "OPENAI_API_KEY"), "AZURE_OPENAI_API_KEY"):
            monkeypatch.setenv(variable, KEY)
        path = project.configure(None, attributes, provider=settings)
        return await stack.enter_async_context(Extractor(load_pipeline(path)))

    async with AsyncExitStack() as stack:
        yield open_extractor


def test_the_manual_has_a_block_for_each_profile_and_hosted_models_have_a_price(project):
    assert BLOCKS.keys() == PROFILES.keys()
    for name in BLOCKS.keys() - {"Azure OpenAI", "vLLM", "Ollama"}:
        path = project.configure(provider=yaml.safe_load(BLOCKS[name])["provider"])
        assert price_of(load_pipeline(path).provider).output > 0, name


@pytest.mark.parametrize("name", PROFILES)
async def test_a_thinking_model_is_called_about_once_a_record_and_its_thinking_is_booked(
    open_extractor, provider, name
):
    provider.answer, extractor = PROFILES[name].answer, await open_extractor(name)
    results = await asyncio.gather(*(extractor.extract({"text": f"REF-{n} red"}) for n in range(30)))
    assert [result.values for result in results] == [{"ref": f"REF-{n}", "colour": "red"} for n in range(30)]
    assert len(provider.calls) <= 36
    assert results[-1].output_tokens == THINKING_TOKENS + ANSWER_TOKENS
    assert provider.calls[-1].body["response_format"]["type"] == "json_schema"


@pytest.mark.parametrize("name", PROFILES)
async def test_a_rate_limit_is_waited_out(open_extractor, provider, name):
    replies = iter([PROFILES[name].rate_limit] * 2)
    provider.answer = lambda call: next(replies, None) or PROFILES[name].answer(call)
    assert (await (await open_extractor(name)).extract({"text": "REF-1"})).values["ref"] == "REF-1"


@pytest.mark.parametrize(("name", "error"), [(name, e) for name, one in PROFILES.items() for e in one.no_credit])
async def test_a_spent_budget_stops_a_run_and_says_so(open_extractor, provider, name, error):
    provider.answer = lambda call: error
    with pytest.raises(ServiceError, match=r"no credit|usage limits|allows no calls|credit balance"):
        await asyncio.wait_for((await open_extractor(name)).extract({"text": "REF-1"}), 30)


@pytest.mark.parametrize(("name", "cause"), [(name, c) for name, one in PROFILES.items() for c in one.bad_records])
async def test_a_bad_record_fails_alone(open_extractor, provider, name, cause):
    profile, extractor = PROFILES[name], await open_extractor(name)
    provider.answer = lambda call: profile.bad_records[cause] if call.ref == "REF-bad" else profile.answer(call)
    with pytest.raises(RecordError, match=f"^{cause}"):
        await extractor.extract({"text": "REF-bad"})
    assert (await extractor.extract({"text": "REF-1"})).values["ref"] == "REF-1"


@pytest.mark.parametrize("name", [name for name, one in PROFILES.items() if one.limit_headers])
async def test_limits_are_learned_from_the_headers(open_client, provider, name):
    headers = dict(zip(PROFILES[name].limit_headers, ("600", "90000"), strict=True))
    provider.answer = first(replace(PROFILES[name].rate_limit, headers=headers))
    await ask(client := await open_client())
    assert client.status().limits == {"requests": 600, "tokens": 90_000}


async def test_claude_gets_a_schema_of_any_width_in_which_every_field_can_be_empty(open_extractor, provider):
    numbers = [{"key": f"n{number}", "type": "integer"} for number in range(17)]
    others = [
        {"key": "dry", "type": "boolean"},
        {"key": "ref"},
        {"key": "colour", "fixedValues": ["red", "blue"]},
        {"key": "mass", "type": "number", "unit": "kg"},
        {"key": "tags", "type": "list"},
        {"key": "maker", "type": "object", "attributes": [{"key": "city"}]},
        {"key": "parts", "type": "list", "attributes": [{"key": "count", "type": "integer"}]},
    ]
    empty = {f"n{number}": None for number in range(16)} | {"n16": [], "dry": [], "ref": "", "colour": "", "mass": ""}
    empty |= {"tags": [], "maker": {"city": ""}, "parts": []}
    filled = {"n0": 3, "n16": [7], "dry": [False], "ref": "REF-2", "colour": "red", "mass": "500 g", "tags": ["wool"]}
    filled |= {"maker": {"city": "Bern"}, "parts": [{"count": [4]}]}

    def answer(call):
        if fault := anthropic_format_fault(asked := call.body["response_format"]):
            return api_error(400, message=fault)
        values = empty | (filled if call.ref == "REF-2" else {})
        jsonschema.validate(values, asked["json_schema"]["schema"])
        return values

    provider.answer, extractor = answer, await open_extractor("Anthropic", [*numbers, *others])
    nothing = dict.fromkeys(empty)
    assert (await extractor.extract({"text": "REF-1"})).values == nothing
    result = await extractor.extract({"text": "REF-2: 3 or 7, not dry, red wool, 500 g, from Bern, 4 parts"})
    assert result.values == nothing | filled | {"n16": 7, "dry": False, "mass": 0.5, "parts": [{"count": 4}]}
    assert len(provider.calls) == 2
