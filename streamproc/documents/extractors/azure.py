"""Azure AI Document Intelligence, through its SDK."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from azure.ai.documentintelligence.aio import DocumentIntelligenceClient
from azure.ai.documentintelligence.models import AnalyzeResult
from azure.core.credentials import AzureKeyCredential
from azure.core.exceptions import AzureError, HttpResponseError

from streamproc.config.documents import DocumentIntelligence
from streamproc.config.fields import key_in
from streamproc.documents.extractors.azure_markdown import plain_markdown
from streamproc.documents.extractors.pages import ExtractionJob, Pages
from streamproc.documents.extractors.parser import PdfParser
from streamproc.documents.model import DocumentError, page_ranges
from streamproc.errors import ServiceError
from streamproc.network import PROXY_LOGIN_REFUSED, check_aiohttp_environment, proxy_login_problem

_SERVICE = "Azure Document Intelligence"
# 200 is the status of the poll which says that the analysis has failed.
_BAD_FILE_STATUSES = (200, 400, 413, 415)
_NOT_ANALYSED = "Azure did not analyse it (its free tier reads two pages of a file)"


def _stop_at_407(response: Any) -> None:
    """A proxy answers a request without TLS itself, and the SDK would lose that answer's status."""
    if response.http_response.status_code == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
        raise ServiceError(f"{_SERVICE} cannot be reached: {PROXY_LOGIN_REFUSED}")


@dataclass(frozen=True)
class AzureExtractor:
    parser: PdfParser
    keep_headers_footers: bool
    settings: DocumentIntelligence

    @property
    def identity(self) -> list[object]:
        return ["azure", self.keep_headers_footers, self.settings.model]

    async def extract(self, job: ExtractionJob) -> Pages:
        numbers = range(1, await self.parser.count_pages(job.file) + 1)
        key = key_in(self.settings.api_key_env, required=True)
        check_aiohttp_environment(self.settings.endpoint, f"the client of {_SERVICE}")
        try:
            async with (
                asyncio.timeout(self.settings.timeout_seconds),
                DocumentIntelligenceClient(
                    self.settings.endpoint, AzureKeyCredential(key), retry_total=4, raw_response_hook=_stop_at_407
                ) as client,
            ):
                result = await self._resume(client, job) or await self._analyse(client, job)
        except TimeoutError:
            raise ServiceError(f"{_SERVICE} did not finish within {self.settings.timeout_seconds:g} s") from None
        except json.JSONDecodeError:  # The SDK reads every error page as JSON.
            raise ServiceError(f"{_SERVICE} answered with an error page. Check its endpoint and the proxy") from None
        except AzureError as error:
            if problem := proxy_login_problem(error):
                raise ServiceError(f"{_SERVICE} cannot be reached: {problem}") from None
            status = error.status_code if isinstance(error, HttpResponseError) else None
            said = " ".join(str(error.message).replace(key, "[key]").split())[:300]
            if status not in _BAD_FILE_STATUSES:
                raise ServiceError(f"{_SERVICE} refused or cannot be reached: {said}") from None
            await job.save_receipt(None)
            raise DocumentError(f"{_SERVICE} could not read the file: {said}") from None
        pages = await asyncio.to_thread(self._pages_of, result)
        if earlier := job.earlier:
            pages |= {number: text for number, text in enumerate(earlier.markdown, 1) if number not in earlier.errors}
        return Pages([pages.get(n, "") for n in numbers], {n: _NOT_ANALYSED for n in numbers if n not in pages})

    async def _resume(self, client: DocumentIntelligenceClient, job: ExtractionJob) -> AnalyzeResult | None:
        """An analysis that an earlier process paid for. Azure keeps it for a day."""
        if job.receipt:
            with suppress(ValueError):  # the receipt of another version of the SDK
                try:
                    return await (await self._begin(client, b"", continuation_token=job.receipt)).result()  # type: ignore[no-any-return]
                except HttpResponseError as error:
                    if error.status_code != 404:
                        raise
        return None

    async def _analyse(self, client: DocumentIntelligenceClient, job: ExtractionJob) -> AnalyzeResult:
        """Azure charges for each page, so a second try asks only for the pages that the first one left out."""
        wanted = page_ranges([*job.earlier.errors]).replace(" ", "") if job.earlier else None
        poller = await self._begin(client, await asyncio.to_thread(job.file.read_bytes), pages=wanted)
        await job.save_receipt(poller.continuation_token())
        return await poller.result()  # type: ignore[no-any-return]

    async def _begin(self, client: DocumentIntelligenceClient, content: Any, **options: Any) -> Any:
        # Offsets count what Python counts. The default, text elements, would shift pages after any accent or emoji.
        return await client.begin_analyze_document(
            self.settings.model,
            content,
            output_content_format="markdown",
            string_index_type="unicodeCodePoint",
            **options,
        )

    def _pages_of(self, result: AnalyzeResult) -> dict[int, str]:
        """A page runs up to the next one, so that nothing between their spans is lost."""
        starts = {page.page_number: min(span.offset for span in page.spans) for page in result.pages if page.spans}
        content, cuts = result.content, [0, *sorted(starts.values())[1:], None]
        texts = {
            number: plain_markdown(content[cuts[n] : cuts[n + 1]], self.keep_headers_footers)
            for n, number in enumerate(sorted(starts, key=starts.__getitem__))
        }
        return {page.page_number: "" for page in result.pages} | texts
