"""Calls to the provider through a proxy, and mistakes in the variables that set a proxy or the trusted certificates."""

import asyncio
import gc

import pytest

from streamproc import ConfigError, ServiceError
from streamproc.config.provider import Provider
from streamproc.llm.endpoint import HttpEndpoint
from streamproc.outage import FOREVER
from tests.llm.clients import ask, request, until
from tests.support.ports import free_port
from tests.support.provider import SimulatedProvider, private_tls
from tests.support.proxies import LoopbackProxy

LOGIN = "me:s3cret"

pytestmark = [
    # The SDK passes a proxy's login to aiohttp in a way that aiohttp 4 will drop.
    pytest.mark.filterwarnings("ignore:.*(BasicAuth|proxy_auth).* is deprecated:DeprecationWarning"),
    # httpcore leaves a socket to the garbage collector when a SOCKS login is refused.
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
]


@pytest.fixture(autouse=True)
def _collect_sockets():
    """Otherwise their warnings would fail a later test."""
    yield
    gc.collect()


@pytest.fixture(params=["http", "https"])
def target(request, tmp_path, monkeypatch):
    """The provider. An HTTP proxy forwards a plain request, but opens a tunnel for one with TLS."""
    tls = private_tls(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with SimulatedProvider(tls=tls if request.param == "https" else None) as simulated:
        yield simulated


@pytest.mark.parametrize("scheme", ["http", "socks5", "socks5h"])
async def test_calls_go_through_a_proxy_in_its_own_protocol(open_client, target, proxy, set_proxy, scheme):
    set_proxy(f"{scheme}://{LOGIN}@{proxy.address}")
    client = await open_client(base_url=target.url)
    assert [(await ask(client, f"REF-{n}")).content for n in range(3)] == [f'{{"ref": "REF-{n}"}}' for n in range(3)]
    assert set(proxy.protocols) == {"http" if scheme == "http" else "socks"}
    assert all("x-stainless-lang" in call.headers for call in target.calls), "no call bypasses the SDK and its proxy"


@pytest.mark.parametrize("login", ["", "me:wr0ng@"])
@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_refused_login_stops_a_run_and_names_the_remedy(open_client, target, proxy, set_proxy, scheme, login):
    set_proxy(f"{scheme}://{login}{proxy.address}")
    with pytest.raises(ServiceError, match=rf"proxy wants a login.*{scheme}://USER:PASSWORD@") as failure:
        await ask(await open_client(base_url=target.url))
    assert "wr0ng" not in str(failure.value)
    assert (len(proxy.protocols), target.calls) == (1, [])


async def test_a_worker_waits_until_the_proxy_takes_its_login(open_client, target, proxy, set_proxy):
    set_proxy(f"http://me:new@{proxy.address}")
    worker = await open_client(base_url=target.url, patience=FOREVER)
    waiting = asyncio.create_task(ask(worker))
    await until(lambda: "HTTP 407" in (worker.status().outages["provider"] or ""))
    proxy.login = "me:new"
    assert "REF-1" in (await waiting).content


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_proxy_that_is_down_is_named_without_its_login(open_client, target, set_proxy, scheme):
    set_proxy(f"{scheme}://{LOGIN}@127.0.0.1:{(port := free_port())}")
    with pytest.raises(
        ServiceError, match=rf"no connection .* through the proxy 127\.0\.0\.1:{port} in HTTP"
    ) as failure:
        await ask(await open_client(base_url=target.url))
    assert "s3cret" not in str(failure.value)


@pytest.mark.parametrize("url", [f"socks4://{LOGIN}@127.0.0.1:1", "http://me:s3cret/@127.0.0.1:1", "http://"])
async def test_a_proxy_that_cannot_be_used_is_refused_at_the_start(open_client, set_proxy, url):
    set_proxy(url)
    with pytest.raises(ConfigError, match="_PROXY names no proxy that can be used") as failure:
        await open_client()
    assert "s3cret" not in str(failure.value)


@pytest.mark.parametrize(("content", "fault"), [(None, "cannot be read"), ("no PEM", "holds no certificate")])
async def test_a_bad_certificate_file_is_named(open_client, tmp_path, monkeypatch, content, fault):
    file = tmp_path / "ca.pem"
    if content:
        file.write_text(content)
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    with pytest.raises(ConfigError, match=f"SSL_CERT_FILE names {file}, which {fault}"):
        await open_client()


async def test_a_missing_certificate_folder_is_named(open_client, tmp_path, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "absent"))
    with pytest.raises(ConfigError, match=r"SSL_CERT_DIR names .*absent, which is no folder"):
        await open_client()


async def test_records_for_the_local_model_never_go_to_a_proxy(provider, set_proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    with LoopbackProxy() as proxy:
        set_proxy(f"http://{proxy.address}")
        endpoint = HttpEndpoint(Provider(kind="local"), local_url=provider.url)
        for text in ("REF-1", "REF-2"):
            await endpoint.send(request(text))
        await endpoint.close()
    assert ([call.ref for call in provider.calls], proxy.protocols) == (["REF-1", "REF-2"], [])
