"""HTML as a tree."""

import re
from collections import Counter

from selectolax.lexbor import LexborHTMLParser, SelectolaxError
from w3lib.encoding import html_to_unicode
from yarl import URL

from streamproc.config.sync import Sync
from streamproc.errors import ConfigError
from streamproc.sync.addresses import resolve
from streamproc.sync.fetching import Page
from streamproc.sync.model import PageError

MAX_DEPTH = 2000

_HTML_TYPES = ("", "text/html", "application/xhtml+xml")
_TAG = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1|\Z)|<(?P<closes>/?)(?P<name>[a-z][\w:-]*+)[^<>]*+(?<!/)>",
    re.DOTALL | re.IGNORECASE,
)


def tags(names: str) -> frozenset[str]:
    return frozenset(names.split())


_NEED_NO_END = tags("a area base br col dd dt embed hr img input li link meta option p source td th tr track wbr")


def check_selectors(settings: Sync) -> None:
    for key in ("link_selector", "next_selector", "content_selector"):
        try:
            LexborHTMLParser("<p>").css(getattr(settings, key) or "p")
        except SelectolaxError:
            raise ConfigError(f"sync.{key} is not a CSS selector: {getattr(settings, key)}") from None


def parse_page(page: Page) -> LexborHTMLParser:
    content_type = page.headers.get("Content-Type", "")
    if (kind := content_type.partition(";")[0].strip().lower()) not in _HTML_TYPES:
        raise PageError(f"is {kind[:100]}, not HTML")
    return parse(html_to_unicode(content_type, page.body)[1])


def base_of(tree: LexborHTMLParser, page_url: URL) -> URL:
    """Return the address that the page's relative links start from."""
    declared = tree.css_first("base[href]")
    return (declared and resolve(page_url, declared.attributes["href"] or "")) or page_url


def parse(html: str) -> LexborHTMLParser:
    if html.count("<") > MAX_DEPTH and _nests_too_deep(html):  # the parser's time grows with the square of the depth
        raise PageError(f"nests its elements deeper than {MAX_DEPTH:,} levels")
    return LexborHTMLParser(html)


def _nests_too_deep(html: str) -> bool:
    path: list[str] = []
    opened: Counter[str] = Counter()
    for tag in _TAG.finditer(html):
        if not tag["name"] or (name := tag["name"].lower()) in _NEED_NO_END:
            continue
        if not tag["closes"]:
            path.append(name)
            opened[name] += 1
            if len(path) > MAX_DEPTH:
                return True
        elif left := opened[name]:
            while opened[name] == left:
                opened[path.pop()] -= 1
    return False
