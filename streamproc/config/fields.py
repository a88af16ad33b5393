"""Kinds of value that several sections share."""

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, SecretStr, ValidationInfo

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


def _fill_variable(match: re.Match[str]) -> str:
    name, fallback = match.groups()
    value = os.environ.get(name) or fallback
    if value is None:
        raise ValueError(f"needs the environment variable {name}. Set it, or write ${{{name}:-default}}")
    return value


def from_environment(value: object) -> object:
    return _VARIABLE.sub(_fill_variable, value) if isinstance(value, str) else value


def folder_of(info: ValidationInfo) -> Path:
    """The folder of the file being loaded."""
    return Path(info.context["folder"]) if info.context else Path.cwd()


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return folder_of(info) / path.expanduser()


EnvText = Annotated[str, BeforeValidator(from_environment)]
EnvSecret = Annotated[SecretStr, BeforeValidator(from_environment)]
RelativePath = Annotated[Path, BeforeValidator(from_environment), AfterValidator(_beside_the_file)]
