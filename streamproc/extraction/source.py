"""The text of a record, as the model saw it. Each view of it is worked out at most once, and only if it is needed."""

from collections.abc import Iterator
from functools import cached_property

from streamproc.jsontext import JsonObject, as_text
from streamproc.notation.dates import WrittenDate, find_dates
from streamproc.notation.numbers import WrittenNumber, find_numbers, tidy
from streamproc.schema.model import squeeze


class Field:
    def __init__(self, path: str, value: object) -> None:
        self.path = path
        """Such as `offers[0].price`."""
        self.text = as_text(value)
        self._value = value

    @cached_property
    def squeezed(self) -> str:
        return squeeze(self.text)

    @cached_property
    def places(self) -> list[int]:
        """For each character of `squeezed`, where it is in the text."""
        return [place for place, character in enumerate(self.text) for _ in squeeze(character)]

    @cached_property
    def numbers(self) -> list[WrittenNumber]:
        if isinstance(self._value, int | float) and not isinstance(self._value, bool):  # JSON is never ambiguous
            return [WrittenNumber(0, len(self.text), {".": tidy(self._value)})]
        return list(find_numbers(self.text))

    @cached_property
    def dates(self) -> list[WrittenDate]:
        return list(find_dates(self.text))


class Source:
    def __init__(self, visible: JsonObject) -> None:
        self.fields = [field for name, value in visible.items() for field in _leaves(name, value)]


def _leaves(path: str, value: object) -> Iterator[Field]:
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _leaves(f"{path}.{name}", child)
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from _leaves(f"{path}[{index}]", child)
    elif value is not None:
        yield Field(path, value)
