"""Calls after the first bypass the SDK, and must look to a server just like the SDK's."""

import asyncio

import pytest

from streamproc import jsontext
from tests.llm.clients import KEY, ask, first, request
from tests.support.provider import DROP, Response, SimulatedProvider
from tests.support.waiting import wait_until


def by_sdk(calls):
    return ["x-stainless-lang" in call.headers for call in calls]


@pytest.mark.parametrize(
    ("settings", "sign_in"),
    [({}, {"authorization": f"Bearer {KEY}"}), ({"kind": "azure", "api_version": "2024-10-21"}, {"api-key": KEY})],
)
async def test_later_calls_have_the_address_and_headers_of_the_first(
    open_client, provider, monkeypatch, settings, sign_in
):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    client = await open_client(**settings)
    for text in ("REF-1", "REF-22 is longer"):
        await ask(client, text)
    one, two = provider.calls
    assert by_sdk(provider.calls) == [True, False]
    assert (two.path, two.ref) == (one.path, "REF-22")
    expected = sign_in | {"openai-organization": "org-1", "content-type": "application/json"}
    assert {name: two.headers[name] for name in expected} == expected


async def test_calls_bypass_the_sdk_while_the_first_is_still_unanswered(open_client, provider):
    client = await open_client()
    provider.hold("REF-1")
    slow = asyncio.create_task(ask(client, "REF-1"))
    await asyncio.to_thread(wait_until, lambda: provider.calls, 30, "the first call")
    await ask(client, "REF-2")
    provider.release("REF-1")
    await slow
    assert by_sdk(provider.calls) == [True, False]


async def test_calls_return_to_the_first_address_when_a_redirect_ends(open_client, provider):
    client = await open_client()
    with SimulatedProvider() as other:
        provider.answer = first(*[Response(307, b"", {"location": f"{other.url}/chat/completions"})] * 2)
        for number in range(4):
            await ask(client, f"REF-{number}")
    assert [call.ref for call in other.calls] == ["REF-0", "REF-1"]
    assert by_sdk(provider.calls) == [True, True, True, False]


async def test_a_broken_connection_after_the_first_call_is_tried_again(open_client, provider):
    provider.answer = first({"ref": "REF-1"}, DROP)
    client = await open_client()
    await ask(client, "REF-1")
    assert "REF-2" in (await ask(client, "REF-2")).content
    assert [call.ref for call in provider.calls] == ["REF-1", "REF-2", "REF-2"]


async def test_a_later_redirect_is_followed_without_showing_the_key_to_another_server(open_client, provider):
    client = await open_client(kind="azure", api_version="2024-10-21")
    await ask(client, "REF-1")
    with SimulatedProvider() as other:
        provider.answer = lambda _: Response(307, b"", {"location": f"{other.url}/chat/completions"})
        replies = [await ask(client, text) for text in ("REF-2", "REF-3")]
    assert [reply.content for reply in replies] == ['{"ref": "REF-2"}', '{"ref": "REF-3"}']
    assert not any("api-key" in call.headers for call in other.calls)


@pytest.mark.parametrize(("no_proxy", "through_proxy"), [("", 3), ("127.0.0.1", 0)])
async def test_every_call_goes_through_the_proxy_unless_its_host_is_exempt(
    open_client, provider, monkeypatch, no_proxy, through_proxy
):
    with SimulatedProvider() as proxy:
        monkeypatch.setenv("http_proxy", proxy.origin)
        monkeypatch.setenv("no_proxy", no_proxy)
        client = await open_client()
        await ask(client, "REF-0")
        await asyncio.gather(ask(client, "REF-1"), ask(client, "REF-2"))
    assert (len(proxy.calls), len(provider.calls)) == (through_proxy, 3 - through_proxy)


@pytest.mark.parametrize("text", ["plain", 'a "quote",\n\\ and \u20ac', "\ud800"], ids=range(3))
def test_the_text_of_the_messages_is_their_json(text):
    asked = request(text).followed_by(text, text)
    assert asked.messages_text == jsontext.to_text(asked.messages)
