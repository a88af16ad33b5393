"""Decides whether a record is read in parts, and how large they are."""

from collections.abc import Awaitable, Callable, Sequence

from streamproc.errors import RecordError
from streamproc.extraction.large_records import holding_index, runner_for
from streamproc.extraction.parts.cutting import SMALLEST_PART, Part, cut, size_of
from streamproc.extraction.parts.joining import join
from streamproc.extraction.prompts import Prompts
from streamproc.extraction.steps.plan import Question
from streamproc.extraction.steps.select import Selection
from streamproc.extraction.verdict import Verdicts
from streamproc.llm.messages import BYTES_PER_TOKEN_AT_WORST
from streamproc.llm.model import DeferredError
from streamproc.schema.types import AttributeType
from streamproc.tasks import each_at_most

Read = Callable[[Question, Selection], Awaitable[Verdicts]]

_PARTS_AT_ONCE = 8
_LARGEST_PART_WITH_ITEMS = 16_000
"""In bytes. The items of a larger one would not fit into a model's answer."""
_ROOM_FOR_A_REPAIR = 600


class Splitter:
    def __init__(self, prompts: Prompts, context_window: int | None) -> None:
        self._prompts = prompts
        self._window = context_window

    async def read(self, question: Question, selection: Selection, read: Read) -> Verdicts:
        """A part is read as a record is, so one that is still too long is cut again."""
        parts: list[Part] = []
        run = runner_for(selection.visible)

        def release() -> None:
            while parts:  # one at a time, as each has thousands of passages
                parts.pop()

        with holding_index(run, release):
            if most := await run(self._size_of_parts, question, selection):
                parts = await run(_smaller_parts, selection, most)
            at_first = 0
            if not parts:
                try:
                    return await read(question, selection)
                except RecordError as error:
                    if _is_about_length(error, question):
                        parts = await run(lambda: _smaller_parts(selection, size_of(selection.visible) * 2 // 3))
                    if not parts:
                        raise
                    at_first = 1  # if the length is not to blame, one part shows that at the price of a few calls
            verdicts = await self._read_parts(question, _selections(selection, parts), read, at_first)
            return await run(join, question.attributes, parts, verdicts)

    async def _read_parts(
        self, question: Question, selections: Sequence[Selection], read: Read, at_first: int
    ) -> list[Verdicts]:
        verdicts: list[Verdicts] = [{} for _ in selections]
        deferred: list[DeferredError] = []

        async def read_part(number: int) -> None:
            try:
                verdicts[number] = await self.read(question, selections[number], read)
            except DeferredError as error:  # the other parts go into the same batch
                deferred.append(error)

        for numbers in (range(at_first), range(at_first, len(selections))):
            await each_at_most(_PARTS_AT_ONCE, read_part, numbers)
            if deferred:
                raise deferred[0]
        return verdicts

    def planned(self, question: Question, selection: Selection) -> list[Selection]:
        """What is sent if the provider refuses nothing."""
        most = self._size_of_parts(question, selection)
        parts = _selections(selection, _smaller_parts(selection, most) if most else [])
        return [smaller for part in parts for smaller in self.planned(question, part)] or [selection]

    def _size_of_parts(self, question: Question, selection: Selection) -> int | None:
        """None if the record fits the context window."""
        if not self._window:
            return None
        window = self._window * BYTES_PER_TOKEN_AT_WORST
        whole = self._prompts.request(selection.visible, question, selection.images)
        if whole.prompt_bytes + whole.output_cap * BYTES_PER_TOKEN_AT_WORST <= window:
            return None
        empty, size = self._prompts.request({}, question, selection.images), size_of(selection.visible)
        answer = empty.output_cap * BYTES_PER_TOKEN_AT_WORST
        room = window - max(empty.prompt_bytes, whole.prompt_bytes - size) - answer
        # A repair call holds the part and its answer, and needs room for another answer.
        if question.has_items:
            most = min(room // 4, _LARGEST_PART_WITH_ITEMS)
        else:
            most = max(room - answer - _ROOM_FOR_A_REPAIR, room // 2)
        return min(most, size * 2 // 3)


def _smaller_parts(selection: Selection, most: int) -> list[Part]:
    """None if the record cannot be cut so."""
    parts = cut(selection.visible, most) if most >= SMALLEST_PART else []
    size = size_of(selection.visible)
    return parts if all(size_of(part.value) < size for part in parts) else []


def _selections(selection: Selection, parts: Sequence[Part]) -> list[Selection]:
    """Images are paid for once, with the first part."""
    return [Selection(part.value, () if number else selection.images) for number, part in enumerate(parts)]


def _is_about_length(error: RecordError, question: Question) -> bool:
    if error.cause == "truncated":
        return question.has_items or any(attribute.type is AttributeType.LIST for attribute in question.attributes)
    return error.cause in ("context_length", "request_too_large")
