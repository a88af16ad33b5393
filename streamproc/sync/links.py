"""What one page of a listing or a sitemap points to."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import regex
from selectolax.lexbor import LexborHTMLParser, LexborNode
from yarl import URL

from streamproc.config.sync import Sync
from streamproc.sync.addresses import Addresses, resolve
from streamproc.sync.fetching import MAX_PAGE_BYTES, Page, too_large
from streamproc.sync.markup import base_of, parse_page
from streamproc.sync.model import PageError
from streamproc.sync.paging import is_labelled_by_its_number, is_neighbouring_page, is_paging
from streamproc.sync.sitemaps import Sitemap, read_sitemap

_MATCH_SECONDS = 1
_DECLARED_NEXT = 'a[rel~="next" i], link[rel~="next" i]'


@dataclass
class Links:
    details: list[URL] = field(default_factory=list)
    further_pages: list[URL] = field(default_factory=list)
    others: list[URL] = field(default_factory=list)
    is_sitemap: bool = False


class LinkReader:
    def __init__(self, settings: Sync, addresses: Addresses) -> None:
        self._settings = settings
        self._addresses = addresses
        self._pattern = regex.compile(settings.link_pattern or "")

    def read(self, page: Page) -> Links:
        if sitemap := read_sitemap(page.body):
            return self._of_sitemap(page.url, sitemap)
        if len(page.body) > MAX_PAGE_BYTES:
            raise too_large(MAX_PAGE_BYTES)
        return self._of_html(page.url, parse_page(page))

    def _of_sitemap(self, base: URL, sitemap: Sitemap) -> Links:
        if sitemap.pages and not self._settings.link_pattern:
            raise PageError("is a sitemap, to which sync.link_selector cannot apply. Add sync.link_pattern")
        links = Links(further_pages=[url for one in sitemap.sitemaps if (url := resolve(base, one))], is_sitemap=True)
        for url in filter(None, (resolve(base, one) for one in sitemap.pages)):
            (links.details if self._fits(url) else links.others).append(url)
        return links

    def _of_html(self, page_url: URL, tree: LexborHTMLParser) -> Links:
        base = base_of(tree, page_url)
        selector = self._settings.link_selector
        chosen = set(_targets(base, _anchors(tree, selector))) if selector else None
        named = (one for one in (self._settings.next_selector, _DECLARED_NEXT) if one)
        links = Links(further_pages=next(filter(None, ([*_targets(base, _anchors(tree, one))] for one in named)), []))
        may_guess = not (self._settings.next_selector or links.further_pages)
        labelled_by_number: set[URL] = set()
        for anchor in tree.css("a[href]"):
            for url in _targets(base, [anchor]):
                is_detail = (chosen is None or url in chosen) and self._fits(url)
                if may_guess and self._addresses.is_allowed(url) and is_paging(anchor, url, page_url, is_detail):
                    links.further_pages.append(url)
                else:
                    (links.details if is_detail else links.others).append(url)
                if may_guess and is_detail and is_labelled_by_its_number(anchor, url):
                    labelled_by_number.add(url)
        # A link "2" to `/jobs/2` leads to the second page, unless the listing labels all of its ads with their ids.
        if not labelled_by_number.issuperset(links.details):
            pages = sorted(url for url in labelled_by_number if is_neighbouring_page(url, page_url))
            links.further_pages += pages
            links.details = [url for url in links.details if url not in pages]
        return links

    def _fits(self, url: URL) -> bool:
        """However the pattern's author thought of the trailing slash, the encoding and the query."""
        url = self._addresses.without_tracking(url)
        paths = {path.rstrip("/") + slash for path in (url.raw_path, url.path) for slash in ("", "/")}
        if url.raw_query_string and "\\?" in self._pattern.pattern:
            paths |= {f"{path}?{url.raw_query_string}" for path in paths}
        try:
            return any(self._pattern.search(path, timeout=_MATCH_SECONDS) for path in paths)
        except TimeoutError:  # to call it no match would retire the page
            raise PageError("has a link on which sync.link_pattern takes too long. Simplify the pattern") from None


def _anchors(tree: LexborHTMLParser, selector: str) -> Iterator[LexborNode]:
    """The selector may name the links, what holds them, or something inside them."""
    for node in tree.css(selector):
        if inside := node.css("a[href], link[href]"):
            yield from inside
            continue
        around = node.parent
        while around and around.tag != "a":
            around = around.parent
        if around:
            yield around


def _targets(base: URL, anchors: Iterable[LexborNode]) -> Iterator[URL]:
    references = ((anchor.attributes.get("href") or "").strip() for anchor in anchors)
    return filter(None, (resolve(base, one) for one in references if one and not one.startswith("#")))
