"""Walks and compares values along their attributes."""

from collections.abc import Iterator
from copy import copy
from typing import Any

from streamproc.extraction.result import Result
from streamproc.schema.model import Attribute
from streamproc.schema.types import is_filled


def same(one: object, other: object) -> bool:
    """All kinds of emptiness are alike, and true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return all(same(one.get(key), other.get(key)) for key in one.keys() | other.keys())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    if not is_filled(one) and not is_filled(other):
        return True
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def leaves(attribute: Attribute, value: object, path: str) -> Iterator[tuple[str, object]]:
    """The plain values in it, with paths such as `variants[1].ean`."""
    return ((leaf_path, leaf) for leaf_path, _, leaf in leaves_with_attributes(attribute, value, path))


def leaves_with_attributes(attribute: Attribute, value: object, path: str) -> Iterator[tuple[str, Attribute, object]]:
    if attribute.attributes and isinstance(value, list) and value:
        for number, item in enumerate(value):
            yield from leaves_with_attributes(attribute, item, f"{path}[{number}]")
    elif attribute.attributes and isinstance(value, dict):
        for field in attribute.attributes:
            yield from leaves_with_attributes(field, value.get(field.key), f"{path}.{field.key}")
    else:
        yield path, attribute, value


def empty_value(attribute: Attribute) -> Any:
    """What a result holds where there is no value. A mandatory attribute is never null."""
    if attribute.default_value is None:
        return "" if attribute.mandatory else None
    return copy(attribute.default_value)


def value_in(values: dict[str, Any], attribute: Attribute) -> Any:
    """The attribute's value, with exactly the fields that the attribute has. What is missing is empty."""
    return narrowed(attribute, values[attribute.key]) if attribute.key in values else empty_value(attribute)


def narrowed(attribute: Attribute, value: Any) -> Any:
    """Each object with exactly the fields that the attribute has."""
    if attribute.attributes and isinstance(value, list):
        return [narrowed(attribute, item) for item in value]
    if attribute.attributes and isinstance(value, dict):
        return {field.key: value_in(value, field) for field in attribute.attributes}
    return value


def models_answer(attribute: Attribute, result: Result) -> Any:
    """The attribute's value in the result, with everything that was set aside put back."""

    def restored(value: Any, path: str) -> Any:
        if path in result.set_aside:
            return result.set_aside[path]
        if isinstance(value, list):
            return [restored(item, f"{path}[{number}]") for number, item in enumerate(value)]
        if isinstance(value, dict):
            return {key: restored(inner, f"{path}.{key}") for key, inner in value.items()}
        return value

    return restored(result.values.get(attribute.key), attribute.key)
