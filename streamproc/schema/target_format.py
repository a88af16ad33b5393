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
            inherited = _fields(known[entry["key"]]) if entry["key"] in known else {}
            merged.append(inherited | {key: entry[key] for key in Attribute.keys_in_file() if key in entry})
        try:
            attributes = Schema.model_validate({"attributes": merged}).attributes
        except ValidationError as error:
            first = error.errors()[0]
            place = " ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in first["loc"][1:])
            problem = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
            raise ValueError(f"{place} {problem}".strip()) from None
        return cls([_typed(entry, attribute) for entry, attribute in zip(entries, attributes, strict=True)], attributes)


def _parse_entries(text: str) -> list[JsonObject]:
    remedy = "`streamproc target-format` prints a valid one"
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"is not valid JSON: {error}. {remedy}") from None
    if not isinstance(entries, list) or not all(isinstance(e, dict) and isinstance(e.get("key"), str) for e in entries):
        raise ValueError(f'must be a JSON array of objects, each with a "key". {remedy}')
    return entries


def _typed(entry: JsonObject, attribute: Attribute) -> JsonObject:
    """An entry written as YAML holds only text, and the model should read true and 5, not "true" and "5"."""
    fields = _fields(attribute, exclude_defaults=False)
    return {key: fields.get(key, value) for key, value in entry.items()}


def _fields(attribute: Attribute, *, exclude_defaults: bool = True) -> JsonObject:
    fields = attribute.model_dump(mode="json", by_alias=True, exclude_defaults=exclude_defaults)
    return {key: int(v) if isinstance(v, float) and v.is_integer() else v for key, v in fields.items()}


def _entry(attribute: Attribute) -> JsonObject:
    texts = dict.fromkeys(filter(None, (attribute.name.strip(), attribute.description.strip())))
    # The model can do nothing about `evidence`, and leaving it out keeps the cache valid when it changes.
    fields = {key: value for key, value in _fields(attribute).items() if key not in ("name", "description", "evidence")}
    return {"key": attribute.key, "description": " — ".join(texts)} | fields
