"""Real model clients for tests that go over HTTP."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from streamproc.llm.connection import Connection
from streamproc.llm.messages import Reply, Request, ResponseFormat

KEY = "sk-test/0123456789abcdef"
SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
FORMAT = ResponseFormat({"type": "json_schema", "json_schema": {"name": "r", "strict": True, "schema": SCHEMA}})


def request(text: str = "REF-1") -> Request:
    return Request(({"role": "system", "content": "Extract."}, {"role": "user", "content": text}), 200, FORMAT, "p1")


async def ask(client: Connection, text: str = "REF-1") -> Reply:
    async with asyncio.timeout(60):
        asked = replace(request(text), validate=lambda reply: None if reply.startswith("{") else "Send JSON.")
        return await client.model.answer(asked)


def first(*replies):
    """An `answer` that gives these replies, and then good ones."""
    remaining = iter(replies)
    return lambda call: next(remaining, {"ref": call.ref})


async def until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110 - another thread or process makes it true
            await asyncio.sleep(0.01)
