"""A detail page as the record that the model reads."""

from collections.abc import Callable

from selectolax.lexbor import LexborHTMLParser

from streamproc import jsontext, records
from streamproc.jsontext import JsonObject
from streamproc.sync.markup import parse
from streamproc.sync.model import PageError
from streamproc.sync.rendering import Renderer
from streamproc.sync.shells import NEEDS_JAVASCRIPT, is_a_shell
from streamproc.sync.styles import LinkedRules

_LEFT_OUT = ("@context", "dateModified")  # some sites give the time of the request
_DEEPEST_JSON_LD = 32
_SHORTEST_REPETITION_DROPPED = 200

_Reader = Callable[[LexborHTMLParser], Callable[..., str]]


def record_of(tree: LexborHTMLParser, content_selector: str | None, linked: LinkedRules | None = None) -> JsonObject:
    def reader(part: LexborHTMLParser) -> Callable[..., str]:
        """The page's style sheets do not apply to the HTML inside its JSON-LD."""
        return Renderer(part, linked if part is tree else None).text_of

    if content_selector and not tree.css_first(content_selector):
        remedy = f", and {NEEDS_JAVASCRIPT}" if is_a_shell(tree, fields_of(tree, None, reader)) else ""
        raise PageError(f"has nothing that sync.content_selector fits{remedy}")
    record = fields_of(tree, content_selector, reader)
    if is_a_shell(tree, record):
        raise PageError(NEEDS_JAVASCRIPT)
    if not record.keys() - {"title"}:
        raise PageError("has neither text nor JSON-LD. Pages that need JavaScript cannot be read")
    if len(jsontext.to_bytes(record)) > records.MAX_RECORD_BYTES:
        raise PageError("has more than 1 MiB of text. Narrow it with sync.content_selector")
    return record


def fields_of(tree: LexborHTMLParser, content_selector: str | None, reader: _Reader) -> JsonObject:
    text = reader(tree)(*tree.css(content_selector or "body"))
    squeezed = "".join(text.split())
    scripts = (script.text() for script in tree.css('script[type^="application/ld+json" i]'))
    json_ld = [_read_json_ld(script, squeezed, reader) for script in scripts if script.strip()]
    titles = (" ".join(title.text().split()) for title in tree.css("title:not(svg *)"))
    record = {"title": next(titles, ""), "text": text, "json_ld": json_ld}
    return {name: value for name, value in record.items() if value}


def _read_json_ld(script: str, page_text: str, reader: _Reader) -> object:
    """What is broken stays as text: a model can still read it."""
    try:
        parsed = jsontext.DECODER.decode(script.strip())
    except (ValueError, RecursionError):
        return " ".join(script.split())
    return (
        " ".join(script.split())
        if jsontext.nests_deeper_than(parsed, _DEEPEST_JSON_LD)
        else _tidy(parsed, page_text, reader)
    )


def _tidy(value: object, page_text: str, reader: _Reader) -> object:
    if isinstance(value, dict):
        tidied = {name: _tidy(child, page_text, reader) for name, child in value.items() if name not in _LEFT_OUT}
        return {name: child for name, child in tidied.items() if child != ""}
    if isinstance(value, list):
        return [_tidy(child, page_text, reader) for child in value]
    if not isinstance(value, str):
        return value
    text = value
    for closing_tag in ("&lt;/", "</"):  # descriptions hold HTML, and some sites escape it once more
        if closing_tag in text and (body := (tree := parse(text)).body):
            text = reader(tree)(body)
    return "" if len(text) >= _SHORTEST_REPETITION_DROPPED and "".join(text.split()) in page_text else text
