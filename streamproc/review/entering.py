"""Reads what a person entered: in the record's locale, into the attribute's type and unit, and within its rules."""

import copy
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from streamproc.config.suggesting import closest
from streamproc.errors import ConfigError
from streamproc.extraction.rereading import reread_date, reread_number
from streamproc.extraction.source import Source
from streamproc.jsontext import DECODER, JsonObject, as_text, nests_deeper_than, to_text
from streamproc.notation.locale import Locale
from streamproc.records import MAX_NESTING
from streamproc.review.policy import Policy
from streamproc.review.values import empty_value, same, value_in
from streamproc.schema.model import NUMERIC_TYPES, Attribute
from streamproc.schema.rules import valid_value
from streamproc.schema.types import AttributeType, ConversionError, is_filled

_ITEM_NUMBER = re.compile(r"\[(\d{1,6})\]")
_BETWEEN_ITEMS = re.compile(r"[;\n]")


def changed(
    policy: Policy, values: JsonObject, changes: JsonObject, locale: Locale, *, is_draft: bool = False
) -> JsonObject:
    """The values of the attributes that apply after the changes, which are by key or by path. Raises ConfigError.

    A draft may still hold changes to attributes that have ceased to apply.
    """
    try:
        if nests_deeper_than(changes, MAX_NESTING):
            raise ValueError("the values are nested too deeply")
        given = _by_key(policy, values, changes)
        merged = values | {key: entered(policy.attributes[key], given[key], values.get(key), locale) for key in given}
    except ValueError as error:
        raise ConfigError(str(error)) from None
    final = {one.key: value_in(merged, one) for one in policy.applying(merged)}
    for key in () if is_draft else given.keys() - final.keys():
        if is_filled(merged[key]) and not same(merged[key], values.get(key)):
            raise ConfigError(f"{key} does not apply to this record: see its `when` in the schema")
    return final


def entered(attribute: Attribute, given: Any, before: Any, locale: Locale, path: str = "") -> Any:
    """Raises ValueError. What is left as it was is not checked: a reviewer may let a flagged value stand."""
    path = path or attribute.key
    if not is_filled(given):
        return empty_value(attribute)
    if same(given, before):
        return before
    if attribute.attributes:
        return _objects(attribute, _decoded(given), before, locale, path)
    try:
        value = _plain(attribute, given, before, locale)
    except ConversionError as error:
        raise ValueError(f"{path} {error}") from None
    if same(value, before):
        return before
    return value if same(value, attribute.default_value) else valid_value(attribute, value, path)


def _plain(attribute: Attribute, given: Any, before: Any, locale: Locale) -> Any:
    if attribute.type is AttributeType.LIST:
        given = _decoded(given)
        items = _BETWEEN_ITEMS.split(given) if isinstance(given, str) else given
        return [_respelled(attribute, item) for item in items if is_filled(item)] if isinstance(items, list) else given
    if not isinstance(given, str):
        return given
    # The text is its own source, so it is read just as it would be in the record.
    text, source = given.strip(), Source({"": given})
    if attribute.type in NUMERIC_TYPES:
        readings = reread_number(text, attribute.unit, source, locale).values
    elif attribute.type is AttributeType.DATE:
        readings = reread_date(text, source, locale).values
    else:
        return _respelled(attribute, text)
    if len(readings) > 1 and before not in readings:
        raise ConversionError(f"can be read as {' or '.join(map(str, readings))}. Write it so that it has one reading")
    return before if before in readings else readings[0]


def _respelled(attribute: Attribute, item: object) -> object:
    if not isinstance(item, str) or item in attribute.allowed:
        return item
    return attribute.respelled(item.strip())


def _decoded(given: Any) -> Any:
    if isinstance(given, str) and given.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return DECODER.decode(given)
    return given


def _objects(attribute: Attribute, given: Any, before: Any, locale: Locale, path: str) -> Any:
    if attribute.type is AttributeType.OBJECT:
        whole = before | given if isinstance(before, dict) and isinstance(given, dict) else given
        return _object(attribute, whole, before, locale, path)
    if not isinstance(given, list):
        raise ValueError(f"{path} must be a list of objects, as JSON")
    earlier = before if isinstance(before, list) else []
    untouched = {*map(to_text, earlier)}  # also those that have moved
    items = [
        item
        if to_text(item) in untouched
        else _object(attribute, item, earlier[number] if number < len(earlier) else None, locale, f"{path}[{number}]")
        for number, item in enumerate(given)
    ]
    items = [item for item in items if item is not None]
    if items and attribute.check and attribute.check.whole and (complaint := attribute.check.complaint(items)):
        raise ValueError(f"{path} {complaint}")
    return items or None


def _object(attribute: Attribute, given: Any, before: Any, locale: Locale, path: str) -> JsonObject | None:
    keys = [field.key for field in attribute.attributes]
    if not isinstance(given, dict) or given.keys() - set(keys):
        raise ValueError(f"{path} must be an object with the keys {to_text(keys)}")
    if not any(map(is_filled, given.values())):
        return None
    before = before if isinstance(before, dict) else {}
    fields = {
        field.key: entered(field, given.get(field.key), before.get(field.key), locale, f"{path}.{field.key}")
        for field in attribute.attributes
    }
    check = attribute.check
    is_checked = check and not (check.whole and attribute.type is AttributeType.LIST) and not same(fields, before)
    if check and is_checked and (complaint := check.complaint(fields)):
        raise ValueError(f"{path} {complaint}")
    return fields


def _by_key(policy: Policy, values: JsonObject, changes: Mapping[str, object]) -> JsonObject:
    given: JsonObject = {}
    for path, change in changes.items():
        key = policy.key_in(path)
        if key in policy.attributes:
            so_far = given[key] if key in given else copy.deepcopy(values.get(key))
            given[key] = _with(policy.attributes[key], so_far, path.removeprefix(key), change, path)
        elif path not in values:
            raise ValueError(_unknown(path, policy.attributes))
        elif not same(change, values[path]):
            raise ValueError(f"{path} is no attribute of the schema, so it cannot be corrected")
    return given


def _with(attribute: Attribute, value: Any, rest: str, change: object, path: str) -> Any:
    """`rest` is what follows the attribute's key in the path, such as `[1].ean`."""
    if not rest:
        return change
    is_list = attribute.type is AttributeType.LIST
    if is_list and (item := _ITEM_NUMBER.match(rest)):
        items, number = value if isinstance(value, list) else [], int(item[1])
        if number > len(items):
            raise ValueError(f"{path} is beyond the end of {attribute.key}. Its next item would be [{len(items)}]")
        one = attribute.model_copy(update={"type": AttributeType.OBJECT})
        new = _with(one, items[number] if number < len(items) else None, rest[item.end() :], change, path)
        return [*items[:number], _decoded(new), *items[number + 1 :]]
    for field in () if is_list else attribute.attributes:
        if rest == f".{field.key}" or rest.startswith((f".{field.key}.", f".{field.key}[")):
            fields = value if isinstance(value, dict) else {}
            return fields | {field.key: _with(field, fields.get(field.key), rest[len(field.key) + 1 :], change, path)}
    if is_list and attribute.attributes:
        raise ValueError(f"{path} names no item. Write {attribute.key}[0]{rest} for the first")
    raise ValueError(_unknown(path, [name for name, _ in attribute.walk()]))


def _unknown(path: str, known: Iterable[str]) -> str:
    close = closest(path, list(known))
    return f"the schema has no attribute {as_text(path)}" + (f". Did you mean {close}?" if close else "")
