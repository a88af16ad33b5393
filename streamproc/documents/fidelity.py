"""Whether a model's version of a text still says what the text said. Only layout may change."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, zip_longest

import regex

from streamproc.documents.splitting.structure import Span, outer_tokens

# Accountants write a loss in brackets, and some leave out the 0 of 0.5.
_NUMBER = r"\(\d+(?:[.,]\d+)+\)|(?:(?<![\w)-])-)?(?:(?<![\w.,)\]])\.)?\d+(?:[.,:/]\d+)*"
_SIGN = r"[%‰§\p{Sc}\p{Sm}\p{So}]"
_TOKEN = regex.compile(rf"{_NUMBER}|(?![|~\p{{InBoxDrawing}}]){_SIGN}|[^\W\d_]+")
# At the start of a line these are bullets, quotes and underlines. But "> 50 kg" is a limit.
_MARKUP = regex.compile(r"^ *(?:[+➢➤\p{InGeometricShapes}] |>+(?! ?\d)|=+$)", regex.MULTILINE)
_UNIT = regex.compile(r"(?<=\d[ |]{0,3})[^\W\d_]{2,3}\b")
_INVISIBLE = regex.compile(r"[\u00ad\u200b-\u200d\ufeff]")
_MINUS = regex.compile(r"[\u2012\u2013\u2212]")
_LINE_BREAK_IN_A_CELL = regex.compile(r"<br ?/?>")
_RAISED_DIGITS = regex.compile(r"[⁰¹²³⁴-⁹₀-₉]+")
_EMPTY_MARKUP = regex.compile(r"\( *\)|\[ *\]|(?<=\|)[ *_/.,:()-]+(?=\|)")
_MAX_LISTED = 5


def content_change(original: str, answer: str) -> str | None:
    """What the answer has dropped, invented or moved. None if it is faithful."""
    old, new = _normalised(original), _normalised(answer)
    return _word_change(old.casefold(), new.casefold()) or _unit_change(old, new) or _column_change(old, new)


def without_invented_labels(original: str, answer: str) -> str:
    """Remove the words and signs that the model made up for a new table's header.

    Markdown needs a header, so models write one. A made-up `Debit` or `USD` would change what the numbers say.
    """
    if len(tables := _tables(answer)) <= len(_tables(original)):
        return answer
    old = _normalised(original).casefold()
    old_words = _joined(_tokens(old))
    surplus = Counter(_tokens(_normalised(answer).casefold())) - Counter(_tokens(old))

    def unless_invented(token: regex.Match[str]) -> str:
        label = _normalised(token[0]).casefold()
        was_hyphenated = len(label) > 3 and label not in old and label in old_words
        if surplus[label] <= 0 or was_hyphenated or any(map(str.isdigit, label)):
            return token[0]
        surplus[label] -= 1
        return ""

    lines = answer.split("\n")
    for first, _ in tables:
        # The outer pipes keep a cell in its place when it becomes empty.
        header = f"|{lines[first].strip().removeprefix('|').removesuffix('|')}|"
        if (kept := _TOKEN.sub(unless_invented, header)) != header:
            lines[first] = " ".join(_EMPTY_MARKUP.sub(" ", kept).split())
    return "\n".join(lines)


def _normalised(text: str) -> str:
    """Ligatures and soft hyphens are layout. A raised digit is not: 10² must not pass for 102."""
    text = _RAISED_DIGITS.sub(r" \g<0> ", _LINE_BREAK_IN_A_CELL.sub(" ", _INVISIBLE.sub("", text)))
    return _MINUS.sub("-", unicodedata.normalize("NFKC", text))


def _word_change(old: str, new: str) -> str | None:
    has_new_table = len(_tables(new)) > len(_tables(old))
    lifted = _lifted_labels(old, new) if has_new_table else set[str]()
    old_tokens, new_tokens, by_columns = (_tokens(text, lifted) for text in (old, new, _tables_by_columns(new)))
    if _joined(old_tokens) in (_joined(new_tokens), _joined(by_columns) if has_new_table else None):
        return None
    # A missing or extra row makes the header's labels differ too. Compare without them first, to name the row.
    labels = {label for first, _ in _tables(new) for label in _tokens(new.split("\n")[first])} if has_new_table else ()
    for before, after in ((_tokens(old, labels), _tokens(new, labels)), (old_tokens, new_tokens)):
        if dropped := _missing(before, after):
            return f"drops {_listed(dropped)}"
        if invented := _missing(after, before):
            return f"invents {_listed(invented)}"
    return "changes the order of words or numbers"


def _lifted_labels(old: str, new: str) -> set[str]:
    """Return the words that stood in every row, and that a new table has once, in its header."""
    lacking = Counter(_tokens(old)) - Counter(_tokens(new))
    lines, lifted = new.split("\n"), set[str]()
    for first, stop in _tables(new):
        if (rows := stop - first - 2) > 1:
            labels = (label for label in _tokens(lines[first]) if not label[0].isdigit())
            lifted.update(label for label in labels if lacking[label] in (rows - 1, rows))
    return lifted


def _unit_change(old: str, new: str) -> str | None:
    """Letter case is layout, except in mW and MW."""
    before, after = Counter(_UNIT.findall(old)), Counter(_UNIT.findall(new))
    gone = {
        unit.casefold(): unit for unit in before - after if not (unit.islower() or unit.istitle()) or unit[0] in "mM"
    }
    changed = (f'turns "{gone[unit.casefold()]}" into "{unit}"' for unit in after - before if unit.casefold() in gone)
    return next(changed, None)


def _column_change(old: str, new: str) -> str | None:
    """An empty cell has no word, but it decides whether 10 is a debit or a credit."""
    before, after = set(_rows(old)), set(_rows(new))
    shifted = {(len(row), *filter(None, row)) for row in before - after}
    return "moves a cell" if any((len(row), *filter(None, row)) in shifted for row in after - before) else None


def _tokens(text: str, without: Collection[str] = ()) -> list[str]:
    return [token for token in _TOKEN.findall(_MARKUP.sub("", text)) if token not in without]


def _joined(tokens: Iterable[str]) -> str:
    """Without gaps between words, since `adip- iscing` may become `adipiscing`."""
    return "".join(token if token.isalpha() else f" {token} " for token in tokens)


def _tables(text: str) -> list[Span]:
    """By line numbers."""
    return [(t.map[0], t.map[1]) for t, _ in outer_tokens(text) if t.type == "table_open" and t.map]


def _rows(text: str) -> Iterator[tuple[str, ...]]:
    lines = text.split("\n")
    for first, stop in _tables(text):
        for line in lines[first:stop]:
            yield tuple(_joined(_tokens(cell)) for cell in line.strip().removeprefix("|").removesuffix("|").split("|"))


def _tables_by_columns(text: str) -> str:
    """An extractor often gives a table one column after the other."""
    lines = text.split("\n")
    for first, stop in reversed(_tables(text)):
        columns = zip_longest(*(line.split("|") for line in lines[first:stop]), fillvalue="")
        lines[first:stop] = chain.from_iterable(columns)
    return "\n".join(lines)


def _missing(wanted: list[str], found: list[str]) -> list[str]:
    """Numbers first, as they matter most."""
    rarer = list(Counter(wanted) - Counter(found))
    if numbers := [token for token in rarer if not token.isalpha()]:
        return numbers
    wanted_text, found_text = _joined(wanted), _joined(found)
    return [word for word in rarer if wanted_text.count(word) > found_text.count(word)]


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - _MAX_LISTED:,} more" if len(items) > _MAX_LISTED else ""
    return ", ".join(f'"{item}"' for item in items[:_MAX_LISTED]) + more
