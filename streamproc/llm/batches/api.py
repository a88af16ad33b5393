"""The provider's files and batches, over HTTP. Outages are waited out, and a refusal is a ServiceError."""

import asyncio
import itertools
import json
import logging
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import IO, Literal, Self, TypeVar, cast

import aiohttp
import httpx2
import openai

from streamproc import jsontext
from streamproc.config.provider import ProviderKind
from streamproc.errors import ServiceError
from streamproc.llm.endpoint import HttpEndpoint
from streamproc.llm.outcomes import OperatorFault, ProviderFault, RateLimited
from streamproc.llm.responses import read_outcome
from streamproc.outage import Outage, backoff

log = logging.getLogger(__name__)

_T = TypeVar("_T")
_Url = Literal["/v1/chat/completions"]

_SILENT_SECONDS = 300
_FILE_POLL_SECONDS = 2
_PATIENCE_ONCE_REACHED = 3600
_QUEUE_FULL = "token_limit_exceeded"
_NEVER_RUN = ("batch_expired", "batch_cancelled")


class QueueFullError(Exception):
    """The account has too many tokens waiting in batches."""


class GoneError(ServiceError):
    """HTTP 404."""


@dataclass(frozen=True)
class BatchState:
    status: str
    done: int = 0
    result_files: tuple[str, ...] = ()
    is_queue_full: bool = False
    error: str = ""

    @classmethod
    def of(cls, batch: openai.types.Batch) -> Self:
        counts, errors = batch.request_counts, (batch.errors and batch.errors.data) or []
        return cls(
            batch.status.lower(),
            (counts.completed or 0) + (counts.failed or 0) if counts else 0,
            tuple(filter(None, (batch.output_file_id, batch.error_file_id))),
            any(error.code == _QUEUE_FULL for error in errors),
            " ".join(str(errors[0].message or errors[0].code).split()) if errors else "",
        )

    @property
    def has_ended(self) -> bool:
        return self.status in ("completed", "failed", "expired", "cancelled")


class BatchApi:
    def __init__(self, endpoint: HttpEndpoint, patience: float) -> None:
        self._endpoint = endpoint
        self._sdk = endpoint.sdk.with_options(timeout=httpx2.Timeout(_SILENT_SECONDS, connect=5))
        self._outage = Outage("The provider", patience)
        self.is_azure = endpoint.provider.kind is ProviderKind.AZURE
        self._url = "/chat/completions" if self.is_azure else "/v1/chat/completions"

    def request_line(self, line_id: str, body: bytes) -> bytes:
        head = jsontext.to_bytes({"custom_id": line_id, "method": "POST", "url": self._url})
        return head[:-1] + b', "body": ' + body + b"}\n"

    async def upload(self, content: IO[bytes], name: str) -> str:
        async def send(sdk: openai.AsyncOpenAI) -> openai.types.FileObject:
            content.seek(0)
            return await sdk.files.create(file=(name, content.read()), purpose="batch")

        try:
            file = await self._call(send)
        except GoneError:
            raise ServiceError("the provider has no Batch API at this base_url. Run it without --batch") from None
        file_id = file.id
        while str(file.status).lower() in ("pending", "running"):  # Azure checks a file before it can be used
            await asyncio.sleep(_FILE_POLL_SECONDS)
            file = await self._call(lambda sdk: sdk.files.retrieve(file_id))
        return file_id

    async def create(self, file_id: str) -> str:
        tries = itertools.count()

        async def send(sdk: openai.AsyncOpenAI) -> str:
            # A try that seemed to fail may have made the batch.
            if next(tries) and (found := await _find(sdk, file_id)):
                return found
            made = await sdk.batches.create(
                input_file_id=file_id, endpoint=cast(_Url, self._url), completion_window="24h"
            )
            return made.id

        return await self._call(send)

    async def find(self, file_id: str) -> str | None:
        return await self._call(lambda sdk: _find(sdk, file_id))

    async def files_named(self, name: str) -> list[str]:
        """The ids of the uploads with this name. A provider that will not list its files has none."""

        async def search(sdk: openai.AsyncOpenAI) -> list[str]:
            return [file.id async for file in sdk.files.list(purpose="batch") if file.filename == name]

        try:
            return await self._call(search)
        except ServiceError:
            return []

    async def state(self, batch_id: str) -> BatchState:
        return BatchState.of(await self._call(lambda sdk: sdk.batches.retrieve(batch_id)))

    async def cancel(self, batch_id: str) -> bool:
        """Return False if the provider refuses, mostly because the batch has ended."""
        try:
            await self._call(lambda sdk: sdk.batches.cancel(batch_id), conflict_is_final=True)
        except ServiceError:
            return False
        return True

    async def download(self, file_id: str, into: IO[bytes]) -> None:
        async def receive(sdk: openai.AsyncOpenAI) -> None:
            into.seek(0)
            into.truncate()
            async with sdk.files.with_streaming_response.content(file_id) as response:
                async for chunk in response.iter_bytes():
                    into.write(chunk)

        await self._call(receive)
        into.seek(0)

    async def delete(self, file_id: str) -> None:
        try:
            await self._call(lambda sdk: sdk.files.delete(file_id), conflict_is_final=True)
        except GoneError:
            pass
        except ServiceError as error:
            log.warning("%s stays with the provider: %s", file_id, error)

    async def _call(
        self, send: Callable[[openai.AsyncOpenAI], Awaitable[_T]], *, conflict_is_final: bool = False
    ) -> _T:
        """A 409 is tried again, as the SDK does, unless it means that the object's state forbids the request."""
        failures = 0
        while True:
            fault: OperatorFault | ProviderFault | RateLimited | None = await self._endpoint.sign_in()
            if fault is None:
                try:
                    result = await send(self._sdk)
                except openai.APIStatusError as error:
                    if conflict_is_final and isinstance(error, openai.ConflictError):
                        raise ServiceError("the provider refused: it is in use or has ended (HTTP 409)") from None
                    fault = self._passing_fault(error)
                except (openai.APIConnectionError, httpx2.TransportError, aiohttp.ClientError, TimeoutError) as error:
                    fault = self._endpoint.connection_fault(error)
                else:
                    self._outage.end()
                    self._outage.patience = max(self._outage.patience, _PATIENCE_ONCE_REACHED)
                    return result
            if isinstance(fault, OperatorFault):
                raise ServiceError(f"the provider refused: {fault.reason}")
            self._outage.report(fault.reason)
            await asyncio.sleep(backoff(failures := failures + 1, first=1, longest=60))

    def _passing_fault(self, error: openai.APIStatusError) -> RateLimited | ProviderFault:
        if error.code == _QUEUE_FULL:  # Azure says so at once, and OpenAI when the batch has failed
            raise QueueFullError
        outcome = read_outcome(error.status_code, error.response.content, self._endpoint.key)
        if isinstance(outcome, RateLimited | ProviderFault):
            return outcome
        reason = getattr(outcome, "reason", None) or f"HTTP {error.status_code}"
        raise (GoneError if error.status_code in (404, 405) else ServiceError)(f"the provider refused: {reason}")


async def _find(sdk: openai.AsyncOpenAI, file_id: str) -> str | None:
    async for batch in sdk.batches.list(limit=100):
        if batch.input_file_id == file_id:
            return batch.id
    return None


def responses_in(file: IO[bytes]) -> Iterator[tuple[str, int, bytes]]:
    """Each line's id, status and body. Requests that were never run are left out."""
    for text in filter(bytes.strip, file):
        try:
            line = json.loads(text)
            response, error = line.get("response") or {}, line.get("error") or {}
            body = response.get("body") or {"error": error}
            if error.get("code") not in _NEVER_RUN:
                yield str(line["custom_id"]), int(response.get("status_code") or 500), json.dumps(body).encode()
        except (ValueError, KeyError, AttributeError):
            raise ServiceError("the provider's results of a batch cannot be read. Run it again") from None
