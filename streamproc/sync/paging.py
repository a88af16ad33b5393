"""Tells the links to a listing's other pages, where the site does not declare them."""

import re

from selectolax.lexbor import LexborNode
from yarl import URL

_ARROWS = " >»›→❯▶►⟩"  # noqa: RUF001
_SAYS_NEXT = re.compile(r"(go to |zur )?(next|nächsten?|(page )?suivante?|siguiente|volgende)( page| seite| \d+)?")
# These also stand on links to a job, so the address must agree.
_MAY_MEAN_NEXT = re.compile(r"((page|seite) )?\d{1,5}|weiter|vor|[»›>→]+")  # noqa: RUF001
_NUMBER_IN_PATH = re.compile(r"[-_/](?P<word>(?:page|seite|p)[-_/]?)?\d{1,5}(?:\.html?)?$|\.html?$", re.IGNORECASE)
_PAGE_PARAMETER = re.compile(
    r"(.*[\[_.])?(current_?)?(page(d|_?(nr|no|num|number|index))?|pg|seite|offset|start(row)?|skip|from)]?",
    re.IGNORECASE,
)
_LAST_NUMBER = re.compile(r"[-_/]([0-9]{1,5})(?:\.html?)?/?$")
_FIRST_PAGE = re.compile(r"[=/_-][01](?:$|[&/.])")


def is_paging(anchor: LexborNode, url: URL, page_url: URL, looks_like_a_detail_page: bool) -> bool:
    given = (anchor.text(), anchor.attributes.get("aria-label"), anchor.attributes.get("title"))
    labels = [" ".join(label.casefold().split()) for label in given if label]
    if any(_SAYS_NEXT.fullmatch(label.strip(_ARROWS)) for label in labels):
        return True
    if _stem(url) != _stem(page_url):
        return False
    if (numbered := _NUMBER_IN_PATH.search(url.raw_path.rstrip("/"))) and numbered["word"]:
        return True
    if url.raw_path.rstrip("/") == page_url.raw_path.rstrip("/") and _differs_only_in_its_page(url, page_url):
        return True
    # A label alone does not make a page of `/jobs/7` or `/jobs?id=7`, since either may be a job.
    return not looks_like_a_detail_page and any(_MAY_MEAN_NEXT.fullmatch(x.rstrip(_ARROWS) or x) for x in labels)


def is_labelled_by_its_number(anchor: LexborNode, url: URL) -> bool:
    """Tell whether a link such as `/jobs/2` shows just that number."""
    number = _number_in_path(url)
    return number is not None and anchor.text().strip() == str(number)


def is_neighbouring_page(url: URL, page_url: URL) -> bool:
    """Tell whether the path is the page's own with the number before or after. Ids of ads seldom have just those."""
    number, current = _number_in_path(url), _number_in_path(page_url) or 1
    is_the_same_listing = url.origin() == page_url.origin() and _stem(url) == _stem(page_url)
    return is_the_same_listing and number in (current - 1, current + 1)


def _number_in_path(url: URL) -> int | None:
    found = _LAST_NUMBER.search(url.raw_path)
    return int(found[1]) if found else None


def without_page_number(url: URL) -> list[object]:
    return [url.raw_path, sorted(pair for pair in url.query.items() if not _PAGE_PARAMETER.fullmatch(pair[0]))]


def may_be_the_first_page(url: URL) -> bool:
    return bool(_FIRST_PAGE.search(url.raw_path_qs))


def _differs_only_in_its_page(url: URL, page_url: URL) -> bool:
    added = set(url.query.items()) - set(page_url.query.items())
    return bool(added) and all(_PAGE_PARAMETER.fullmatch(name) and value.isdecimal() for name, value in added)


def _stem(url: URL) -> str:
    return _NUMBER_IN_PATH.sub("", url.raw_path.rstrip("/"))
