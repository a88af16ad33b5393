"""The clients of the schema registry and of OAuth behind a proxy. Other clients are tested with their packages."""

import ssl

import pytest

from streamproc import ConfigError, ServiceError
from streamproc.config.kafka_security import Sasl
from streamproc.config.message_formats import SchemaRegistry
from streamproc.stream.codecs.registry.connection import Connection, list_types
from streamproc.stream.tokens.oauth import OAuthClient
from streamproc.stream.tokens.source import TokenError
from tests.support.local_site import LocalSite
from tests.support.responses import raw


class Service(LocalSite):
    def answer(self, visit):
        return raw(200, ["AVRO"] if visit.method == "GET" else {"access_token": "a-token"})


@pytest.fixture
def service():
    with Service() as server:
        yield server


async def ask_registry(url):
    connection = Connection(SchemaRegistry(url=url), patience=0)
    try:
        return await connection.ask(list_types)
    finally:
        await connection.close()


async def ask_for_token(url):
    sasl = Sasl(mechanism="OAUTHBEARER", token_url=url, client_id="me", client_secret="secret")
    return OAuthClient(sasl, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)).request_token().text


@pytest.mark.parametrize(("ask", "answer"), [(ask_registry, ["AVRO"]), (ask_for_token, "a-token")])
async def test_a_socks_proxy_is_used(service, proxy, set_proxy, ask, answer):
    set_proxy(f"socks5://{proxy.login}@{proxy.address}")
    assert (await ask(service.origin), proxy.protocols) == (answer, ["socks"])


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(("ask", "error"), [(ask_registry, ServiceError), (ask_for_token, TokenError)])
async def test_a_proxy_that_wants_a_login_is_named(service, proxy, set_proxy, ask, error, scheme):
    set_proxy(f"http://{proxy.address}")
    with pytest.raises(error, match="proxy wants a login"):
        await ask(service.origin.replace("http", scheme))


@pytest.mark.parametrize("ask", [ask_registry, ask_for_token])
async def test_a_missing_certificate_file_is_named(service, tmp_path, monkeypatch, ask):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    with pytest.raises(ConfigError, match="SSL_CERT_FILE names"):
        await ask(service.origin)
