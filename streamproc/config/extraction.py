"""The `extraction` section."""

import json
import os
from collections.abc import Collection
from enum import StrEnum
from typing import Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from streamproc.config.fields import RelativePath, folder_of
from streamproc.config.provider import Provider
from streamproc.config.source_settings import LocaleSetting, SourcePrefix
from streamproc.config.template_grammar import check_template
from streamproc.jsontext import JsonObject
from streamproc.schema.model import META_KEY, Strict


class OnInvalid(StrEnum):
    SET_ASIDE = "set_aside"
    KEEP = "keep"
    EMPTY = "empty"
    FAIL = "fail"


class OnTooLong(StrEnum):
    FAIL = "fail"
    SPLIT = "split"


class Student(Strict):
    agreement: float = Field(0.95, ge=0.5, lt=1)
    """The least share of its records that must be as the provider's model would have answered."""
    audit_share: float = Field(0.05, ge=0.01, le=1)
    """The least share of all records that keeps going to the provider."""
    encoder: str = "Xenova/all-MiniLM-L6-v2"
    """A sentence encoder in ONNX form: a name on the Hugging Face hub, or a folder."""

    @field_validator("encoder")
    @classmethod
    def _a_folder_is_beside_the_file(cls, name: str, info: ValidationInfo) -> str:
        folder = folder_of(info) / os.path.expanduser(name)  # noqa: PTH111 - Path.expanduser raises for ~nobody-known
        return str(folder.absolute()) if name.startswith((".", "~")) or os.path.isdir(folder) else name  # noqa: PTH112


class Extraction(Strict):
    provider: Provider | None = None
    """Wins over the pipeline's provider."""
    filter_to_schema: bool = True
    """Drop keys that the target format does not have."""
    keep_source_prefix: SourcePrefix = ""
    """Add every source attribute to the result as PREFIX_NAME."""
    keep_source: tuple[str, ...] = ()
    """Fields or paths that are copied to the result as they are, each under its last name."""
    source_attributes: tuple[str, ...] = ()
    """The fields or paths, such as details.text, that the model sees. Empty means all."""
    images: tuple[str, ...] = ()
    """Fields or paths that hold an https address, a data URI or a list of them. They are sent as images."""
    on_too_long: OnTooLong = OnTooLong.FAIL
    """With split, a record that is too long for the model is read in parts."""
    system_prompt: str = ""
    """A Handlebars template. Blank means the built-in one."""
    user_prompt: str = ""
    """A Handlebars template. Blank means the built-in one."""
    target_format: str = ""
    """A frozen, edited copy of the target format, as JSON."""
    on_invalid: OnInvalid = OnInvalid.SET_ASIDE
    """What becomes of a value that still breaks a rule after the repair call. set_aside moves it to the metadata."""
    locale: LocaleSetting | None = None
    """How to read 1.299, 03/04/2026 and words: a locale such as fr or en-GB, or {field: lang, default: de}."""
    examples: RelativePath | None = None
    """A file of {"record", "result"} lines."""
    examples_shown: int = Field(4, ge=0, le=50)
    """How many of them, the most similar, go with each record."""
    known_values: bool = False
    """Correct the model's texts by the phrases that the examples label."""
    include_meta: bool = False
    """Add metadata to each result under `_meta`."""
    student: Student | None = None
    """A small model that learns from the provider's answers. `true` takes the defaults."""

    @field_validator("student", mode="before", json_schema_input_type=Student | bool | None)
    @classmethod
    def _true_takes_the_defaults(cls, student: object) -> object:
        return {"true": {}, "false": None}.get(str(student).lower(), student)

    @field_validator("target_format", mode="before", json_schema_input_type=str | list[JsonObject])
    @classmethod
    def _text_or_yaml_list(cls, frozen: object) -> object:
        return json.dumps(frozen, default=str) if isinstance(frozen, list) else frozen

    @field_validator("system_prompt", "user_prompt", "target_format")
    @classmethod
    def _blank_means_built_in(cls, text: str) -> str:
        return text if text.strip() else ""

    @field_validator("system_prompt", "user_prompt")
    @classmethod
    def _is_a_template(cls, text: str) -> str:
        check_template(text)
        return text

    @field_validator("keep_source")
    @classmethod
    def _last_names_differ(cls, paths: tuple[str, ...]) -> tuple[str, ...]:
        taken: dict[str, str] = {}
        for path in paths:
            if (name := last_name(path)) in ("", META_KEY):
                raise ValueError(f"cannot keep {path!r}. Name a field, such as sku or details.sku")
            if taken.setdefault(name, path) != path:
                raise ValueError(f"would write both {taken[name]} and {path} as {name}. Remove one")
        return paths

    @property
    def kept_keys(self) -> list[str]:
        """What `keep_source` adds to each result."""
        return list(dict.fromkeys(map(last_name, self.keep_source)))

    def check_no_overwriting(self, keys: Collection[str]) -> None:
        """Raises ValueError if a source field could take the place of one of these attributes."""
        kept, prefix = self.kept_keys, self.keep_source_prefix
        for key in keys:
            if key in kept:
                raise ValueError(
                    f"extraction.keep_source: {key} would overwrite the attribute of that name. Remove one of them"
                )
            if prefix and key.startswith(f"{prefix}_"):
                raise ValueError(
                    f"extraction.keep_source_prefix: a source field could overwrite the attribute {key}. "
                    "Choose another prefix"
                )

    @model_validator(mode="after")
    def _known_values_have_examples(self) -> Self:
        if self.known_values and not self.examples:
            raise ValueError("has known_values, which are learned from examples. Add `examples: FILE`")
        return self

    @model_validator(mode="after")
    def _prompts_can_see_the_record(self) -> Self:
        templates = {key: check_template(getattr(self, key)) for key in ("system_prompt", "user_prompt")}
        if self.user_prompt and not any(template.uses_record for template in templates.values()):
            raise ValueError("never shows the model a record. Add {{sourceRecord}} to user_prompt")
        shown = {name.casefold() for path in self.source_attributes for name in (path, path.partition(".")[0])}
        for key, template in templates.items():
            hidden = [name for name in template.record_fields if name.casefold() not in shown]
            if shown and hidden:
                raise ValueError(f"uses record.{min(hidden)} in {key}. Add that field to source_attributes")
        return self


def last_name(path: str) -> str:
    return path.rpartition(".")[2]
