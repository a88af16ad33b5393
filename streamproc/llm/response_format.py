"""The form that a reply is asked to have."""

import hashlib
from collections.abc import Iterator
from functools import cached_property
from typing import cast

from streamproc import jsontext
from streamproc.jsontext import JsonObject

_MOST_UNIONS = 16
"""Anthropic refuses a schema with more fields that have `anyOf` or a list of types."""


class ResponseFormat:
    """A `response_format`, serialised once for the request and for the cache key, not for each record."""

    def __init__(self, body: JsonObject) -> None:
        self.body = body
        self.text = jsontext.to_text(body)
        self.digest = hashlib.sha256(jsontext.to_bytes(body)).hexdigest()

    @cached_property
    def for_claude(self) -> JsonObject:
        """The same format within Anthropic's rules: no `enum` beside a list of types, and few nullable fields."""
        body = cast(JsonObject, _split_nullable_enums(self.body))
        _limit_unions(body.get("json_schema", {}).get("schema", {}))
        return body


def _split_nullable_enums(node: object) -> object:
    if isinstance(node, list):
        return [*map(_split_nullable_enums, node)]
    if not isinstance(node, dict):
        return node
    if isinstance(node.get("type"), list) and isinstance(node.get("enum"), list):
        values = [value for value in node["enum"] if value is not None]
        return {"anyOf": [{"type": name} | ({} if name == "null" else {"enum": values}) for name in node["type"]]}
    return {name: _split_nullable_enums(child) for name, child in node.items()}


def _limit_unions(schema: JsonObject) -> None:
    """Past the limit, change fields in place so that they say "no value" with an empty value instead of null.

    No field is ever forced to hold a value. Null is kept for the fields whose empty form is the least natural.
    """
    unions = sorted(_nullable_fields(schema), key=_has_an_empty_form)
    # A nullable object that gives up null takes over its inner schema's `properties`, so nested fields stay in place.
    for field in unions[_MOST_UNIONS:]:
        without_null = _with_empty_form(_first_alternative(field))
        field.clear()
        field.update(without_null)


def _nullable_fields(schema: JsonObject) -> Iterator[JsonObject]:
    if "anyOf" in schema or isinstance(schema.get("type"), list):
        yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), schema.get("items")]
    for child in filter(None, inner):
        yield from _nullable_fields(child)


def _first_alternative(field: JsonObject) -> JsonObject:
    """Null is always listed last."""
    return field["anyOf"][0] if "anyOf" in field else field | {"type": field["type"][0]}


def _has_an_empty_form(field: JsonObject) -> bool:
    return _first_alternative(field)["type"] in ("string", "array", "object")


def _with_empty_form(schema: JsonObject) -> JsonObject:
    """The extraction reads "", [] and an object without values as no value, and a list of one value as that value."""
    match schema["type"]:
        case "object":
            return schema
        case "array":
            return schema | {"description": "Empty in place of null."}
        case "string":
            enum = {"enum": [*schema["enum"], ""]} if "enum" in schema else {}
            return schema | enum | {"description": "An empty string in place of null."}
        case _:
            return {"type": "array", "items": schema, "description": "The one value in a list. Empty in place of null."}
