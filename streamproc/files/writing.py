"""Writes files of records. A file appears whole or not at all."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from streamproc import jsontext
from streamproc.errors import ConfigError
from streamproc.jsontext import JsonObject

WriteRow = Callable[[JsonObject], object]


def is_standard_output(path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(1))
    except OSError:
        return False


def is_stream(path: Path) -> bool:
    """A device, a pipe or wherever standard output goes. It is written in place and has no folder of its own."""
    with _blaming(path):
        return is_standard_output(path) or (path.exists() and not path.is_file())


@contextmanager
def whole_file(path: Path) -> Iterator[Callable[[bytes], None]]:
    """Yields a function that writes. Raises ConfigError if the file cannot be written."""
    in_place = is_stream(path)
    target = path if in_place else path.resolve()
    draft = target if in_place else target.with_name(f".{target.name}.partial")
    with _blaming(path):
        draft.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("ab" if in_place else "wb")

    def write(content: bytes) -> None:
        with _blaming(path):
            file.write(content)

    try:
        if not in_place:
            with suppress(OSError):  # a private file stays private
                shutil.copymode(target, draft)
        yield write
        with _blaming(path):
            file.close()
            if not in_place:
                draft.replace(target)
    finally:
        with suppress(OSError):  # it would hide the error that is on its way
            file.close()
        if not in_place:
            draft.unlink(missing_ok=True)


@contextmanager
def write_rows(path: Path) -> Iterator[WriteRow]:
    with whole_file(path) as write:
        yield lambda row: write(jsontext.to_bytes(row) + b"\n")


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}") from None
