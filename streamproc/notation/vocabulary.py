"""Tables of the words that stand beside numbers, and the longest of them at a place in a text."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple

from streamproc.notation import cldr, spellings
from streamproc.notation.tables import word_tables

INVISIBLE = "\u061c\u200b-\u200f\u202a-\u202e\u2066-\u2069"
"""For a character class: the marks that steer right-to-left text."""
_GAP = rf"[ .\xa0\u2009\u202f\u0970{INVISIBLE}-]"
# Python's \w lacks the vowel signs of Indian scripts, so this lists what is no letter. It includes the scripts that are
# written without spaces, in which each character is a token.
_LETTER = (
    r"[^\x00-@\[-`{-\xa9\xab-\xb4\xb6-\xb9\xbb-\xbf\xd7\xf7\u060b\u060c\u061b-\u061f\u066a\u0964\u0970\u0e00-\u0fff"
    r"\u1000-\u109f\u1780-\u17ff\u2000-\ua4cf\uac00-\uffff]"
)
_TOKEN = rf"(?:[cm]?m|in|ft)(?=[xX] ?[0-9])|{_LETTER}{{1,40}}|[^\s0-9.\u0970{INVISIBLE}-]"
_FIRST_TOKEN = re.compile(_TOKEN)
_NEXT_TOKEN = re.compile(rf"([23])(?![0-9]|[.,][0-9])|{_GAP}{{0,3}}({_TOKEN})")
_POWERS = {"2": "²", "3": "³"}
_BLOCK_OF_LINES = re.compile(rb".+(?:\n.+){0,15}")
"""An object for each line would take twice the memory."""
_MOST_TOKENS = 40


class Meaning(NamedTuple):
    spelling: str
    """Its tokens, with a space between each two. Empty if the letter case does not matter."""
    value: str | int
    """A unit, a currency or a multiplier."""
    lead: str = ""
    """What must stand before the number as well, as in `時速 5 キロメートル`."""


class Words:
    """By their keys: their spellings, folded."""

    def __init__(self) -> None:
        self._meanings: dict[str, tuple[Meaning, ...]] = {}
        self._beginnings: set[str] = set()
        self.leads: set[str] = set()

    def add(self, text: str, value: str | int, lead: str = "", *, any_case: bool = False) -> None:
        spelling = spelling_of(text)
        key = fold(spelling)
        meaning = Meaning("" if any_case else spelling, value, lead)
        known = self.meanings(key)
        if key not in ("", "°") and meaning not in known:  # in American English, ° alone is Fahrenheit
            self._meanings[key] = (*known, meaning)
            self.leads |= {lead} - {""}
            while (key := key.rpartition(" ")[0]) and key not in self._beginnings:
                self._beginnings.add(key)

    def meanings(self, key: str) -> tuple[Meaning, ...]:
        return self._meanings.get(key, ())

    def go_on_from(self, key: str) -> bool:
        """Whether a longer phrase begins with it."""
        return key in self._beginnings

    def lines(self) -> bytes:
        rows = ([key, *map(str, chain(*meanings))] for key, meanings in self._meanings.items())
        return b"\n".join(sorted("\t".join(row).encode() for row in rows))


class SortedWords(Words):
    """Searches the `lines` of a large table, of which a pipeline needs too few to be worth parsing all."""

    def __init__(self, lines: bytes) -> None:
        super().__init__()
        self._blocks = _BLOCK_OF_LINES.findall(lines)

    def meanings(self, key: str) -> tuple[Meaning, ...]:
        cells = self._line(f"{key}\t").split("\t")[1:]
        values = (int(cell) if cell.isdecimal() else cell for cell in cells[1::3])
        return tuple(map(Meaning, cells[::3], values, cells[2::3]))

    def go_on_from(self, key: str) -> bool:
        return bool(self._line(f"{key} "))

    def _line(self, start: str) -> str:
        at = bisect_left(self._blocks, wanted := start.encode(errors="surrogatepass"))
        near = b"\n".join([b"", *self._blocks[max(0, at - 1) : at + 1], b""])
        place = near.find(b"\n" + wanted) + 1
        return near[place : near.index(b"\n", place)].decode()


class Vocabulary(NamedTuple):
    after: Words
    before: Words
    """Spelled backwards, so that the same search finds them in the reversed text."""

    def add_locale(self, name: str, data: cldr.Data) -> None:
        for before, after, unit in cldr.units(data):
            if unit == "metric_horsepower" and spelling_of(after) in spellings.UNITS["hp"].split():
                continue
            if spelling_of(after):
                self.after.add(after, unit, spelling_of(before))
            else:
                self.before.add(before[::-1], unit)
        for text, factor in cldr.multipliers(data):
            self.after.add(text, factor)
        for symbol, code in cldr.currency_symbols(data):
            self.add_currency(symbol, code)
        patterns = cldr.currency_patterns(data)
        for text, code in cldr.currency_names(name, data):
            self.after.add(text, code, any_case=True)
            for before, after in patterns:
                if before:
                    self.before.add(before.format(text)[::-1], code, any_case=True)
                elif after.strip() != "{}":  # the Romanian `20 de lei`
                    self.after.add(after.format(text), code, any_case=True)

    def add_currency(self, symbol: str, code: str, *, any_case: bool = False) -> None:
        self.after.add(symbol, code, any_case=any_case)
        self.before.add(symbol[::-1], code, any_case=any_case)


@cache
def of_trade() -> Vocabulary:
    vocabulary = Vocabulary(Words(), Words())
    spelled: list[tuple[str | int, str]] = [*spellings.UNITS.items(), *spellings.MULTIPLIERS.items()]
    for meaning, texts in spelled:
        for text in texts.split():
            vocabulary.after.add(text.replace("_", " "), meaning, any_case=True)
    for symbol, codes in spellings.CURRENCIES.items():
        for code in codes.split():
            vocabulary.add_currency(symbol, code, any_case=True)
    for code in sorted(cldr.currencies()):
        vocabulary.add_currency(code, code)
    return vocabulary


@cache
def of_locale(name: str) -> Vocabulary:
    vocabulary = Vocabulary(Words(), Words())
    if name:
        vocabulary.add_locale(name, cldr.data_of(name))
    return vocabulary


@cache
def of_every_locale() -> Vocabulary:
    return Vocabulary(*map(SortedWords, word_tables()))


def spelling_of(text: str) -> str:
    """`fl. oz` and `fl oz` are spelled alike."""
    return " ".join(_FIRST_TOKEN.findall(unicodedata.normalize("NFC", text))).replace(
        "\N{RIGHT SINGLE QUOTATION MARK}", "'"
    )


def fold(spelling: str) -> str:
    return spelling.casefold().replace("\N{COMBINING DOT ABOVE}", "")  # which the Turkish İ leaves


@lru_cache(maxsize=16_384)
def _spelled(token: str) -> tuple[str, str]:
    is_ligature = "\u3300" <= token <= "\u33ff" or token in "℃℉\N{SCRIPT SMALL L}"  # ㎏
    spelling = _POWERS.get(token) or spelling_of(unicodedata.normalize("NFKC", token) if is_ligature else token)
    if is_ligature and token in "㎡㎠㎟㎢㎥㎤":
        spelling += " " + _POWERS[unicodedata.normalize("NFKC", token)[-1]]
    return spelling, fold(spelling)


def phrases_at(text: str, place: int, goes_on: Callable[[str], bool]) -> Iterator[tuple[str, int]]:
    """The spellings of what starts here and may be a known phrase, each with its end. The longest comes first."""
    if not (match := _FIRST_TOKEN.match(text, place)):
        return iter(())
    spelling, key = _spelled(match[0])
    phrases = [(spelling, match.end())]
    while goes_on(key) and len(phrases) < _MOST_TOKENS and (match := _NEXT_TOKEN.match(text, match.end())):
        token, folded = _spelled(match[1] or match[2])
        spelling, key = f"{spelling} {token}", f"{key} {folded}"
        phrases.append((spelling, match.end()))
    return reversed(phrases)
