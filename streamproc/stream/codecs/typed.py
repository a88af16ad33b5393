"""Makes a result fit its typed fields."""

import sys
from collections.abc import Callable
from typing import Any

from streamproc.config.result_fields import Fields, Kind, TypedField
from streamproc.jsontext import JsonObject, as_text
from streamproc.schema.types import ConversionError
from streamproc.stream.codecs.logical import days_of


class Conformer:
    """For one result."""

    def __init__(self, *, dates_as_days: bool) -> None:
        self.nulled: JsonObject = {}
        """The values that were not of their type, by path."""
        self._dates_as_days = dates_as_days

    def conform(self, row: JsonObject, fields: Fields, prefix: str = "") -> JsonObject:
        """Has every field, and each value is of its type or null."""
        return {field.name: self._value(row.get(field.name), field, prefix) for field in fields}

    def _value(self, value: object, field: TypedField, prefix: str) -> object:
        if value is None:
            return None
        path = prefix + field.name
        try:
            if not field.is_list:
                return self._item(value, field, path)
            if not isinstance(value, list):
                raise ConversionError
            return [self._item(item, field, f"{path}[{n}]") for n, item in enumerate(value)]
        except ConversionError:
            self.nulled[path] = value
            return None

    def _item(self, value: Any, field: TypedField, path: str) -> object:
        if not _IS_OF_KIND[field.kind](value):
            raise ConversionError
        match field.kind:
            case Kind.OBJECT:
                return self.conform(value, field.fields, f"{path}.")
            case Kind.DATE:
                days = days_of(value)
                return days if self._dates_as_days else value
            case Kind.NUMBER:
                return float(value)
            case Kind.STRING | Kind.ANY:  # a lone surrogate has no UTF-8 form
                return as_text(value).encode(errors="backslashreplace").decode()
        return value


_IS_OF_KIND: dict[Kind, Callable[[Any], bool]] = {
    Kind.ANY: lambda _: True,
    Kind.STRING: lambda value: isinstance(value, str),
    Kind.BOOLEAN: lambda value: isinstance(value, bool),
    Kind.INTEGER: lambda value: type(value) is int and -(2**63) <= value < 2**63,
    Kind.NUMBER: lambda value: type(value) in (int, float) and abs(value) <= sys.float_info.max,
    Kind.DATE: lambda value: isinstance(value, str) and len(value) == len("YYYY-MM-DD") and value[4::3] == "--",
    Kind.OBJECT: lambda value: isinstance(value, dict),
}
