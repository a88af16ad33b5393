"""One process's view of the fleet's state, and its way of changing it."""

import hashlib
import logging
import uuid
from collections.abc import Callable
from typing import TypeVar

from streamproc import jsontext
from streamproc.student.state import State
from streamproc.student.stores.interface import StudentStore

log = logging.getLogger(__name__)

_T = TypeVar("_T")


def version_id(learner: bytes) -> str:
    return hashlib.sha256(learner).hexdigest()[:16]


class SharedState:
    def __init__(self, store: StudentStore) -> None:
        self._store = store
        self.latest = State()

    async def change(self, change: Callable[[State], _T], learner: bytes | None = None) -> _T:
        """Applies `change` to the newest state, again if another process wrote meanwhile.

        `learner` is stored in the same write, if the change makes it the version."""
        stored = await self._store.state()
        while True:
            state = State.from_stored(stored)
            before, outcome = state.model_dump(), change(state)
            if state.model_dump() == before:
                break
            state.writer = uuid.uuid4().hex  # or two equal changes at once would each pass for the other
            is_published = learner and state.version and state.version.id == version_id(learner)
            new = jsontext.to_bytes(state.model_dump())
            if (stored := await self._store.swap(stored, new, learner if is_published else None)) == new:
                break
        if state.epoch > self.latest.epoch and self.latest.version:
            log.warning(
                "Recent audits contradict the student's promise. It has stopped answering, and learns anew. "
                "At least its last %s answers are withdrawn: the model answers those records when they come again.",
                f"{state.withdrawn - self.latest.withdrawn:,}",
            )
        self.latest = state
        return outcome
