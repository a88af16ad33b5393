"""The form that a reply is asked to have."""

import hashlib
from functools import cached_property
from typing import cast

from streamproc import jsontext
from streamproc.jsontext import JsonObject


class ResponseFormat:
    """A `response_format`, serialised once for the request and for the cache key, not for each record."""

    def __init__(self, body: JsonObject) -> None:
        self.body = body
        self.text = jsontext.to_text(body)
        self.digest = hashlib.sha256(jsontext.to_bytes(body)).hexdigest()

    @cached_property
    def with_any_of(self) -> JsonObject:
        """The same, without `enum` beside a list of types, which Anthropic refuses."""
        return cast(JsonObject, _split_nullable_enums(self.body))


def _split_nullable_enums(node: object) -> object:
    if isinstance(node, list):
        return [*map(_split_nullable_enums, node)]
    if not isinstance(node, dict):
        return node
    if isinstance(node.get("type"), list) and isinstance(node.get("enum"), list):
        values = [value for value in node["enum"] if value is not None]
        return {"anyOf": [{"type": name} | ({} if name == "null" else {"enum": values}) for name in node["type"]]}
    return {name: _split_nullable_enums(child) for name, child in node.items()}
