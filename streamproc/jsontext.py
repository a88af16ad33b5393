"""JSON as every part of the product reads and writes it."""

import hashlib
import json
import math
import re
from typing import Any

import msgspec

JsonObject = dict[str, Any]


def _finite(text: str) -> float | None:
    """NaN and Infinity, which data-frame exports write for gaps, are not JSON and become null."""
    number = float(text)
    return number if math.isfinite(number) else None


DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite, strict=False)
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str, check_circular=False)
_FAST_ENCODER = msgspec.json.Encoder(enc_hook=str)
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


def to_text(value: object) -> str:
    return _ENCODER.encode(value)


def to_bytes(value: object) -> bytes:
    # A lone surrogate has no UTF-8 form. Its backslash escape is also its JSON escape, so nothing is lost.
    return _ENCODER.encode(value).encode(errors="backslashreplace")


def encode(value: object) -> bytes:
    """Much faster than `to_bytes`, but not for keys and digests, as it spells some floats otherwise (1e16 for 1e+16).

    Nor for prompts: a string that is not ASCII keeps a copy of itself in UTF-8 from then on.
    """
    try:
        return _FAST_ENCODER.encode(value)
    except UnicodeEncodeError:
        return to_bytes(value)


def as_text(value: object) -> str:
    """A string as it is, anything else as JSON."""
    return value if isinstance(value, str) else to_text(value)


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and no database takes a lone surrogate."""
    return _UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def digest(*parts: object) -> str:
    return hashlib.sha256(to_bytes(parts)).hexdigest()


def nests_deeper_than(value: object, limit: int) -> bool:
    level = [value]
    for _ in range(limit):
        containers = (item for item in level if isinstance(item, dict | list))
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
        if not level:
            return False
    return any(isinstance(item, dict | list) for item in level)
