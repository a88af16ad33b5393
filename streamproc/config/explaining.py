"""Turns pydantic's errors into lines that name the key and the remedy. Values are never quoted: some are secret."""

import difflib
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from streamproc.schema.model import Strict

_Location = Sequence[int | str]
_PROBLEMS = {
    "missing": "is required. Add it",
    "model_type": "must be a section of `key: value` lines",
    "tuple_type": "must be a list, such as [a, b]",
    "string_type": "must be text. Put quotes around it",
    "bool_parsing": "must be true or false",
    "int_parsing": "must be a whole number",
    "float_parsing": "must be a number, such as 1.5",
}
_PATTERN_PROBLEMS = {"api_key_env": "must be the name of an environment variable, not the key itself"}


def explain(error: ValidationError, root: type[Strict]) -> Iterator[str]:
    for detail in error.errors():
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in detail["loc"]).lstrip(".")
        problem = _problem(detail, root)
        yield f"{key}: {problem}" if key else problem


def _problem(detail: ErrorDetails, root: type[Strict]) -> str:
    if detail["type"] == "extra_forbidden":
        return _unknown_key(detail["loc"], root)
    if detail["type"] == "string_pattern_mismatch":
        return _PATTERN_PROBLEMS.get(str(detail["loc"][-1]), "may hold only letters, digits, '.', '_' and '-'")
    message = detail["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return _PROBLEMS.get(detail["type"], message)


def _unknown_key(location: _Location, root: type[Strict]) -> str:
    section = root
    for part in location[:-1]:
        if isinstance(part, str) and part in section.keys_in_file():
            section = _section_in(section.model_fields[section.keys_in_file()[part]].annotation) or section
    known = list(section.keys_in_file())
    if close := difflib.get_close_matches(str(location[-1]).lower(), known, 1):
        return f"unknown key. Did you mean {close[0]}?"
    return f"unknown key. The keys here are {', '.join(known)}"


def _section_in(annotation: Any) -> type[Strict] | None:
    if isinstance(annotation, type) and issubclass(annotation, Strict):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
