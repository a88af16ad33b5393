"""One detail page: fetched unless the site says it is unchanged, and extracted unless its text is."""

import asyncio

from selectolax.lexbor import LexborHTMLParser
from yarl import URL

from streamproc import jsontext
from streamproc.extraction.prompts import Prompts
from streamproc.jsontext import JsonObject
from streamproc.sync.addresses import Addresses
from streamproc.sync.cleaning import record_of
from streamproc.sync.fetching import NOT_MODIFIED, Fetcher, Page
from streamproc.sync.first_reading import first_record_of, say_the_same
from streamproc.sync.linked_sheets import LinkedSheets
from streamproc.sync.listing import Listing
from streamproc.sync.markup import parse_page
from streamproc.sync.model import PageError, PageVersion
from streamproc.sync.settings import SyncSettings
from streamproc.sync.styles import LinkedRules

_LONGEST_VALIDATOR = 500
_DIGEST_PREFIX = "2:"  # the version of the way that pages are read


class PageReader:
    def __init__(
        self, settings: SyncSettings, prompts: Prompts, addresses: Addresses, fetcher: Fetcher, *, reread: bool
    ) -> None:
        self.misread: list[URL] = []
        """Unchanged pages whose rows were extracted from a text that the first release got wrong."""
        self.sheets = LinkedSheets(fetcher)
        self._reread = reread
        self._selector = settings.site.content_selector
        self._addresses = addresses
        self._fetcher = fetcher
        options = settings.extraction.options
        kept = options.keep_source_prefix
        self._recipe = jsontext.digest(prompts.fingerprint, kept, self._selector, *options.keep_source)

    async def read(
        self, url: URL, stored: PageVersion | None, listing: Listing
    ) -> tuple[PageVersion, JsonObject | None]:
        """The record is None if the stored data still holds."""
        current = stored if stored and stored.recipe == self._recipe else None
        page = await self._fetcher.fetch(url, unless=None if _is_of_the_first_release(current) else current)
        # Sites send the visitors of an expired ad there, and that text must not replace the ad's.
        if self._redirects_to_listing(url, page.url, listing):
            raise PageError("redirects to the listing or the home page")
        if current and page.status == NOT_MODIFIED:
            return current, None
        tree = await asyncio.to_thread(parse_page, page)
        linked = await self.sheets.rules_for(tree, page.url)
        return await asyncio.to_thread(self._compare, page, tree, linked, current)

    def _compare(
        self, page: Page, tree: LexborHTMLParser, linked: LinkedRules, current: PageVersion | None
    ) -> tuple[PageVersion, JsonObject | None]:
        record = record_of(tree, self._selector, linked)
        digest = _DIGEST_PREFIX + jsontext.digest(record)
        version = PageVersion(self._recipe, digest, _validator(page, "ETag"), _validator(page, "Last-Modified"))
        if not (current and _is_of_the_first_release(current)):
            return version, None if current and current.content_digest == digest else record
        if jsontext.digest(first := first_record_of(tree, self._selector)) != current.content_digest:
            return version, record
        if say_the_same(first, record):
            return version, None
        if self._reread:
            return version, record
        self.misread.append(page.url)  # only its owner decides to pay for an unchanged page again
        return current, None

    def _redirects_to_listing(self, asked: URL, landed: URL, listing: Listing) -> bool:
        slug = self._addresses.slug_of(landed)
        if slug in listing.details:
            return False
        path = landed.raw_path.strip("/")
        if path == asked.raw_path.strip("/") and set(asked.query.items()) <= set(landed.query.items()):
            return False
        return slug in listing.pages or path in ("", self._addresses.listing.raw_path.strip("/"))


def _is_of_the_first_release(version: PageVersion | None) -> bool:
    return version is not None and not version.content_digest.startswith(_DIGEST_PREFIX)


def _validator(page: Page, header: str) -> str | None:
    """An ETag or date for a conditional request, if it can be sent back unchanged."""
    value = page.headers.get(header, "")
    return value if 0 < len(value) <= _LONGEST_VALIDATOR and value.isascii() and value.isprintable() else None
