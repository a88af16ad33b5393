"""The real azure-identity, against a managed-identity endpoint on loopback."""

import asyncio
import logging
import os
import socket
import sys
import time
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from streamproc.config.provider import Provider
from streamproc.config.settings import StoreSettings
from streamproc.errors import ConfigError, ServiceError
from streamproc.llm.connection import connect
from streamproc.llm.identity import quota_id
from tests.llm.clients import ask, until
from tests.support.provider import api_error

pytest.importorskip("azure.identity")

IDENTITY_SECRET = "identity-header-secret"


class Identity:
    def __init__(self):
        self.tokens, self.lifetime, self.refuses = [], 3600, False

    async def handle(self, request):
        if self.refuses or request.headers.get("X-IDENTITY-HEADER") != IDENTITY_SECRET:
            return web.json_response({"error": "invalid_client", "error_description": "AADSTS700016: no"}, status=400)
        self.resource = request.query["resource"]
        self.tokens.append(f"entra-token-number-{len(self.tokens)}")
        expiry = str(int(time.time() + self.lifetime))
        return web.json_response({"access_token": self.tokens[-1], "expires_on": expiry, "resource": self.resource})


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Whatever the library would fall back on, it can neither look up nor connect to another host."""
    strays = []

    def guard(owner, name, host_of):
        real = getattr(owner, name)

        def guarded(*args, **options):
            if host_of(args) != "127.0.0.1":
                strays.append(host_of(args))
                raise OSError("this test may reach only loopback")
            return real(*args, **options)

        monkeypatch.setattr(owner, name, guarded)

    guard(socket, "getaddrinfo", lambda args: args[0])
    guard(socket.socket, "connect", lambda args: args[1][0])
    yield
    assert strays == []


@pytest.fixture(autouse=True)
async def identity(only_loopback, monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith(("AZURE_", "IDENTITY_", "MSI_", "IMDS_", "OPENAI_")) or "PROXY" in name.upper():
            monkeypatch.delenv(name)
    identity = Identity()
    async with RawTestServer(identity.handle, host="127.0.0.1") as server:
        monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")  # so no `az` is started either
        monkeypatch.setenv("IDENTITY_ENDPOINT", str(server.make_url("/token")))
        monkeypatch.setenv("IDENTITY_HEADER", IDENTITY_SECRET)
        monkeypatch.setenv("AZURE_POD_IDENTITY_AUTHORITY_HOST", str(server.make_url("")))
        yield identity


@pytest.fixture
def open_client(provider, tmp_path, monkeypatch):
    monkeypatch.setattr("streamproc.llm.rate_policy._REQUESTS_PER_MINUTE_BEFORE_ANY_ANSWER", 60_000)
    for module in ("limited", "breaker"):
        monkeypatch.setattr(f"streamproc.llm.{module}.backoff", lambda *_, **__: 0.01)

    @asynccontextmanager
    async def open_client(**settings):
        azure = Provider(kind="azure", auth="entra_id", model="m", base_url=provider.origin, **settings)
        async with connect(StoreSettings("test", tmp_path, cache_ttl_days=1), azure) as client:
            yield client

    return open_client


@pytest.mark.parametrize("api_version", [None, "2024-10-21"])
async def test_calls_share_one_token_and_carry_no_key(open_client, identity, provider, monkeypatch, api_version):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "a-key-left-in-the-environment")
    monkeypatch.setenv("AZURE_OPENAI_AD_TOKEN", "a-token-left-in-the-environment")
    async with open_client(api_version=api_version) as client:
        await asyncio.gather(*(ask(client, f"REF-{n}") for n in range(10)))
    (token,) = identity.tokens
    assert identity.resource == "https://cognitiveservices.azure.com"
    sent = {(call.headers["Authorization"], call.headers.get("api-key")) for call in provider.calls}
    assert sent == {(f"Bearer {token}", None)}


async def test_an_expired_token_is_replaced_and_the_quota_stays_the_same(open_client, identity, provider):
    identity.lifetime, quotas = -1, set()
    async with open_client() as client:
        for ref in ("REF-1", "REF-2"):
            await ask(client, ref)
            quotas.add(quota_id(client.model.provider))
    assert len({call.headers["Authorization"] for call in provider.calls}) == 2
    assert len(quotas) == 1


async def test_an_identity_that_never_worked_is_the_operators_to_mend(open_client, identity, provider, caplog):
    caplog.set_level(logging.INFO, "azure.identity")  # as with --verbose
    identity.refuses = True
    async with open_client() as client:
        with pytest.raises(ServiceError, match=r"Entra ID gave no token \(AADSTS700016\); check the managed identity"):
            await ask(client)
    assert not provider.calls
    assert IDENTITY_SECRET not in caplog.text


async def test_a_later_failure_to_get_a_token_is_waited_out(open_client, identity):
    identity.lifetime = -1
    async with open_client() as client:
        await ask(client)
        identity.refuses = True
        waiting = asyncio.gather(*(ask(client, f"REF-{n}") for n in range(2, 8)))
        await until(lambda: "Entra ID gave no token" in (client.status().outages["provider"] or ""))
        identity.refuses = False
        assert len(await waiting) == 6


@pytest.mark.parametrize(("status", "told"), [(401, "Entra ID token was refused"), (403, r"Bearer \[key\]")])
async def test_a_refused_token_is_not_quoted(open_client, identity, provider, status, told):
    provider.answer = lambda call: api_error(status, message=call.headers["Authorization"])
    async with open_client() as client:
        with pytest.raises(ServiceError, match=told) as failure:
            await ask(client)
    assert identity.tokens[0] not in str(failure.value)


async def test_a_missing_extra_says_how_to_install_it(open_client, monkeypatch):
    monkeypatch.setitem(sys.modules, "azure.identity.aio", None)
    with pytest.raises(ConfigError, match=r"pip install '\.\[azure\]'"):
        async with open_client():
            pass


async def test_a_proxy_that_wants_a_login_is_named(open_client, proxy, set_proxy, monkeypatch):
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")
    monkeypatch.setenv("AZURE_AUTHORITY_HOST", f"https://{proxy.address}")  # The proxy refuses before it connects.
    for name in ("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"):
        monkeypatch.setenv(name, "test")
    set_proxy(f"http://{proxy.address}")
    async with open_client() as client:
        with pytest.raises(ServiceError, match="Entra ID cannot be reached: the proxy wants a login"):
            await ask(client)


async def test_a_socks_proxy_is_refused_and_not_spoken_to(open_client, proxy, set_proxy):
    set_proxy(f"socks5://{proxy.address}")
    with pytest.raises(ConfigError, match=r"socks5:// proxy, which Entra ID's client cannot use.*NO_PROXY"):
        async with open_client():
            pass
    assert proxy.protocols == []
