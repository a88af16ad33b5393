"""The value of an Excel cell, as a record holds it."""

import datetime
import re
from decimal import Decimal

from openpyxl.utils.escape import unescape

from streamproc.files.header import Cell
from streamproc.records import MAX_RECORD_BYTES

# Quoted text, an escaped character, a colour or locale, padding, or any one character.
_FORMAT_TOKEN = re.compile(r'"[^"]*"|\\.|\[[^]]*]|[_*].|.')
_DIGITS = ("0", "#")


def value_of(value: object, number_format: str | None) -> Cell:
    match value:
        case None:
            return ""
        case bool():
            return value
        case int() | float():
            return _number(value, number_format or "General")
        case datetime.datetime() if value.time() == datetime.time():
            return value.date().isoformat()
        case datetime.date() | datetime.time():
            return value.isoformat()
        case datetime.timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    text = str(value)
    # A workbook stores a text once for all the cells that show it, so a long one must be cheap for each of them.
    return unescape(text) if len(text) <= MAX_RECORD_BYTES and "_" in text else text


def _number(stored: float, number_format: str) -> Cell:
    # Excel shows 15 digits. The rest is the noise of binary fractions.
    exact = Decimal(stored) if isinstance(stored, int) else Decimal(f"{stored:.15g}")
    if not exact.is_finite():
        return "#NUM!"
    number = int(exact) if exact == int(exact) else float(exact)
    if number_format == "General":
        return number
    tokens = _FORMAT_TOKEN.findall(number_format.split(";")[0])
    if "%" in tokens:
        return f"{(exact * 100).normalize():f}%"
    if isinstance(number, int) and number >= 0 and _is_zero_padded(tokens):
        return _zero_padded(number, tokens)
    return number


def _is_zero_padded(tokens: list[str]) -> bool:
    """Such as a postcode or an article number, whose leading zeros are only in the format."""
    if not set(tokens).isdisjoint(".,Ee/?") or set(tokens).isdisjoint(_DIGITS):
        return False
    return tokens.count("0") > 1 or (_literal(tokens[0]).startswith("0") and tokens[0] != "0")


def _zero_padded(number: int, tokens: list[str]) -> str:
    digits, shown = list(str(number)), []
    first = next(index for index, token in enumerate(tokens) if token in _DIGITS)
    for index, token in reversed(list(enumerate(tokens))):
        if token not in _DIGITS:
            shown.append(_literal(token))
        elif digits:
            shown.append("".join(digits) if index == first else digits.pop())
        else:
            shown.append(token.strip("#"))
    return "".join(reversed(shown)).strip()


def _literal(token: str) -> str:
    return "" if token[0] in "[_*" else token.removeprefix("\\").strip('"')
