"""The units of numbers that have none: that of a column such as `length_mm`, or of `length_unit` beside it."""

import re
from collections.abc import Iterable
from functools import lru_cache

from streamproc.notation.lexicon import Certainty, Lexicon, Term

_WORDS_OF_A_NAME = re.compile(r"[A-Z]?[^\W\d_A-Z]+[23]?|[A-Z]+|[$%¢-¥₠-⃀]")
_RATE = re.compile(r"(?:(?<![a-z])(?:per|pro|je|par|por)(?![a-z])|(?<=[a-z])P(?:er|ro)(?=[A-Z])|/).*")
_BRACKETS = re.compile(r"[(\[]([^()\[\]]{1,24})[)\]]")
_INDEXES = re.compile(r"(?:\[[0-9]+\])+\Z")
# In a name these say something else, as in `experience_min`, `model_year` or `size_h`.
_NO_UNITS_IN_A_NAME = frozenset({
    "min", "h", "s", "t", "w", "y", "gr", "mo", "year", "jahr", "month", "monat", "week", "woche", "day", "tag", "hour",
    "stunde", "second", "stone", "cup", "st", "ct", "pt", "fr", "kr", "tl", "rs", "in",
})  # fmt: skip
# Not a plain `unit` of the record: that is what the product is sold by.
_UNIT_FIELD = re.compile(
    r"(.+?)s?[._ ]?(?:unit|einheit|uom|unité|unidad|currency|währung)(?:s|[_ ]?code|[_ ]?text)?", re.IGNORECASE
)
_CURRENCY_FIELD = re.compile(r"(?:price_?)?currency(?:[_ ]?code)?|w(?:ä|ae)hrung|devise|moneda|valuta|waluta", re.I)
_LONGEST_UNIT = 24
_LONGEST_NAME = 200


def units_beside(fields: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Of paths and texts, the texts that name units, by the path that each is for. `.*` is all of an object."""
    units: dict[str, list[str]] = {}
    for path, text in fields:
        if len(text) <= _LONGEST_UNIT and len(path) <= _LONGEST_NAME:
            for meant in _meant_by(path):
                units.setdefault(meant, []).append(text.upper() if meant.endswith("*") else text)
    return units


@lru_cache(maxsize=4096)
def _meant_by(path: str) -> list[str]:
    parent, _, name = path.rpartition(".")
    meant = [_stem(found[1])] if (found := _UNIT_FIELD.fullmatch(path)) else []
    return meant + ([f"{parent}.*"] if _CURRENCY_FIELD.fullmatch(name) else [])


def _stem(path: str) -> str:
    return path.lower().removesuffix("value").rstrip("_ .").removesuffix("s")


def implied_units(path: str, beside: dict[str, list[str]], lexicon: Lexicon) -> tuple[Term, ...]:
    path = _INDEXES.sub("", path) if path.endswith("]") else path
    parent, _, name = path.rpartition(".")
    terms = units_in_name(name[:_LONGEST_NAME], lexicon)
    for key in (_stem(path), _stem(parent), f"{parent}.*") if beside else ():
        if found := [term for text in beside.get(key, ()) if (term := lexicon.term(text))]:
            terms += tuple(term.at_most_likely() for term in found)
            break
    if len(terms) < 2:
        return terms
    money = next((term for term in terms if term.is_money), None)  # `price_usd` beside `currency: EUR`
    return tuple(term for term in terms if term is money or not term.is_money)


@lru_cache(maxsize=4096)
def units_in_name(name: str, lexicon: Lexicon) -> tuple[Term, ...]:
    """As in `length_mm` or `Gewicht (kg)`."""
    if (brackets := _BRACKETS.search(name)) and not (len(brackets[1]) == 1 and brackets[1].isupper()):
        term = lexicon.term(brackets[1]) or lexicon.term(brackets[1].removeprefix("in "))
        if term and brackets[1].lower() != "min":
            return (term.at_most_likely(),)
    all_words = _WORDS_OF_A_NAME.findall(_RATE.sub("", name))
    words = [word for word in all_words if word.lower() not in _NO_UNITS_IN_A_NAME]
    words += ["in"] if all_words and all_words[-1].lower() == "in" else []
    # Short words of other languages are too often something else.
    terms = (lexicon.term(word.lower() if word.istitle() else word, foreign=len(word) > 5) for word in words)
    return tuple(term.at_most_likely() for term in terms if term and term.certainty is Certainty.SURE)
