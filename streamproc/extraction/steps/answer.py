"""Asks a model about one record."""

from __future__ import annotations  # or those of inner functions are evaluated and kept for each record

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from streamproc.extraction.steps.plan import Question
from streamproc.extraction.steps.repair import repair_request
from streamproc.jsontext import JsonObject
from streamproc.llm.messages import BYTES_PER_TOKEN_AT_WORST, Reply, Request
from streamproc.llm.model import Model
from streamproc.schema.rules import Faults


class Answer(NamedTuple):
    values: JsonObject
    repair: Callable[[dict[str, Faults]], Awaitable[JsonObject]]
    """Gets the faults by path, and returns other values."""
    replies: Sequence[Reply]
    """The first, and that of the repair once there is one."""


@dataclass
class Conversation:
    """One record's requests. It keeps their replies, which say who answered and what that cost."""

    model: Model
    replies: list[Reply] = field(default_factory=list)
    other_keys: JsonObject = field(default_factory=dict)
    """What the model answered beside the target format, where it may."""
    rejected: list[tuple[str, str]] = field(default_factory=list)

    async def ask(self, request: Request, question: Question) -> Answer:
        async def repair(faults: dict[str, Faults]) -> JsonObject:
            replies.append(await self._reply_to(repair_request(request, values, faults), question))
            return question.reader.read(replies[-1].content) or {}

        replies = [await self._reply_to(request, question)]
        values = self._first_answer(replies[0], question)
        return Answer(values, repair, replies)

    def replay(self, replies: Sequence[Reply], question: Question) -> Answer:
        """From earlier replies. It makes no call: what was not repaired then is not repaired now."""

        async def repair(faults: dict[str, Faults]) -> JsonObject:
            return (len(replies) > 1 and question.reader.read(replies[1].content)) or {}

        self.replies += replies
        return Answer(self._first_answer(replies[0], question), repair, replies)

    async def _reply_to(self, request: Request, question: Question) -> Reply:
        is_unpaid = all(reply.cached for reply in self.replies)
        cap = self._cap_within_window(request, question) if question.has_items else request.output_cap
        asked = replace(request, output_cap=cap, validate=question.reader.complaint, opens_record=is_unpaid)
        self.replies.append(reply := await self.model.answer(asked))
        return reply

    def _first_answer(self, reply: Reply, question: Question) -> JsonObject:
        answer = question.reader.read(reply.content) or {}
        if question.other_keys:
            self.other_keys |= {key: value for key, value in answer.items() if self.other_keys.get(key) is None}
        return answer

    def _cap_within_window(self, request: Request, question: Question) -> int:
        """The room for many items is a guess, and no reason to refuse a record."""
        if not (window := self.model.provider.context_window):
            return request.output_cap
        room = int(window - request.prompt_bytes / BYTES_PER_TOKEN_AT_WORST)
        return min(request.output_cap, max(room, question.output_cap))
