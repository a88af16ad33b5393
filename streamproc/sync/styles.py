"""What a page's CSS says of its elements."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from streamproc.sync.model import PageError

_PROPERTIES = ("display", "visibility", "text-decoration", "text-decoration-line", "vertical-align", "white-space")
_SCREEN_PIXELS = 1280
_MAX_CSS_CHARS = 2 << 20
_MAX_MATCHES_TRIED = 200_000_000
_EMBEDDED_FILE = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]+")
_NAME = re.compile(r"[.#]([\w-]+)")
_WIDTH = re.compile(r"(min|max)-width\s*:\s*(\d+(?:\.\d+)?)(px|r?em)")
# What the usual frameworks' classes mean. With one such as md:block, an element is hidden only on a small screen.
_HIDDEN = re.compile(r"(?<!\S)((is-|u-|uk-|ng-)?(hidden|hide|invisible)|d-none|w-condition-invisible)(?!\S)")
_SHOWN_IF_WIDE = re.compile(r"(?<!\S)((sm|md|lg|xl):|d-(sm|md|lg|xl)-)(block|inline|flex|grid|table|visible)")
_STRUCK = re.compile(r"line-through(?!\S)|\bstrike|\bstruck\b|\b(old|was)[-_]*price|price[-_]+(old|was)\b")
_TRANSPARENT = re.compile(r"(?<![\w-])opacity\s*:\s*0(?![\d.])", re.IGNORECASE)
_ANIMATED = re.compile(r"trans(form|ition)|animation|will-change", re.IGNORECASE)
_FADES_IN = re.compile(r"elementor-invisible|\bwow\b|animat|reveal|fade|lazy", re.IGNORECASE)
_NO_SIZE = re.compile(r"font-size\s*:\s*0(?![\d.])", re.IGNORECASE)

Style = dict[str, str]


class _Declaration(NamedTuple):
    is_important: bool
    specificity: tuple[int, ...]
    name: str
    value: str | None
    """None overrules weaker declarations, and leaves the element as it is without them."""


class Rule(NamedTuple):
    selector: str
    names: set[str]
    """The classes and ids without which the selector fits nothing."""
    declarations: list[_Declaration]


LinkedRules = dict[int, list[Rule]]
"""The rules from other files, by the `mem_id` of the element that links or imports them."""


def sheet_elements(tree: LexborHTMLParser) -> list[LexborNode]:
    """Return the `style` and `link` elements that apply on a screen, in the order of the cascade."""
    found = tree.css(
        ':is(style, link[rel~="stylesheet" i][href]:not([rel~="alternate" i], [disabled])):not(noscript *)'
    )
    return [element for element in found if applies_on_screen(element.attributes.get("media"))]


def read_linked_sheet(css: str) -> list[Rule]:
    """Return the rules that decide whether text is hidden or struck.

    A site's layout is left out. It would change only the text's spacing, and so have every page extracted again
    after a new design.
    """
    css = _EMBEDDED_FILE.sub("", css)
    _require_small([css])
    rules = []
    for selector, names, declarations in _read_sheet(css):
        kept = [
            one if _hides_or_strikes(one, selector) else one._replace(value=None)
            for one in declarations
            if one.name in ("display", "visibility", "text-decoration")
        ]
        if kept:
            rules.append(Rule(selector, names, kept))
    return rules


def _hides_or_strikes(declaration: _Declaration, selector: str) -> bool:
    if declaration.name == "display":
        return declaration.value == "none"
    if declaration.name == "visibility":  # An element that fades in is hidden only until a script has run.
        return not _FADES_IN.search(selector)
    return "line-through" in (declaration.value or "")


def _require_small(sheets: list[str]) -> None:
    if sum(map(len, sheets)) > _MAX_CSS_CHARS:
        raise PageError(f"has more than {_MAX_CSS_CHARS >> 20} MiB of CSS")


class Styles:
    def __init__(self, tree: LexborHTMLParser, linked: LinkedRules | None = None) -> None:
        self._declared = defaultdict[int, list[_Declaration]](list)
        sheets = {element.mem_id: _EMBEDDED_FILE.sub("", element.text()) for element in sheet_elements(tree)}
        _require_small([*sheets.values()])
        cascade = (rule for key, css in sheets.items() for rule in [*(linked or {}).get(key, ()), *_read_sheet(css)])
        elements = tree.css("*") if sheets else []
        names = {name for one in elements for key in ("class", "id") for name in (one.attrs.get(key) or "").split()}
        rules = [rule for rule in cascade if rule.names <= names]
        if len(rules) * len(elements) > _MAX_MATCHES_TRIED:
            raise PageError(f"has too many CSS rules ({len(rules):,}) for its {len(elements):,} elements")
        for selector, _, declarations in rules:
            with suppress(SelectolaxError):  # browsers skip what they do not know, too
                for node in tree.css(selector):
                    self._declared[node.mem_id] += declarations

    def of(self, node: LexborNode) -> Style:
        attributes = node.attributes
        classes, own, style = attributes.get("class") or "", attributes.get("style") or "", Style()
        is_closed = node.tag == "dialog" and "open" not in attributes
        if is_closed or _stays_transparent(attributes) or attributes.get("hidden", "until-found") != "until-found":
            style["display"] = "none"
        if _NO_SIZE.search(own):
            style["font-size"] = "0"
        if _STRUCK.search(classes) or attributes.get("data-a-strike") == "true":
            style["text-decoration"] = "line-through"
        declared = [*self._declared.get(node.mem_id, ()), *_read_attribute(own)]
        if _HIDDEN.search(classes) and not _SHOWN_IF_WIDE.search(classes):
            declared.insert(0, _Declaration(False, (0, 0, 1, 1), "display", "none"))
        winners = {one.name: one.value for one in sorted(declared, key=lambda one: one[:2])}
        return style | {name: value for name, value in winners.items() if value is not None}


def _stays_transparent(attributes: dict[str, str | None]) -> bool:
    """Most transparent elements fade in, by a style sheet or by a script that finds them by an attribute."""
    own = attributes.get("style") or ""
    return len(attributes) == 1 and bool(_TRANSPARENT.search(own)) and not _ANIMATED.search(own)


@lru_cache(maxsize=16)  # a site's pages share their CSS
def _read_sheet(css: str) -> list[Rule]:
    found = []
    with suppress(RecursionError):
        for rule in _rules(tinycss2.parse_stylesheet(css, skip_comments=True, skip_whitespace=True)):
            text = tinycss2.serialize(rule.prelude)
            for selector in re.split(r",(?![^()]*\))", text) if any(_declarations(rule.content, ())) else ():
                outer = re.sub(r"\([^()]*\)|\[[^][]*\]|[\w-]*(\\.[\w-]*)+", "()", selector)
                types = len(re.findall(r"(?<![\w.#:-])[a-zA-Z]", outer))
                specificity = (0, outer.count("#"), outer.count(".") + outer.count(":") + selector.count("["), types)
                if not re.search(r"::|:(before|after)\b", selector):
                    declarations = [*_declarations(rule.content, specificity)]
                    found.append(Rule(selector, {*_NAME.findall(outer)}, declarations))
    return found


@lru_cache(maxsize=256)
def _read_attribute(css: str) -> list[_Declaration]:
    return [*_declarations(css, (1,))] if any(name in css.lower() for name in _PROPERTIES) else []


def _rules(rules: Iterable[Any]) -> Iterator[Any]:
    for rule in rules:
        if rule.type == "qualified-rule":
            yield rule
        elif rule.type == "at-rule" and rule.content:
            is_active = rule.lower_at_keyword == "media" and applies_on_screen(tinycss2.serialize(rule.prelude))
            if is_active or rule.lower_at_keyword == "layer":
                yield from _rules(tinycss2.parse_rule_list(rule.content, skip_comments=True, skip_whitespace=True))


def _declarations(block: object, specificity: tuple[int, ...]) -> Iterator[_Declaration]:
    for one in tinycss2.parse_blocks_contents(block, skip_comments=True, skip_whitespace=True):
        if one.type == "declaration" and one.lower_name in _PROPERTIES:
            value = " ".join(token.lower_value for token in one.value if token.type == "ident")
            yield _Declaration(one.important, specificity, one.lower_name.removesuffix("-line"), value)


def applies_on_screen(media: str | None) -> bool:
    """On a desktop's screen. A query with any other condition than a width does not."""

    def holds(query: str) -> bool:
        bounds = [(kind, float(size) * (1 if unit == "px" else 16)) for kind, size, unit in _WIDTH.findall(query)]
        is_known = {*re.findall(r"\w+", _WIDTH.sub("", query))} <= {"only", "screen", "all", "and"}
        return is_known and all((size <= _SCREEN_PIXELS) == (kind == "min") for kind, size in bounds)

    return any(map(holds, (media or "").lower().split(",")))
