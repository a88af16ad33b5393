"""Kinds of value that several sections share."""

import os
import re
from pathlib import Path
from typing import Annotated
from urllib.parse import SplitResult, urlsplit

from pydantic import AfterValidator, BeforeValidator, SecretStr, ValidationInfo

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class UnsetVariableError(ValueError):
    pass


def _fill_variable(match: re.Match[str]) -> str:
    name, fallback = match.groups()
    value = os.environ.get(name) or fallback
    if value is None:
        raise UnsetVariableError(f"needs the environment variable {name}. Set it, or write ${{{name}:-default}}")
    return value


def from_environment(value: object) -> object:
    return _VARIABLE.sub(_fill_variable, value) if isinstance(value, str) else value


def split_url(url: str) -> SplitResult | None:
    """None if it is malformed. The library's own errors would quote a piece of the password."""
    try:
        parts = urlsplit(url)
        return parts if parts.port != 0 else None
    except ValueError:
        return None


def folder_of(info: ValidationInfo) -> Path:
    """The folder of the file being loaded."""
    return Path(info.context["folder"]) if info.context else Path.cwd()


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return folder_of(info) / os.path.expanduser(path)  # noqa: PTH111 - Path.expanduser raises for ~nobody-known


EnvText = Annotated[str, BeforeValidator(from_environment)]
EnvSecret = Annotated[SecretStr, BeforeValidator(from_environment)]
RelativePath = Annotated[Path, BeforeValidator(from_environment), AfterValidator(_beside_the_file)]
