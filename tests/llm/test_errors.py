"""The error table, over real HTTP."""

import asyncio
import contextlib
import json

import pytest

from streamproc.errors import ConfigError, RecordError, ServiceError
from streamproc.outage import FOREVER
from tests.llm.clients import KEY, ask, first, request, until
from tests.support.ports import free_port
from tests.support.provider import DROP, api_error, completion, raw

PASSING = {
    "rate-limit": api_error(429, "rate_limit_exceeded", headers={"retry-after-ms": "1"}),
    "slow-down": api_error(429, "slow_down"),
    "500": api_error(500),
    "502-html": raw(502, "<html>Bad gateway</html>"),
    "408": api_error(408),
    "dropped": DROP,
    "200-html": raw(200, "<html>Welcome</html>"),
    "200-broken-json": raw(200, '{"choices": [{'),
    "200-error": raw(200, {"error": {"message": "Upstream failed."}}),
    "200-null-choices": raw(200, {"choices": None}),
    "200-no-choices": raw(200, {"choices": []}),
    "200-bad-gzip": raw(200, "not gzip", {"content-encoding": "gzip"}),
}
HOPELESS = {
    "too-large": (api_error(429, "rate_limit_exceeded", "Request too large for m"), "request_too_large"),
    "413": (raw(413, "<html>"), "request_too_large"),
    "openai-context": (api_error(400, "context_length_exceeded"), "context_length"),
    "vllm-context": (raw(400, {"message": "This model's maximum context length is 8 tokens."}), "context_length"),
    "llama-context": (api_error(400, type="exceed_context_size_error"), "context_length"),
    "prompt-filtered": (api_error(400, "content_filter"), "content_filter"),
    "reply-filtered": (completion(None, "content_filter"), "content_filter"),
    "refusal": (completion(None, refusal="No."), "refusal"),
}
FOR_THE_OPERATOR = {
    "credit": (api_error(429, "any_code", type="insufficient_quota"), "no credit"),
    "401": (api_error(401), "key was refused"),
    "403": (api_error(403), "denied"),
    "404": (api_error(404, "model_not_found"), "check model"),
}


@pytest.mark.parametrize("reply", PASSING.values(), ids=PASSING)
async def test_a_passing_fault_is_tried_again(open_client, provider, reply):
    provider.answer = first(reply)
    assert json.loads((await ask(await open_client())).content) == {"ref": "REF-1"}
    assert len(provider.calls) == 2


@pytest.mark.parametrize(("reply", "cause"), HOPELESS.values(), ids=HOPELESS)
async def test_a_hopeless_record_fails_after_one_call_and_is_not_cached(open_client, provider, reply, cause):
    provider.answer, client = first(reply), await open_client()
    with pytest.raises(RecordError) as failure:
        await ask(client)
    assert (failure.value.cause, len(provider.calls)) == (cause, 1)
    assert not (await ask(client)).cached


@pytest.mark.parametrize(("reply", "says"), FOR_THE_OPERATOR.values(), ids=FOR_THE_OPERATOR)
async def test_an_operators_fault_stops_a_run_and_pauses_a_worker(open_client, provider, reply, says):
    provider.answer = lambda call: reply
    with pytest.raises(ServiceError, match=says):
        await ask(await open_client(), "REF-0")
    assert [call.ref for call in provider.calls if call.ref] == ["REF-0"]
    assert len(provider.calls) <= 2, "at most one health check"

    worker = await open_client(patience=FOREVER)
    waiting = asyncio.create_task(ask(worker))
    await until(lambda: says in (worker.status().outages["provider"] or ""))
    provider.answer = first()
    assert "REF-1" in (await waiting).content
    assert worker.status().outages["provider"] is None


async def test_a_cut_off_reply_gets_one_larger_cap(open_client, provider):
    cut_off = completion('{"ref": "RE', "length")
    provider.answer, client = first(cut_off, cut_off, cut_off), await open_client()
    with pytest.raises(RecordError, match="truncated"):
        await ask(client)
    assert "REF-1" in (await ask(client)).content
    assert [call.output_cap for call in provider.calls] == [200, 2048, 200, 2048]


def thinking(content: str | None, finish: str, tokens: int):
    return completion(content, finish, usage={"completion_tokens_details": {"reasoning_tokens": tokens}})


async def test_a_reasoning_model_gets_room_for_later_records(open_client, provider):
    provider.answer, client = first(thinking(None, "length", 200), thinking("{}", "stop", 500)), await open_client()
    await ask(client, "REF-1")
    await ask(client, "REF-2")
    assert [call.output_cap for call in provider.calls] == [200, 16_384, 1200]


async def test_a_record_that_thinks_without_end_does_not_raise_the_cap_for_others(open_client, provider):
    provider.answer = first(thinking(None, "length", 200), thinking(None, "length", 16_384))
    client = await open_client()
    with pytest.raises(RecordError, match="truncated"):
        await ask(client, "REF-1")
    await ask(client, "REF-2")
    assert provider.calls[-1].output_cap == 200


async def test_a_refusal_of_the_larger_cap_fails_the_record_and_not_the_run(open_client, provider):
    too_large = api_error(400, message="max_tokens is too large: 2048.", param="max_tokens")
    provider.answer = lambda call: too_large if call.output_cap > 1000 else completion("{", "length")
    with pytest.raises(RecordError, match="too large"):
        await ask(await open_client())


async def test_an_unreadable_reply_is_asked_about_once(open_client, provider):
    provider.answer, client = first("Sure!", "Of course!"), await open_client()
    with pytest.raises(RecordError, match="unreadable_reply"):
        await ask(client)
    assert provider.calls[1].contents()[-2:] == ["Sure!", "Send JSON."]
    assert not (await ask(client)).cached


async def test_a_prompt_beyond_the_context_window_is_never_sent(open_client, provider):
    with pytest.raises(RecordError, match="context_length"):
        await ask(await open_client(context_window=1000), "x" * 2500)
    assert not provider.calls


async def test_lone_surrogates_pass_in_both_directions(open_client, provider):
    provider.answer, client = first(completion("{\ud83d}")), await open_client()
    replies = [await ask(client, "REF-1 \ud83d") for _ in range(2)]
    assert [call.contents("user") for call in provider.calls] == [["REF-1 ?"]]
    assert [reply.content for reply in replies] == ["{\ud83d}"] * 2


@pytest.mark.parametrize("status", [400, 401, 403, 404, 413, 500, 200])
async def test_the_key_is_never_in_an_error(open_client, provider, status):
    said = f"{'.' * 285} {KEY}"  # across the place where a long message is cut
    body = {"error": {"message": said}, "choices": [{"message": {"refusal": said}}]}
    provider.answer = lambda call: raw(status, json.dumps(body).replace("/", "\\/"))
    with pytest.raises(ServiceError) as failure:
        await (await open_client()).probe(request())
    assert KEY[:7] not in str(failure.value)


@pytest.mark.parametrize("key", ["", "sk-secret\nmore", "sk-secret…"])
async def test_a_missing_or_mangled_key_is_named_but_not_quoted(open_client, monkeypatch, key):
    monkeypatch.setenv("TEST_KEY", key)
    with pytest.raises(ConfigError, match="TEST_KEY") as failure:
        await open_client()
    assert "secret" not in str(failure.value)


async def test_an_address_where_nothing_listens_ends_a_run_without_using_its_patience(open_client):
    client = await open_client(base_url=f"http://127.0.0.1:{free_port()}/v1", patience=3600)
    with pytest.raises(ServiceError, match=r"check base_url: no connection to 127\.0\.0\.1"):
        await ask(client)


async def test_dropped_connections_at_the_start_are_not_taken_for_a_wrong_address(open_client, provider):
    provider.answer = first(*[DROP] * 10)
    assert "REF-1" in (await ask(await open_client())).content


@pytest.mark.parametrize(("spaces", "says"), [(10_000, "no answer within"), (1, "broke")], ids=["trickles", "ends"])
async def test_a_body_that_never_arrives_whole_is_the_providers_fault(open_client, spaces, says):
    hung_up = asyncio.Event()

    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: 100000\r\n\r\n")
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            for _ in range(spaces):
                writer.write(b" ")
                await writer.drain()
                await asyncio.sleep(0.02)
        hung_up.set()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        client = await open_client(base_url=url, timeout_seconds=0.5 if spaces > 1 else 30)
        with pytest.raises(ServiceError, match=says):
            await client.probe(request())
        await until(hung_up.is_set)


async def test_openais_own_key_goes_to_another_server_only_if_that_is_asked_for(open_client, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-proj-0123456789")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    provider.answer = lambda call: {} if key in call.headers["authorization"] else api_error(401)
    with pytest.raises(ServiceError, match=r"OPENAI_API_KEY was not sent.*api_key_env"):
        await ask(await open_client(api_key_env=None), "REF-1")
    await ask(await open_client(api_key_env="OPENAI_API_KEY"), "REF-2")
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    await ask(await open_client(api_key_env=None), "REF-3")
    assert [call.status for call in provider.calls] == [401, 200, 200]
