"""Reading safetensors files a few rows at a time. The `safetensors` package needs torch for bfloat16."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamproc.llm.local.source_files import CannotConvertError, reading

_WEIGHT_FILE = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_LENGTH_BYTES = 8
_MAX_HEADER_BYTES = 100_000_000  # The format's own limit.


@dataclass(frozen=True)
class Tensor:
    path: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    def read_rows(self, start: int, stop: int) -> NDArray[np.float32]:
        stored_as = np.dtype(_STORED_AS[self.dtype])
        row_length = math.prod(self.shape[1:])
        offset = self.offset + start * row_length * stored_as.itemsize
        values = np.fromfile(self.path, stored_as, (stop - start) * row_length, offset=offset)
        if self.dtype == "BF16":  # The upper half of a float32.
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32, copy=False).reshape(-1, *self.shape[1:])


def choose_weight_files(files: Iterable[str]) -> list[str]:
    return sorted(filter(_WEIGHT_FILE.fullmatch, files))


def list_tensors(folder: Path) -> dict[str, Tensor]:
    files = choose_weight_files(file.name for file in folder.iterdir())
    if not files:
        raise CannotConvertError("it has no model.safetensors")
    tensors: dict[str, Tensor] = {}
    for file in files:
        with reading(folder / file):
            tensors |= _read_header(folder / file)
    return tensors


def _read_header(path: Path) -> dict[str, Tensor]:
    with path.open("rb") as file:
        length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
        header = json.loads(file.read(min(length, _MAX_HEADER_BYTES)))
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        if entry["dtype"] not in _STORED_AS:
            raise CannotConvertError(f"its weights are stored as {entry['dtype']}, not as 16- or 32-bit floats")
        start, end = (_LENGTH_BYTES + length + offset for offset in entry["data_offsets"])
        if end > path.stat().st_size:
            raise CannotConvertError(f"its {path.name} is cut short")
        tensors[name] = Tensor(path, start, entry["dtype"], tuple(entry["shape"]))
    return tensors
