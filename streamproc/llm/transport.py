"""Posts to /chat/completions. The SDK makes the first call, and later ones repeat it on a bare aiohttp session.

So the SDK still decides the address and the headers, while its layers cost no CPU or memory for each record.
"""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from http import HTTPStatus
from typing import NamedTuple

import aiohttp
import httpx2
import openai
from aiohttp.abc import AbstractStreamWriter

CONNECT_SECONDS = 5
_IDLE_SECONDS = 5
"""As in the SDK. A server may close a connection that is idle for longer, just as a call is sent on it."""
_NOT_REPEATED = ("host", "content-length", "accept-encoding", "connection", "cookie", "x-stainless-")
"""The session sets the first ones itself. The last are the SDK's reports on its platform."""
_TLS_RECORD_BYTES = 16_384
_REDIRECTS = range(HTTPStatus.MULTIPLE_CHOICES, HTTPStatus.BAD_REQUEST)
_KEY_OF_NEW_CALL: ContextVar[str | None] = ContextVar("key_of_new_call", default=None)
"""Tells a call from the SDK's other requests, and from a redirect that it follows."""


class HttpResponse(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes


class _Template(NamedTuple):
    key: str
    url: str
    headers: dict[str, str]


class _Body(aiohttp.BytesPayload):
    """Frees its bytes once they are sent. aiohttp would keep them until the answer, for thousands of calls."""

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        body, self._value = memoryview(self._value)[:content_length], b""
        # A TLS connection keeps a buffer as large as its largest write.
        for start in range(0, len(body), _TLS_RECORD_BYTES):
            await writer.write(body[start : start + _TLS_RECORD_BYTES])


class Transport:
    """Proxies and redirects are left to the SDK, which has rules for whom it shows the key."""

    def __init__(self, sdk: openai.AsyncOpenAI, sdk_client: httpx2.AsyncClient, *, has_proxy: bool) -> None:
        self._sdk = sdk
        sdk_client.event_hooks["request"].append(self._take_as_template)
        self._has_proxy = has_proxy
        self._trusts_environment = sdk_client.trust_env
        self._is_redirected = False
        self._template: _Template | None = None
        self._session: aiohttp.ClientSession | None = None

    async def post(self, encode: Callable[[], bytes], key: str) -> HttpResponse:
        """`key` is what the SDK would send now: a token changes. Raises the SDK's and aiohttp's connection errors."""
        if (template := self._template) and template.key == key and not (self._has_proxy or self._is_redirected):
            self._session = session = self._session or _new_session(self._trusts_environment)
            call = session.post(template.url, data=_Body(encode()), headers=template.headers, allow_redirects=False)
            async with call as response:
                if response.status not in _REDIRECTS:
                    return HttpResponse(response.status, response.headers, await response.read())
            self._is_redirected = True
        return await self._post_with_sdk(encode(), key)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _post_with_sdk(self, content: bytes, key: str) -> HttpResponse:
        _KEY_OF_NEW_CALL.set(key)
        try:
            # Not `create`, whose request and response models cost more CPU than all else here.
            response = await self._sdk.post("/chat/completions", cast_to=httpx2.Response, content=content)
        except openai.APIStatusError as error:
            response = error.response
        finally:
            _KEY_OF_NEW_CALL.set(None)
        self._is_redirected = bool(response.history)
        return HttpResponse(response.status_code, response.headers, response.content)

    async def _take_as_template(self, sent: httpx2.Request) -> None:
        """As it leaves, since thousands of calls may begin before it is answered."""
        if (key := _KEY_OF_NEW_CALL.get()) is not None:
            _KEY_OF_NEW_CALL.set(None)
            headers = {name: value for name, value in sent.headers.items() if not name.startswith(_NOT_REPEATED)}
            self._template = _Template(key, str(sent.url), headers)


def _new_session(trusts_environment: bool) -> aiohttp.ClientSession:
    # No limit of connections, since `Reasking` limits the calls. The certificates are those that the SDK trusts.
    certificates = httpx2.create_ssl_context(trust_env=trusts_environment)
    connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS, ssl=certificates)
    timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS)
    return aiohttp.ClientSession(connector=connector, timeout=timeout, cookie_jar=aiohttp.DummyCookieJar())
