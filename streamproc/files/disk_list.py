"""A list whose items wait on disk, so that memory holds only eight bytes for each."""

import os
import pickle
import tempfile
import weakref
from array import array
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Generic, TypeVar

from streamproc.errors import ConfigError

_Item = TypeVar("_Item")

_MOST_BYTES_IN_MEMORY = 8 << 20


class DiskList(Generic[_Item]):
    """The temporary file has no name, so every pickle in it is one that this process wrote."""

    def __init__(self, length: int = 0) -> None:
        """The first `length` items must be set before they are read."""
        self._file = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        self._offsets = array("Q", [0]) * length
        weakref.finalize(self, _discard, self._file)

    def append(self, item: _Item) -> None:
        self._offsets.append(self._write(item))

    def __setitem__(self, number: int, item: _Item) -> None:
        self._offsets[number] = self._write(item)

    def __getitem__(self, number: int) -> _Item:
        self._file.seek(self._offsets[number])
        item: _Item = pickle.load(self._file)
        return item

    def __len__(self) -> int:
        return len(self._offsets)

    def __iter__(self) -> Iterator[_Item]:
        return (self[number] for number in range(len(self)))

    def _write(self, item: _Item) -> int:
        try:
            offset = self._file.seek(0, os.SEEK_END)
            self._file.write(pickle.dumps(item))
            self._file.flush()
        except OSError as error:
            raise ConfigError(f"cannot write to {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR") from None
        return offset


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # On a full disk, closing tries the failed write again.
        file.close()
