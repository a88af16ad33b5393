"""Decides whether a changed record still says what a correction was about. It does no I/O and calls no model.

Every clause that bears on the corrected attribute must read as before, and the record must gain no such clause. Letter
case, spacing and markup do not count. In doubt the answer is no, which costs only a second review.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from streamproc.extraction.source import Source
from streamproc.extraction.steps.judge import judge
from streamproc.jsontext import JsonObject
from streamproc.notation.lexicon import Lexicon, Term
from streamproc.notation.locale import Locale
from streamproc.notation.markup import ShownText
from streamproc.notation.units import conversion
from streamproc.review.values import leaves_with_attributes, same
from streamproc.schema.model import NUMERIC_TYPES, Attribute, EvidenceRule
from streamproc.schema.types import AttributeType, is_filled

_CLAUSE_END = re.compile(r"[.,](?!\d)|[;!?|\n\u2022\u3001\u3002\uff0c]")
_UNSPACED_SCRIPTS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# A number is one word, and so is each symbol and each character of a script that is written without spaces.
_WORD = re.compile(rf"\d+(?:[.,]\d+)*|n['\u2019]t\b|(?:(?!n['\u2019]t\b)[^\W\d_{_UNSPACED_SCRIPTS}])+|[^\s()]")
_LAST_INDEX = re.compile(r"\[\d+\]$")
_NEGATING_WORDS = (
    "no not non none never without cannot n't n\u2019t formerly previously nicht kein keine keinen keiner nein ohne "
    "pas sans aucun aucune sin ningún senza não sem niet geen zonder nie bez ikke inte ej uden uten utan "
    "\u043d\u0435 \u043d\u0435\u0442 \u0431\u0435\u0437 不 非 无 無 没"
)
_NEGATIONS = frozenset(_NEGATING_WORDS.split())
# These words may come and go beside a value. Any other word may change what the value refers to.
_FILLER_WORDS = frozenset({"a", "an", "the", "is", "by", "weighs", "measures", ":", "="})
# These parts of a key such as `has_hood` or `product_weight` do not tell one attribute from another.
_GENERIC_NAME_PARTS = _FILLER_WORDS | {"has", "and", "for", "with", "product", "item"}
_NAME_PART = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_CORRECTED, _REJECTED = "<corrected>", "<rejected>"
_PLACEHOLDER = re.compile(f"({_CORRECTED}|{_REJECTED})")
_MOST_CHANGED_CLAUSES = 50


class Wording:
    """The text that the model saw of one version of a record."""

    def __init__(self, visible: JsonObject, images: tuple[str, ...], locale: Locale) -> None:
        self.images, self.locale = images, locale
        self._source = Source(visible)

    @cached_property
    def texts(self) -> list[tuple[str, list[str]]]:
        """Each field's path and its clauses. The items of a list share a path, since their order means nothing."""
        return [
            (_LAST_INDEX.sub("", field.path), [*filter(None, map(_normalised, _CLAUSE_END.split(field.shown.text)))])
            for field in self._source.fields
        ]

    @cached_property
    def clauses_by_path(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for path, clauses in self.texts:
            found[path].update(clauses)
        return dict(found)

    def quote_of(self, attribute: Attribute, value: Any) -> str:
        """The words in which the record states this value, such as `440 mm` for 44 cm. Empty if it does not."""
        if attribute.attributes or not is_filled(value):
            return ""
        with_evidence = attribute.model_copy(update={"evidence": EvidenceRule.REQUIRED})
        verdict = judge(with_evidence, value, self._source, self.locale)
        # A bare 450 takes the unit that the record gives it, but `450 kg` does not state a value of 450 g.
        if attribute.type in NUMERIC_TYPES and not isinstance(value, str) and not same(verdict.value, value):
            return ""
        evidence = verdict.evidence
        evidence = evidence.items[0] if evidence and evidence.items else evidence
        for field in self._source.fields:
            if evidence and field.path == evidence.field:
                return _normalised(ShownText(field.text[evidence.start : evidence.end]).text)
        return ""


class Statement(NamedTuple):
    """Words that bear on an attribute, with placeholders for the corrected and the rejected value."""

    path: str
    words: str


def still_holds(attribute: Attribute, rejected: Any, corrected: Any, old: Wording, new: Wording) -> bool:
    """Whether a correction that was made on the old wording, from `rejected` to `corrected`, fits the new one."""
    if not old.texts and not old.images:
        return False
    for field, wrong, right in _changes(attribute, rejected, corrected):
        before, now = (Counter(_statements(field, wrong, right, wording)) for wording in (old, new))
        if before != now:
            return False
        if any(_CORRECTED in statement.words for statement in before):
            continue
        # The record does not state the value, so the reviewer may have concluded it from any of its words.
        paths = {statement.path for statement in before if _states_boolean(statement, field, right)}
        if not set(old.images) <= set(new.images) or not all(
            _has_lost_nothing(old.clauses_by_path[path], new.clauses_by_path.get(path, set()))
            for path in paths or old.clauses_by_path
        ):
            return False
    return True


def _changes(attribute: Attribute, rejected: Any, corrected: Any) -> Iterator[tuple[Attribute, Any, Any]]:
    """Each plain value that differs, as its attribute, the model's value and the reviewer's. Either may be None."""
    before = {path: (field, value) for path, field, value in leaves_with_attributes(attribute, rejected, "")}
    after = {path: (field, value) for path, field, value in leaves_with_attributes(attribute, corrected, "")}
    for path, (field, _) in (before | after).items():
        wrong, right = (side[path][1] if path in side else None for side in (before, after))
        if same(wrong, right):
            continue
        if not isinstance(wrong, list) and not isinstance(right, list):
            yield field, wrong, right
            continue
        wrong, right = (value if isinstance(value, list) else [value] for value in (wrong, right))
        yield from ((field, item, None) for item in wrong if is_filled(item) and item not in right)
        yield from ((field, None, item) for item in right if is_filled(item) and item not in wrong)


def _statements(attribute: Attribute, rejected: Any, corrected: Any, wording: Wording) -> Iterator[Statement]:
    """What the clauses say that state either value, name the attribute, or give another number that could be it."""
    quotes = {
        wording.quote_of(attribute, rejected): _REJECTED,
        wording.quote_of(attribute, corrected): _CORRECTED,
    }
    names, lexicon = _names_of(attribute), Lexicon.of(wording.locale.name)
    is_quantity = attribute.type in NUMERIC_TYPES or attribute.type is AttributeType.DATE
    for path, written in wording.texts:
        clauses = [_with_placeholders(clause, quotes) for clause in written]
        field_states_a_value = clauses != written
        for index, clause in enumerate(clauses):
            is_named = _contains_a_name(path, names) or _contains_a_name(written[index], names)
            if not (
                is_named
                or clause != written[index]
                or (attribute.unit and _has_amount_in(attribute.unit, clause, lexicon))
                or (is_quantity and not attribute.unit and field_states_a_value and _has_plain_number(clause, lexicon))
            ):
                continue
            # In a table or a form, a label and its value are separate clauses.
            first = index - 1 if index and _PLACEHOLDER.fullmatch(clause) else index
            last = index + 1 if _is_only_a_name(clause, names) else index
            words = " | ".join(clauses[first : last + 1])
            # Other numbers beside a text value, such as a price or an article number, are free to change.
            words = words if is_named or is_quantity else _NUMBER.sub("0", words)
            yield from (Statement(path, phrase) for phrase in _phrases(words))


def _with_placeholders(clause: str, quotes: dict[str, str]) -> str:
    """The longer quote is replaced first, since it may contain the other."""
    for quote in sorted(filter(None, quotes), key=len, reverse=True):
        clause = re.sub(rf"(?<!\S){re.escape(quote)}(?!\S)", quotes[quote], clause)
    return clause


def _phrases(clause: str) -> list[str]:
    """Splits a clause after each value but the last, so that each value keeps the words that lead up to it.

    `case for HP, by Acme` and `Acme case for HP` have the same phrases. Values with no word between them stay together.
    """
    words = [word for word in clause.split() if word not in _FILLER_WORDS]
    ends = [index + 1 for index, word in enumerate(words) if _PLACEHOLDER.fullmatch(word)]
    cuts = [0, *(end for end in ends[:-1] if not _PLACEHOLDER.fullmatch(words[end])), len(words)]
    return [" ".join(words[start:end]) for start, end in pairwise(cuts)]


def _names_of(attribute: Attribute) -> set[str]:
    """The telling parts of its key and its name: `waterproof` for `is_waterproof` or `isWaterproof`."""
    names = set()
    for label in (attribute.key, attribute.name):
        parts = {part.casefold() for part in _NAME_PART.findall(label)} - _GENERIC_NAME_PARTS
        # A short part, such as the `g` of `weight_g`, would be found in almost any clause.
        names |= {part for part in parts if len(part) > 2} or parts
    return names


def _contains_a_name(text: str, names: set[str]) -> bool:
    """A name also counts inside a word or across a gap, as in `unlined` and `water-proof`."""
    letters = "".join(filter(str.isalpha, text.casefold()))
    return any(name in letters for name in names)


def _is_only_a_name(clause: str, names: set[str]) -> bool:
    return set(clause.split()) <= names | _GENERIC_NAME_PARTS


def _terms_beside_numbers(clause: str, lexicon: Lexicon) -> Iterator[list[Term]]:
    """For each number, the units and currencies that stand right before or after it."""
    words = clause.split()
    for index, word in enumerate(words):
        if _NUMBER.fullmatch(word):
            neighbours = words[max(0, index - 1) : index] + words[index + 1 : index + 2]
            yield [
                term for neighbour in neighbours if (term := lexicon.term(neighbour) or lexicon.term(neighbour.upper()))
            ]


def _has_amount_in(unit: str, clause: str, lexicon: Lexicon) -> bool:
    """Whether the clause has a number in this unit, or in one that converts to it."""
    terms = (term for beside in _terms_beside_numbers(clause, lexicon) for term in beside)
    found = {one for term in terms for rank in term.units for one in rank}
    # A unit such as `seats` is in no lexicon.
    is_spelled_out = f" {_normalised(unit)} " in f" {clause} " and bool(_NUMBER.search(clause))
    return is_spelled_out or any(conversion(one, lexicon.unit_named(unit)) for one in found)


def _has_plain_number(clause: str, lexicon: Lexicon) -> bool:
    """Whether the clause has a number that is not a price."""
    return any(not any(term.is_money for term in beside) for beside in _terms_beside_numbers(clause, lexicon))


def _states_boolean(statement: Statement, attribute: Attribute, value: Any) -> bool:
    """Whether these words agree with the reviewer, as `not waterproof` does with false."""
    is_negated = bool(_negations_in(statement.words))
    return value is (not is_negated) and not _is_only_a_name(statement.words, _names_of(attribute))


def _has_lost_nothing(old: set[str], new: set[str]) -> bool:
    """Whether each old clause of a field is still there, at most with further words before or after it."""
    if not old:  # The field was empty, which may be what the reviewer went by.
        return not new
    changed, added = old - new, new - old
    return len(changed) <= _MOST_CHANGED_CLAUSES and all(
        any(_is_extended(clause, candidate) for candidate in added) for clause in changed
    )


def _is_extended(old: str, new: str) -> bool:
    """A new negation takes the old meaning out, and so does a value after a label that had none."""
    return f" {old} " in f" {new} " and _negations_in(old) == _negations_in(new) and not old.endswith((":", "="))


def _negations_in(clause: str) -> list[str]:
    return [word for word in clause.split() if word in _NEGATIONS]


def _normalised(text: str) -> str:
    """The words of the text in lower case, with one space between them."""
    return " ".join(_WORD.findall(text.casefold()))
