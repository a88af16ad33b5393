"""Extracts a finite set of rows with a student: in a random order, and handing out no result before the last is known.

An export is sorted by category, supplier or product. In that order the student would meet one new kind of record after
another, and could answer few of them. In a random order, the first rows are a fair sample of all.
"""

import random
from array import array
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import aclosing

from streamproc.batch.in_order import Extracted, extract_in_order
from streamproc.errors import RecordError
from streamproc.extraction.core import ExtractionCore
from streamproc.extraction.result import Result, details_of
from streamproc.extraction.stand_in import StandIn
from streamproc.files.disk_list import DiskList
from streamproc.files.rows import BadRow, Row
from streamproc.llm.model import Saving
from streamproc.time_slices import time_slice


def extract_all(
    core: ExtractionCore, rows: Iterable[Row | BadRow], on_done: Callable[[Extracted], None]
) -> AsyncGenerator[Extracted]:
    """Yields the rows in their own order, as `extract_in_order` does. `on_done` hears of each row once."""
    if core.stand_in:
        return _extract_shuffled(core, core.stand_in, rows, on_done)
    return extract_in_order(core, rows, on_done)


async def _extract_shuffled(
    core: ExtractionCore, student: StandIn, rows: Iterable[Row | BadRow], on_done: Callable[[Extracted], None]
) -> AsyncGenerator[Extracted]:
    saved_rows = DiskList[Row | BadRow]()
    for row in rows:
        saved_rows.append(row)
        await time_slice()
    outcomes = DiskList[Result | RecordError](len(saved_rows))
    # For each row, this has the number of the student's version that answered it, or 0.
    versions = array("I", [0]) * len(saved_rows)

    async def extract(numbers: Sequence[int], on_done: Callable[[Extracted], None]) -> None:
        async with aclosing(extract_in_order(core, (saved_rows[number] for number in numbers), on_done)) as extracted:
            for number in numbers:
                _, outcome = await anext(extracted)
                outcomes[number] = outcome
                versions[number] = details_of(outcome).student_version if isinstance(outcome, Result) else 0

    order = array("I", range(len(saved_rows)))
    random.Random(0).shuffle(order)  # With a fixed seed, a run that is resumed meets its cached rows first.
    await extract(order, on_done)

    # The model answers the rows of any version that audits have discredited since.
    is_discredited = await student.withdraw()
    discredited = {version for version in set(versions) if version and is_discredited(version)}
    withdrawn = array("I", (number for number in order if versions[number] in discredited))
    for number in withdrawn:
        if isinstance(outcome := outcomes[number], Result) and (saved_usd := details_of(outcome).saved_usd):
            core.model.count_saving(Saving.STUDENT, -saved_usd)
    await extract(withdrawn, lambda extracted: None)

    for extracted in zip(saved_rows, outcomes, strict=True):
        yield extracted
        await time_slice()
