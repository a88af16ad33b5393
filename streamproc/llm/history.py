"""Finds a record's earlier replies by the record alone, whatever was asked. The entries are kept in the cache."""

import hashlib
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from streamproc import jsontext
from streamproc.llm.identity import model_identity
from streamproc.llm.messages import Reply

if TYPE_CHECKING:
    from streamproc.llm.cache import Cached, ReplyCache

_FORMAT = "history 1"
_MOST_ENTRIES = 16


class Entry(NamedTuple):
    asked: str
    """The caller's note of what the replies are about."""
    reply_keys: list[str]


class History:
    """Of the first provider only, so that a fallback's answers do not outlast their schema."""

    def __init__(self, cache: "ReplyCache", model: "Cached") -> None:
        self._cache, self._model = cache, model
        self._identity = jsontext.to_bytes([_FORMAT, model_identity(model.provider)])

    def key_of(self, subject: object) -> str:
        return hashlib.sha256(self._identity + jsontext.to_bytes(subject)).hexdigest()

    async def entries(self, key: str) -> list[Entry]:
        """The newest first."""
        stored = await self._cache.read(key)
        return [Entry(*entry) for entry in json.loads(stored)] if stored else []

    async def replies(self, entry: Entry) -> list[Reply]:
        """None at all if one of them has expired."""
        replies = [reply for key in entry.reply_keys if (reply := await self._model.stored_under(key))]
        return replies if len(replies) == len(entry.reply_keys) else []

    async def add(self, key: str, entries: Sequence[Entry], asked: str, replies: Sequence[Reply]) -> None:
        entry = Entry(asked, [reply.key for reply in replies])
        is_known = entry in entries and all(reply.cached for reply in replies)
        if not is_known and all(reply.key and not reply.is_fallback for reply in replies):
            kept = [entry, *(other for other in entries if other.asked != asked)]
            await self._cache.write(key, jsontext.encode(kept[:_MOST_ENTRIES]))
