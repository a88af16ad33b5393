"""Some providers quote the request in an error, and an error that concerns the whole pipeline is logged."""

import html
import re
from urllib.parse import unquote

from streamproc.llm.messages import Request

_WORD = re.compile(r"[^\W_]+")
_PROVIDERS_TEXT = re.compile(r"(?<=HTTP \d{3}: ).*")
_ESCAPE = re.compile(r"\\+(?:[nrt]|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})")
_SHORTEST_FRAGMENT = 3


def without_record(reason: str, request: Request) -> str:
    """Blanks each word of the provider's message that the request holds outside of its instructions.

    A provider may cut or escape what it quotes, so the beginning and the end of such a word are blanked too.
    """
    instructions = _words(request.health_check())
    private = _words(request) - instructions
    lines = "\n".join(["", *private, ""])

    def blank(match: re.Match[str]) -> str:
        word = match[0].casefold()
        could_be_cut = len(word) >= _SHORTEST_FRAGMENT and word not in instructions
        is_fragment = could_be_cut and (f"\n{word}" in lines or f"{word}\n" in lines)
        return "*" if word in private or is_fragment else match[0]

    return _PROVIDERS_TEXT.sub(lambda said: _WORD.sub(blank, _unescaped(said[0])), reason)


def _unescaped(text: str) -> str:
    """An escape would stick to the letters after it and disguise them as another word."""
    return " ".join(_ESCAPE.sub(" ", html.unescape(unquote(text))).split())


def _words(request: Request) -> set[str]:
    text = " ".join(message["content"] for message in request.messages).casefold()
    return {*_WORD.findall(text), *_WORD.findall(_unescaped(text))}  # A record is JSON, with escapes.
