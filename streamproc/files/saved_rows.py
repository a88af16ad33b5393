"""Keeps rows that were costly to make on disk, so that they can be read as often as a file's."""

import json
import tempfile
import weakref
from collections.abc import Iterator

from streamproc import jsontext
from streamproc.errors import ConfigError, RecordError
from streamproc.files.rows import BadRow, Row

_MOST_BYTES_IN_MEMORY = 8 << 20


class SavedRows:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        self._size = 0
        self._count = 0
        weakref.finalize(self, self._file.close)

    def add(self, row: Row | BadRow) -> None:
        content = [row.record] if isinstance(row, Row) else [row.text, row.error.cause, row.error.message]
        try:
            self._file.seek(self._size)
            self._size += self._file.write(jsontext.to_bytes([row.line, *content]) + b"\n")
            self._file.flush()
        except OSError as error:
            raise ConfigError(f"cannot write to {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR") from None
        self._count += 1

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Row | BadRow]:
        position = 0
        while position < self._size:
            self._file.seek(position)  # another iterator may have moved it
            position += len(saved := self._file.readline())
            line, content, *error = json.loads(saved)
            yield BadRow(line, content, RecordError(*error)) if error else Row(line, content)
