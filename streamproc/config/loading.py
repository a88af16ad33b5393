"""Reads pipeline and schema files."""

import json
import os
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import ValidationError

from streamproc.config.explaining import explain
from streamproc.config.pipeline import Pipeline
from streamproc.errors import ConfigError
from streamproc.jsontext import JsonObject
from streamproc.schema.model import Schema, Strict

_Model = TypeVar("_Model", bound=Strict)
_KEPT_RESOLVERS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text, so that NO, on and 007 stay what they are. The models convert where a key needs it."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [resolver for resolver in resolvers if resolver[0] in _KEPT_RESOLVERS]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="put quotes around text with braces", problem_mark=key.start_mark)
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice. Keep one", problem_mark=key.start_mark)
            seen.add(key.value)
        return node


def load_pipeline(path: str | os.PathLike[str]) -> Pipeline:
    """Reads and validates a pipeline file. Raises ConfigError with the file, the key and the remedy."""
    file = Path(path)
    return validate_pipeline(read_settings(file), file)


def validate_pipeline(settings: JsonObject, file: Path) -> Pipeline:
    """Validates settings as if they stood in `file`."""
    if isinstance(settings.get("schema"), str):
        schema_file = file.parent / settings["schema"]
        settings = settings | {"schema": _validate(Schema, read_settings(schema_file), schema_file)}
    return _validate(Pipeline, settings, file)


def read_settings(file: Path) -> JsonObject:
    try:
        content = file.read_bytes()
        settings = json.loads(content) if file.suffix.lower() == ".json" else yaml.load(content, _TextLoader)
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}. Check the path") from None
    except yaml.MarkedYAMLError as error:
        # Not str(error): it quotes the line, which may hold a password.
        place = f"line {error.problem_mark.line + 1}" if error.problem_mark else "YAML"
        raise ConfigError(f"{file}: {place}: {error.problem}") from None
    except (yaml.reader.ReaderError, UnicodeError):
        raise ConfigError(f"{file}: this is not UTF-8 text. Save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{file}: {error}") from None
    if not isinstance(settings, dict):
        raise ConfigError(f"{file}: expected lines of `key: value`. `streamproc init DIR` writes an example")
    return settings


def _validate(model: type[_Model], settings: JsonObject, file: Path) -> _Model:
    try:
        return model.model_validate(settings, context={"folder": file.absolute().parent})
    except ValidationError as error:
        raise ConfigError("\n".join(f"{file}: {line}" for line in explain(error, model))) from None
