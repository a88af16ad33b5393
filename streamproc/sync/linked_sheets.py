"""Fetches the style sheets that pages link to, since these may hide text or strike it out."""

import asyncio
import re

from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode
from yarl import URL

from streamproc.sync.addresses import resolve
from streamproc.sync.fetching import Fetcher, Page
from streamproc.sync.markup import base_of
from streamproc.sync.model import PageError, TemporaryPageError
from streamproc.sync.styles import LinkedRules, Rule, applies_on_screen, read_linked_sheet, sheet_elements

_MOST_SHEETS_OF_A_PAGE = 200
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_IMPORT = re.compile(
    r"""@import\s*(?:url\(\s*)?["']?(?P<address>[^"'()\s]{1,2000}?)["']?\s*\)?(?P<media>(?<=["')])[^;"']{0,200}|);""",
    re.IGNORECASE,
)


class LinkedSheets:
    """Serves one run, in which each sheet is fetched and parsed once."""

    def __init__(self, fetcher: Fetcher) -> None:
        self.unread: dict[URL, str] = {}
        """Why each of these sheets cannot be had. Pages are read without them, as a browser would show them."""
        self._fetcher = fetcher
        self._sheets: dict[URL, tuple[list[URL], list[Rule]] | str] = {}
        self._fetching = asyncio.Lock()

    async def rules_for(self, tree: LexborHTMLParser, page_url: URL) -> LinkedRules:
        """Raises PageError if a sheet is missing only for now, since the page's text would change with it."""
        base, seen = base_of(tree, page_url), set[URL]()
        rules = LinkedRules()
        for element in sheet_elements(tree):
            if element.tag == "link":
                addresses = [resolve(base, element.attributes["href"] or "")]
            else:
                addresses = [*_imports(element.text(), base)]
            rules[element.mem_id] = [rule for url in addresses if url for rule in await self._with_imports(url, seen)]
        return rules

    async def _with_imports(self, url: URL, seen: set[URL]) -> list[Rule]:
        if url in seen or (url.host or "").startswith("fonts."):  # The sheets of font services hold only fonts.
            return []
        seen.add(url)
        if len(seen) > _MOST_SHEETS_OF_A_PAGE:
            raise PageError(f"has more than {_MOST_SHEETS_OF_A_PAGE} style sheets")
        if url not in self._sheets:
            async with self._fetching:
                if url not in self._sheets:  # Another page may have fetched it while this one waited.
                    self._sheets[url] = await self._fetch(url)
        if isinstance(sheet := self._sheets[url], str):
            raise PageError(sheet)
        imports, own_rules = sheet
        return [rule for imported in imports for rule in await self._with_imports(imported, seen)] + own_rules

    async def _fetch(self, url: URL) -> tuple[list[URL], list[Rule]] | str:
        """Return the sheet's imports and its own rules, or a text that says why it is missing for now."""
        try:
            return await asyncio.to_thread(_parse, await self._fetcher.fetch(url, accept="text/css,*/*;q=0.1"))
        except TemporaryPageError as error:
            return f"needs the style sheet {url}, which {error}"
        except PageError as error:
            self.unread[url] = str(error)
            return [], []


def _parse(sheet: Page) -> tuple[list[URL], list[Rule]]:
    content_type = sheet.headers.get("Content-Type", "")
    if "html" in content_type.lower():
        raise PageError("is HTML, not CSS")
    _, css = html_to_unicode(content_type, sheet.body)
    return _imports(css, sheet.url), read_linked_sheet(css)


def _imports(css: str, base: URL) -> list[URL]:
    if "@import" not in css:
        return []
    found = (one for one in _IMPORT.finditer(_COMMENT.sub("", css)) if applies_on_screen(one["media"]))
    return [url for one in found if (url := resolve(base, one["address"]))]
