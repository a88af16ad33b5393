"""What goes on the wire for each kind of server, and how refusals change it."""

import asyncio

import pytest

from streamproc.config.provider import Provider
from streamproc.errors import RecordError
from streamproc.llm.dialect import Dialect
from streamproc.llm.identity import cache_key
from streamproc.llm.messages import Usage
from tests.llm.clients import FORMAT, KEY, ask, first, request
from tests.support.provider import api_error, completion


def test_openai_itself_gets_the_new_cap_name_and_a_prompt_cache_key():
    provider = Provider(model="m")
    body = Dialect.usual_for(provider).body(request(), provider)
    assert (body["max_completion_tokens"], body["prompt_cache_key"]) == (200, "p1")
    assert "max_tokens" not in body


async def test_a_compatible_server_gets_only_the_common_parameters(open_client, provider):
    await ask(await open_client())
    [call] = provider.calls
    assert (call.path, call.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert call.headers["content-type"] == "application/json"
    common = {"model": "m", "max_tokens": 200, "temperature": 0, "response_format": FORMAT.body}
    assert call.body == {**common, "messages": list(request().messages)}


@pytest.mark.parametrize("path", ["", "/", "/openai", "/openai/v1/"])
async def test_azure_has_a_v1_route_and_one_by_deployment(open_client, provider, path):
    await ask(await open_client(kind="azure", base_url=provider.origin + path), "REF-1")
    await ask(await open_client(kind="azure", base_url=provider.origin + path, api_version="2024-10-21"), "REF-2")
    v1, older = provider.calls
    assert (v1.path, v1.headers["authorization"]) == ("/openai/v1/chat/completions", f"Bearer {KEY}")
    assert older.path == "/openai/deployments/m/chat/completions?api-version=2024-10-21"
    assert older.headers["api-key"] == KEY
    assert v1.body["max_completion_tokens"] == 200


@pytest.mark.parametrize("in_param", [True, False], ids=["named-in-param", "named-in-message"])
async def test_refused_parameters_are_given_up_and_fail_no_record(open_client, provider, in_param):
    def answer(call):
        for name in {"max_tokens", "temperature", "response_format"} & call.body.keys():
            return api_error(400, message=f"Unsupported: '{name}'.", param=name if in_param else None)
        return {"ref": call.ref}

    provider.answer, client = answer, await open_client()
    await asyncio.gather(*(ask(client, f"REF-{number}") for number in range(10)))
    provider.calls.clear()
    await ask(client, "REF-later")
    assert [call.body.keys() for call in provider.calls] == [{"model", "messages", "max_completion_tokens"}]


async def test_many_calls_refused_a_schema_at_once_fall_back_one_step_to_json_mode(open_client, provider):
    refusal = api_error(400, param="response_format")
    provider.answer = lambda call: refusal if call.body.get("response_format") == FORMAT.body else {}
    provider.latency, client = 0.1, await open_client()
    await asyncio.gather(*(ask(client, f"REF-{number}") for number in range(10)))
    formats = [call.body.get("response_format") for call in provider.calls if call.status == 200]
    assert formats == [{"type": "json_object"}] * 10


@pytest.mark.parametrize("word", ["max_tokens", "temperature", "response_format", "json_schema"])
async def test_a_record_quoted_in_a_400_cannot_change_what_others_send(open_client, provider, word):
    provider.answer = lambda call: api_error(400, message=f"Bad input: {call.text}") if call.ref == "REF-bad" else {}
    client = await open_client()
    await ask(client, "REF-1")
    with pytest.raises(RecordError, match="rejected"):
        await ask(client, f"REF-bad {word}")
    await ask(client, "REF-2")
    assert provider.calls[-1].body | {"messages": None} == provider.calls[0].body | {"messages": None}


async def test_usage_includes_cached_tokens_and_the_wasted_first_try(open_client, provider):
    usage = {"prompt_tokens": 50, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 30}}
    provider.answer = first(completion("{", "length", usage=usage), completion("{}", usage=usage))
    client = await open_client()
    assert (await ask(client)).usage == client._budget.meter.usage == Usage(100, 14, 60)


async def test_a_temperature_of_null_is_not_sent_and_keeps_the_cache_key(open_client, provider):
    await ask(await open_client(temperature=None))
    assert "temperature" not in provider.calls[0].body
    assert cache_key(Provider(model="m", temperature=None), request()) == cache_key(Provider(model="m"), request())
