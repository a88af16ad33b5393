"""Renders Handlebars prompts with pybars3, which is shown nothing but text."""

import threading
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import pybars

from streamproc.config.template_grammar import check_template
from streamproc.jsontext import JsonObject, as_text

_compiling = threading.Lock()  # pybars3 compiles through shared state


class Template:
    def __init__(self, text: str) -> None:
        checked = check_template(text)
        self.uses_record = checked.uses_record
        self._texts = checked.texts
        self._render = _compile(checked.source)

    def render(self, context: JsonObject) -> str:
        return str(self._render(_Object(context | {"texts": self._texts})))


@cache  # each compilation leaks a module
def _compile(source: str) -> Callable[[object], object]:
    with _compiling:
        return pybars.Compiler().compile(source)  # type: ignore[no-any-return]


class _Data:
    """A JSON value whose look-ups never fail. After a failed one, pybars3 would try Python's attributes."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __getitem__(self, name: str) -> "_Data":
        value = self._value
        if isinstance(value, list) and name.isdecimal():
            return _wrap(value[int(name)] if int(name) < len(value) else None)
        return _wrap(len(value) if name == "length" and isinstance(value, list | str) else None)

    def __iter__(self) -> Iterator[object]:
        return map(_wrap, self._value)

    def __len__(self) -> int:
        return len(self._value) if isinstance(self._value, list | dict) else 0

    def __bool__(self) -> bool:
        return bool(self._value)

    def __str__(self) -> str:
        return "" if self._value is None else as_text(self._value)


class _Object(_Data):
    def __getitem__(self, name: str) -> _Data:
        """As in `source_attributes`, letter case does not matter, unless it tells two fields apart."""
        if name not in self._value:
            name = next((key for key in self._value if key.casefold() == name.casefold()), name)
        return _wrap(self._value.get(name))

    def __bool__(self) -> bool:
        return True  # in Handlebars, also if it is empty

    def __iter__(self) -> Iterator[object]:
        yield from self._value

    def keys(self) -> Iterator[object]:
        """Its presence makes #each loop by key."""
        return iter(self)


def _wrap(value: object) -> _Data:
    return _Object(value) if isinstance(value, dict) else _Data(value)
