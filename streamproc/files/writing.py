"""Writes files of records. A file appears whole or not at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from streamproc import jsontext
from streamproc.errors import ConfigError
from streamproc.jsontext import JsonObject

WriteRow = Callable[[JsonObject], object]


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    is_device = path.exists() and not path.is_file()  # such as /dev/stdout, which must not be replaced
    target = path if is_device else path.resolve()
    draft = target if is_device else target.with_name(f".{target.name}.partial")
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("wb")
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}") from None
    try:
        with file:
            yield file
        if not is_device:
            draft.replace(target)
    finally:
        if not is_device:
            draft.unlink(missing_ok=True)


@contextmanager
def write_rows(path: Path) -> Iterator[WriteRow]:
    with whole_file(path) as file:
        yield lambda row: file.write(jsontext.to_bytes(row) + b"\n")
