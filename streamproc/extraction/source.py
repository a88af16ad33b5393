"""The text of a record, as the model saw it."""

from collections.abc import Iterator
from functools import cached_property

from streamproc.jsontext import JsonObject, as_text


class Source:
    def __init__(self, visible: JsonObject) -> None:
        self._visible = visible

    @cached_property
    def fields(self) -> list[tuple[str, str]]:
        """Each value's path, such as `offers[0].price`, and its text."""
        return [leaf for name, value in self._visible.items() for leaf in _leaves(name, value)]


def _leaves(path: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _leaves(f"{path}.{name}", child)
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _leaves(f"{path}[{index}]", child)
    elif value is not None:
        yield path, as_text(value)
