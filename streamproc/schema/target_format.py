"""The target format: the schema as the model is shown it."""

import json
from dataclasses import dataclass
from typing import Self

from pydantic import ValidationError

from streamproc.jsontext import JsonObject
from streamproc.schema.model import Attribute, Schema


@dataclass(frozen=True)
class TargetFormat:
    entries: list[JsonObject]
    """What the model reads."""
    attributes: tuple[Attribute, ...]
    """What is asked for, enforced and let through the filter."""

    @classmethod
    def generate(cls, schema: Schema) -> Self:
        return cls([_entry(attribute) for attribute in schema.attributes], schema.attributes)

    @classmethod
    def from_frozen(cls, text: str, schema: Schema) -> Self:
        """An edited copy. Its fields override the schema's; fields of its own are only shown to the model."""
        entries = _parse_entries(text)
        known = {attribute.key: attribute for attribute in schema.attributes}
        merged = []
        for entry in entries:
            inherited = _set_fields(known[entry["key"]]) if entry["key"] in known else {}
            merged.append(inherited | {key: entry[key] for key in Attribute.keys_in_file() if key in entry})
        try:
            return cls(entries, Schema.model_validate({"attributes": merged}).attributes)
        except ValidationError as error:
            first = error.errors()[0]
            place = " ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in first["loc"][1:])
            raise ValueError(f"{place} {first['msg'].removeprefix('Value error, ')}".strip()) from None


def _parse_entries(text: str) -> list[JsonObject]:
    remedy = "`streamproc target-format` prints a valid one"
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"is not valid JSON: {error}. {remedy}") from None
    if not isinstance(entries, list) or not all(isinstance(e, dict) and isinstance(e.get("key"), str) for e in entries):
        raise ValueError(f'must be a JSON array of objects, each with a "key". {remedy}')
    return entries


def _set_fields(attribute: Attribute) -> JsonObject:
    return attribute.model_dump(mode="json", by_alias=True, exclude_defaults=True)


def _entry(attribute: Attribute) -> JsonObject:
    texts = dict.fromkeys(filter(None, (attribute.name.strip(), attribute.description.strip())))
    fields = {key: value for key, value in _set_fields(attribute).items() if key not in ("name", "description")}
    for bound in ("minimum", "maximum"):
        if bound in fields and fields[bound].is_integer():
            fields[bound] = int(fields[bound])
    return {"key": attribute.key, "description": " — ".join(texts)} | fields
