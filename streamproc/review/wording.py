"""Decides whether a changed record still says what a correction was about. It does no I/O and calls no model.

Texts are compared clause by clause and word by word, without regard to letter case, spacing or markup. In doubt the
answer is no, which costs a second review and never delivers a wrong value.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

from streamproc.extraction.source import Source
from streamproc.extraction.steps.judge import judge
from streamproc.jsontext import JsonObject
from streamproc.notation.locale import Locale
from streamproc.notation.markup import ShownText
from streamproc.review.values import leaves_with_attributes, same
from streamproc.schema.model import NUMERIC_TYPES, Attribute, EvidenceRule
from streamproc.schema.types import is_filled

Words = tuple[str, ...]

_CLAUSE_END = re.compile(r"[.,](?!\d)|[;!?|\n\u2022\u3001\u3002\uff0c]")
_UNSPACED_SCRIPTS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# A number is one word, and so is each symbol and each character of a script that is written without spaces.
_WORD = re.compile(rf"\d+(?:[.,]\d+)*|n['\u2019]t\b|(?:(?!n['\u2019]t\b)[^\W\d_{_UNSPACED_SCRIPTS}])+|[^\s:=\"()]")
_LAST_INDEX = re.compile(r"\[\d+\]$")
_NEGATING_WORDS = (
    "no not non none never without cannot n't n\u2019t formerly previously nicht kein keine keinen keiner nein ohne "
    "pas sans aucun aucune sin ningún senza não sem niet geen zonder nie bez ikke inte ej uden uten utan "
    "\u043d\u0435 \u043d\u0435\u0442 \u0431\u0435\u0437 不 非 无 無 没"
)
_NEGATIONS = frozenset(_NEGATING_WORDS.split())
_MOST_WORDS_AROUND = 8
_MOST_CLAUSES_TRIED = 50


class Mention(NamedTuple):
    """One place where a record states a value."""

    path: str
    is_negated: bool
    before: Words
    """The words that lead up to the value, back to the start of the clause or to the previous number."""
    after: Words


class Wording:
    """The text that the model saw of one version of a record."""

    def __init__(self, visible: JsonObject, images: tuple[str, ...], locale: Locale) -> None:
        self.images = images
        self._source, self._locale = Source(visible), locale

    @cached_property
    def clauses(self) -> dict[str, list[Words]]:
        """By field. The items of a list of texts count as one field, since their order means nothing."""
        clauses: dict[str, list[Words]] = defaultdict(list)
        for field in self._source.fields:
            found = map(_words_of, _CLAUSE_END.split(field.shown.text))
            clauses[_LAST_INDEX.sub("", field.path)].extend(filter(None, found))
        return dict(clauses)

    def quote_of(self, attribute: Attribute, value: Any) -> Words:
        """The words in which the record states this value, such as `440 mm` for 44 cm. Empty if it does not."""
        with_evidence = attribute.model_copy(update={"evidence": EvidenceRule.REQUIRED})
        evidence = judge(with_evidence, value, self._source, self._locale).evidence
        evidence = evidence.items[0] if evidence and evidence.items else evidence
        for field in self._source.fields if evidence else ():
            if evidence and field.path == evidence.field:
                return _words_of(ShownText(field.text[evidence.start : evidence.end]).text)
        return ()

    def mentions(self, quote: Words) -> list[Mention]:
        found = []
        for path, clauses in self.clauses.items() if quote else ():
            for clause in clauses:
                starts = [
                    n for n, word in enumerate(clause) if word == quote[0] and clause[n : n + len(quote)] == quote
                ]
                is_negated = bool(starts) and not _NEGATIONS.isdisjoint(clause)
                for start in starts:
                    before = _up_to_a_number(clause[max(0, start - _MOST_WORDS_AROUND) : start][::-1])[::-1]
                    end = start + len(quote)
                    after = _up_to_a_number(clause[end : end + _MOST_WORDS_AROUND])
                    found.append(Mention(path, is_negated, before, after))
        return found


def still_holds(attribute: Attribute, rejected: Any, corrected: Any, old: Wording, new: Wording) -> bool:
    """Whether a correction that was made on the old wording, from `rejected` to `corrected`, fits the new one."""
    if not old.clauses and not old.images:
        return False
    is_whole = _has_lost_nothing(old, new)
    for field, wrong, right in _changes(attribute, rejected, corrected):
        wrong_before, wrong_now = (_mentions_of(field, wrong, wording) for wording in (old, new))
        if len(wrong_now) > len(wrong_before):  # The record has gained support for the model's answer.
            return False
        if _words_still_stand(field, right, wrong_before, old, new):
            continue
        # A new clause that names the attribute may overrule an old one: "Not waterproof. Update: now waterproof."
        name = _words_of(field.key.replace("_", " "))
        if not is_whole or len(new.mentions(name)) > len(old.mentions(name)):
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


def _mentions_of(attribute: Attribute, value: Any, wording: Wording) -> list[Mention]:
    if attribute.attributes or not is_filled(value):
        return []
    return wording.mentions(wording.quote_of(attribute, value))


def _words_still_stand(attribute: Attribute, value: Any, rivals: list[Mention], old: Wording, new: Wording) -> bool:
    """False also if the old record does not state the value, since the words that it was about are then unknown."""
    before = _mentions_of(attribute, value, old)
    if not before or len(before) > _MOST_CLAUSES_TRIED:
        return False
    unmatched = _mentions_of(attribute, value, new)[: 2 * _MOST_CLAUSES_TRIED]
    is_number = attribute.type in NUMERIC_TYPES
    for mention in before:
        match = next((one for one in unmatched if _means_the_same(mention, one, rivals, is_number=is_number)), None)
        if match is None:
            return False
        unmatched.remove(match)
    return True


def _means_the_same(old: Mention, new: Mention, rivals: list[Mention], *, is_number: bool) -> bool:
    """`rivals` are the old record's mentions of the rejected answer. The value must not have taken their place."""
    if (old.path, old.is_negated) != (new.path, new.is_negated):
        return False
    gained = set(new.before) - set(old.before)
    for rival in rivals[:_MOST_CLAUSES_TRIED]:
        has_its_label = bool(rival.before) and rival.before[-1:] == new.before[-1:] != old.before[-1:]
        if has_its_label or gained.intersection(rival.before):
            return False
    # A number means nothing without the word beside it: the 450 g of the jacket are not the 450 g of its lining.
    if is_number and old.before:
        return old.before[-1] in new.before
    return not (is_number and old.after) or old.after[0] in (*new.before, *new.after)


def _has_lost_nothing(old: Wording, new: Wording) -> bool:
    """Whether every image is still there, and every clause is still in its field, at most with further words."""
    if not set(old.images) <= set(new.images):
        return False
    for path, clauses in old.clauses.items():
        present = set(new.clauses.get(path, ()))
        by_word = defaultdict(list)
        for clause in new.clauses.get(path, ()):
            for word in set(clause):
                by_word[word].append(clause)
        for clause in set(clauses) - present:
            candidates = min((by_word[word] for word in clause), key=len)[:_MOST_CLAUSES_TRIED]
            if not any(_only_gained_words(clause, candidate) for candidate in candidates):
                return False
    return True


def _only_gained_words(old: Words, new: Words) -> bool:
    """A negation that is added, or that now negates another word, takes the old meaning out."""
    remaining = iter(new)
    return all(word in remaining for word in old) and _negations_in(old) == _negations_in(new)


def _negations_in(clause: Words) -> list[tuple[str, str]]:
    return [pair for pair in pairwise((*clause, "")) if pair[0] in _NEGATIONS]


def _words_of(text: str) -> Words:
    return tuple(_WORD.findall(text.casefold()))


def _up_to_a_number(words: Words) -> Words:
    return tuple(word for word in takewhile(lambda word: not word[0].isdigit(), words) if word.isalpha())
