"""Asks once more if a reply is cut off or unreadable, and limits how many requests are under way."""

import asyncio

from msgspec.structs import replace

from streamproc.errors import RecordError
from streamproc.llm.messages import Reply, Request, Usage
from streamproc.llm.model import Model, WrapperModel
from streamproc.llm.output_cap import OutputCap
from streamproc.llm.prices import add_cost

_LONGEST_QUOTED_REPLY = 500
_CAP_MAY_CAUSE = ("context_length", "request_too_large", "rejected")


class Reasking(WrapperModel):
    def __init__(self, wrapped: Model, caps: OutputCap | None = None) -> None:
        super().__init__(wrapped)
        self._slots = asyncio.Semaphore(self.provider.concurrency)
        self._caps = caps or OutputCap(self.provider)

    async def answer(self, request: Request) -> Reply:
        """The reply's usage and cost are those of all tries."""
        if self._caps.largest(request) < request.output_cap:
            window = self.provider.context_window
            raise RecordError("context_length", f"the prompt does not fit context_window ({window})")
        usage, cost, usable, problem = Usage(), None, None, None

        async def save_if_usable(reply: Reply) -> None:
            nonlocal usage, cost, usable, problem
            usage, cost = usage + reply.usage, add_cost(cost, reply.cost_usd)
            if not reply.truncated and not (problem := request.validate(reply.content)):
                await request.save(usable := replace(reply, usage=usage, cost_usd=cost))

        # The slot is held until the reply is saved, so a crash repeats at most `max_concurrency` calls.
        async with self._slots:
            asked = replace(request, save=save_if_usable, raised_cap=self._caps.first(request))
            too_small, tried_again = 0, False
            while True:
                try:
                    reply = await self.wrapped.answer(asked)
                except RecordError as error:
                    if error.cause not in _CAP_MAY_CAUSE or not (cap := self._caps.after_refusal(asked, too_small)):
                        raise
                    asked = replace(asked, raised_cap=cap)
                    continue
                if usable:
                    self._caps.learn(asked, reply, too_small)
                    return usable
                if reply.truncated and not too_small:
                    asked, too_small = replace(asked, raised_cap=self._caps.after_cut_off(asked, reply)), asked.cap
                elif reply.truncated:
                    raise RecordError("truncated", f"the reply was cut off, also with a cap of {asked.cap} tokens")
                elif problem and not tried_again:
                    asked, tried_again = asked.followed_by(reply.content[:_LONGEST_QUOTED_REPLY], problem), True
                else:
                    raise RecordError("unreadable_reply", "the model twice gave a reply that could not be read")
