import os

import pytest

from streamproc import ConfigError
from streamproc.files.writing import write_rows


def write(path, rows):
    with write_rows(path) as write_row:
        for row in rows:
            write_row(row)


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / "out"
    path.touch(0o600)
    write(path, [{"a": "ö\ud83d"}])
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == ('{"a":"ö\\ud83d"}\n'.encode(), 0o600)


def test_an_error_halfway_leaves_the_earlier_file_and_no_draft(tmp_path):
    (tmp_path / "out").write_text("earlier")
    with pytest.raises(ZeroDivisionError):
        write(tmp_path / "out", ({"a": 1 / n} for n in (1, 0)))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "earlier"}


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(ConfigError, match=r"cannot write .*: Is a directory"):
        write(tmp_path, [])


def test_a_write_that_fails_is_explained(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)

    def rows():
        os.close(reader)
        yield {}

    with pytest.raises(ConfigError, match=r"cannot write .*pipe: Broken pipe"):
        write(tmp_path / "pipe", rows())
