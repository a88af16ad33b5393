"""What both stores do."""

from collections.abc import Sequence
from typing import Protocol

KEPT_UNUSED_SECONDS = 90 * 86_400

NewLesson = tuple[str, bytes]
"""A lesson's id and its content."""


class StudentStore(Protocol):
    async def state(self) -> bytes | None: ...

    async def swap(self, old: bytes | None, new: bytes, learner: bytes | None = None) -> bytes | None:
        """Writes the state, and the learner with it, only if the state is still `old`. Returns the state."""
        ...

    async def learner(self) -> bytes | None: ...

    async def add(self, lessons: Sequence[NewLesson]) -> list[bool]:
        """Whether each was new. Past MOST_LESSONS_STORED, the oldest go."""
        ...

    async def lessons(self) -> list[bytes]:
        """The newest first."""
        ...

    async def recall(self, ids: Sequence[str]) -> list[bytes | None]: ...

    async def remember(self, answers: Sequence[tuple[str, bytes]], seconds: float) -> list[bytes]:
        """The first answer for a record stays, and is returned."""
        ...
