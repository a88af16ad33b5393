"""PDFs as records of `name` and `text`, for extraction."""

import asyncio
import os
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path

from streamproc.config.documents import Documents
from streamproc.documents.model import DocumentError
from streamproc.documents.reading import read_pdf
from streamproc.errors import RecordError
from streamproc.files.disk_list import DiskList
from streamproc.files.notices import notice
from streamproc.files.rows import BadRow, Row, row_within_limit
from streamproc.llm.pool import ModelPool
from streamproc.tasks import cancel_and_wait

_READ_AT_ONCE = min(os.cpu_count() or 1, 8)


async def pdf_rows(
    files: Iterable[Path], folder: Path, settings: Documents, models: ModelPool, on_file: Callable[[], None]
) -> DiskList[Row | BadRow]:
    """In order. A PDF's place, from 1, stands for its line, and its name is its path from `folder`."""
    rows = DiskList[Row | BadRow]()
    reading: deque[asyncio.Task[Row | BadRow]] = deque()

    async def finish(until_left: int) -> None:
        while len(reading) > until_left:
            rows.append(await reading.popleft())
            on_file()

    try:
        for line, file in enumerate(files, 1):
            reading.append(asyncio.create_task(pdf_row(line, file, str(file.relative_to(folder)), settings, models)))
            await finish(until_left=_READ_AT_ONCE - 1)
        await finish(until_left=0)
    finally:
        await cancel_and_wait(reading)
    return rows


async def pdf_row(line: int, file: Path, name: str, settings: Documents, models: ModelPool) -> Row | BadRow:
    try:
        pdf = await read_pdf(file, settings, models)
    except DocumentError as error:
        return BadRow(line, name, RecordError("invalid_pdf", f"{name}: {error}"))
    if not pdf.is_complete:  # a result would look whole, and lack that page's items
        return BadRow(line, name, RecordError("invalid_pdf", f"{name}: {' '.join(pdf.warnings)}"))
    for warning in pdf.warnings:
        notice(file, warning)
    if isinstance(row := row_within_limit(line, {"name": name, "text": pdf.text}), BadRow):
        return BadRow(line, name, RecordError("too_large", f"{name}: its text is larger than 1 MiB. Split the PDF"))
    return row
