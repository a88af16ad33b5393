import pytest

from streamproc import ConfigError
from streamproc.files.reading import read_rows
from streamproc.files.rows import Row


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "in.jsonl").write_bytes(content)
        return [(r.line, r.record if isinstance(r, Row) else r.error.cause) for r in read_rows(tmp_path / "in.jsonl")]

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_read_the_same_however_they_were_saved(read, encoding, newline):
    text = newline.join(['{"a": "Größe\u2028"}', " ", '{"a": 2}'])
    assert read(text.encode(encoding)) == [(1, {"a": "Größe\u2028"}), (3, {"a": 2})]


def test_joined_files_may_each_begin_with_a_byte_order_mark(read):
    assert read("{}\n".encode("utf-8-sig") * 2) == [(1, {}), (2, {})]


def test_a_bad_row_fails_alone(read):
    lines = [b'{"a": "\xe9"}', b'{"a":', b"[1]", b'{"a": "' + b"x" * (3 << 20) + b'"}', b'{"a": 1}']
    assert read(b"\n".join(lines)) == [
        (1, "invalid_encoding"),
        (2, "invalid_json"),
        (3, "not_an_object"),
        (4, "too_large"),
        (5, {"a": 1}),
    ]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"gone\.jsonl: No such file"):
        list(read_rows(tmp_path / "gone.jsonl"))
