"""Requests to the registry: which failures are an outage, and which are an answer."""

import asyncio
import itertools
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any, TypeVar

import httpx2
from confluent_kafka.schema_registry import AsyncSchemaRegistryClient, Schema, SchemaRegistryError

from streamproc.config.message_formats import SchemaRegistry
from streamproc.errors import ServiceError
from streamproc.network import PROXY_LOGIN_REFUSED, check_httpx_environment, proxy_login_problem
from streamproc.outage import Outage, backoff
from streamproc.stream.credentials import tls_context

_T = TypeVar("_T")

_ANSWER_SECONDS = 10
_LONGEST_REASON = 600
_DENIED_ON_SUBJECT = 40301  # The message with this code names the operation and the subject.
_CHECK_URL = "it does not answer as a schema registry does. Check kafka.schema_registry.url"
_REFUSALS = (HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY)


class RefusedError(ServiceError):
    """The registry works, and will not do this. The text is its reason."""


class DeniedError(RefusedError):
    """The registry answered 403, because the user lacks a right."""


class Connection:
    def __init__(self, settings: SchemaRegistry, patience: float) -> None:
        check_httpx_environment()
        self.outage = Outage(f"The schema registry at {settings.url}", patience)
        self._client: Any = AsyncSchemaRegistryClient(_client_settings(settings))
        self._one_at_a_time = asyncio.Lock()

    async def close(self) -> None:
        await self._client.aclose()

    async def ask(self, request: Callable[[Any], Awaitable[_T]], *, raise_if_denied: bool = False) -> _T | None:
        """Return None if the registry has no such thing, and wait out an outage.

        A denial counts as an outage, which ends when the right is granted. With `raise_if_denied` it is a DeniedError.
        """
        async with self._one_at_a_time:
            try:
                for failures in itertools.count(1):
                    try:
                        answer = await self._ask_once(request, raise_if_denied)
                    # The last three come from an answer of another shape, such as a proxy's page.
                    except (SchemaRegistryError, httpx2.HTTPError, OSError, ValueError, AttributeError, TypeError) as e:
                        self.outage.report(_reason(e))
                        await asyncio.sleep(backoff(failures))
                    else:
                        break
            except asyncio.CancelledError:
                self.outage.reason = None  # nothing waits for it any more, so nothing would notice its return
                raise
            except RefusedError:
                self.outage.end()
                raise
        self.outage.end()
        return answer

    async def register(self, subject: str, definition: Schema, *, needs_right_to_read: bool = True) -> int:
        """Return the schema's id, or raise RefusedError. A schema that the subject has needs no right to write."""
        found = None
        with suppress(DeniedError):  # The right to write does not always include the right to read.
            found = await self.ask(
                lambda client: client.lookup_schema(subject, definition), raise_if_denied=not needs_right_to_read
            )
        if found and found.schema_id is not None:
            return int(found.schema_id)
        schema_id: int | None = await self.ask(
            lambda client: client.register_schema(subject, definition), raise_if_denied=True
        )
        if schema_id is None:
            raise RefusedError("it takes no new schemas")
        return schema_id

    async def _ask_once(
        self, request: Callable[[Any], Awaitable[_T]], raise_if_denied: bool, *, is_registry: bool = False
    ) -> _T | None:
        await self._client.clear_caches()  # they would mix up the two spellings of one Protobuf schema
        try:
            return await request(self._client)
        except SchemaRegistryError as error:
            status = error.http_status_code
            if status in _REFUSALS:
                raise RefusedError(_explanation(error)) from None
            if status == HTTPStatus.FORBIDDEN and raise_if_denied:
                raise DeniedError(_explanation(error)) from None
            if status != HTTPStatus.NOT_FOUND:
                raise
            if is_registry or error.error_code in range(40400, 40500):
                return None
        # A 404 without one of the registry's own codes may be a proxy's, or a wrong URL's. That is no record's fault.
        await list_types(self._client)
        return await self._ask_once(request, raise_if_denied, is_registry=True)


async def list_types(client: Any) -> list[str]:
    """The cheapest request that only a registry answers."""
    types = await client.get_schema_types()
    if not isinstance(types, list):
        raise TypeError
    return types


def _client_settings(settings: SchemaRegistry) -> dict[str, Any]:
    tls, system = settings.tls, ssl.get_default_verify_paths()
    if tls:
        tls_context(tls, "kafka.schema_registry.tls")  # the client takes only paths, and explains no fault in them
    paths = {
        "ssl.ca.location": (tls and tls.ca_file) or system.cafile or system.capath,
        "ssl.certificate.location": tls and tls.cert_file,
        "ssl.key.location": tls and tls.key_file,
    }
    login = settings.password and f"{settings.username}:{settings.password.get_secret_value()}"
    optional = {name: str(value) for name, value in (paths | {"basic.auth.user.info": login}).items() if value}
    return {"url": settings.url, "timeout": _ANSWER_SECONDS, "max.retries": 0} | optional


def _explanation(error: SchemaRegistryError) -> str:
    return str(error.error_message)[:_LONGEST_REASON].rstrip(".")


def _reason(error: Exception) -> str:
    if isinstance(error, httpx2.TimeoutException):
        return "no answer in time"
    if isinstance(error, httpx2.ProxyError) and (refusal := proxy_login_problem(error)):
        return refusal
    if isinstance(error, httpx2.HTTPError | OSError):
        problem = str(error).rstrip(".") or type(error).__name__
        is_tls = "SSL" in problem or "TLS" in problem
        return f"{problem}. Check kafka.schema_registry.url and its tls" if is_tls else problem
    if isinstance(error, SchemaRegistryError) and error.error_code == _DENIED_ON_SUBJECT and error.error_message:
        return f"it denied access ({_explanation(error)}). Give kafka.schema_registry.username that right"
    status = error.http_status_code if isinstance(error, SchemaRegistryError) else None
    if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
        return PROXY_LOGIN_REFUSED
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return f"it denied access (HTTP {status}). Check kafka.schema_registry.username, its password and its rights"
    return f"HTTP {status}" if status and (status >= 500 or status in (408, 429)) else _CHECK_URL
