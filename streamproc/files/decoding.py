"""Finds the encoding of a text table."""

import codecs
import re
from functools import partial
from pathlib import Path
from typing import BinaryIO

from streamproc.errors import ConfigError
from streamproc.files.notices import notice

_PLAUSIBLE = ["utf_8", "cp1252"]
_PLAUSIBLE_WIDE = ["utf_32", "utf_16", "utf_16_le", "utf_16_be"]
_MOST_MESS = 10.0  # the library's default refuses product texts that are dense with symbols
_SAMPLE_BYTES = 1 << 16
_UTF_8_LETTER = re.compile(rb"\xc3[\x80-\xbf]|\xe2[\x80\x82][\x80-\xbf]")


def encoding_of(path: Path, raw: BinaryIO) -> str:
    import charset_normalizer

    sample = _telling_sample(raw)
    plausible = _PLAUSIBLE_WIDE if _is_wide(sample) else _PLAUSIBLE
    matches = charset_normalizer.from_bytes(
        sample, threshold=_MOST_MESS, cp_isolation=plausible, preemptive_behaviour=False
    )
    # Text is never valid UTF-8 by chance, however odd it looks.
    match = next((match for match in matches if match.encoding == "utf_8"), matches.best())
    if match is None:
        raise ConfigError(f"{path}: this is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8")
    if match.encoding == "cp1252":
        if _UTF_8_LETTER.search(sample):
            return "utf-8-sig"  # a mix: the rows that are not UTF-8 then fail, and none is garbled
        notice(path, "read as Windows-1252. If letters look wrong, save it as CSV UTF-8")
    return "utf-8-sig" if match.encoding == "utf_8" else match.encoding


def _telling_sample(raw: BinaryIO) -> bytes:
    """The first block that is not plain ASCII, which may come late in the file."""
    blocks = iter(partial(raw.read, _SAMPLE_BYTES), b"")
    block = next((block for block in blocks if not block.isascii() or _is_wide(block)), b"")
    if len(block) == _SAMPLE_BYTES and not _is_wide(block):
        block += raw.readline(64 * _SAMPLE_BYTES)  # so that no character is cut in two
    raw.seek(0)
    return block


def _is_wide(block: bytes) -> bool:
    return block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in block[:4]
