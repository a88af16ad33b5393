"""A fleet's trainings. Whichever process holds the lease runs the one that is due."""

import asyncio
import logging
import time
import uuid
from collections.abc import Callable
from contextlib import suppress

from streamproc.errors import ServiceError
from streamproc.student.examining import Examiner
from streamproc.student.shared_state import SharedState, version_id
from streamproc.student.state import Goal, State
from streamproc.tasks import cancel_and_wait

log = logging.getLogger(__name__)

LEASE_SECONDS = 30.0
_CLOSING_SECONDS = 5


class Training:
    def __init__(self, shared: SharedState, examiner: Examiner, goal: Goal, on_end: Callable[[], None]) -> None:
        self._shared, self._examiner, self._goal, self._on_end = shared, examiner, goal, on_end
        self._name = uuid.uuid4().hex
        self._has_trained = False
        self._task: asyncio.Task[None] | None = None

    def is_due(self, state: State) -> bool:
        # Once only for other settings, or two processes that differ in them would train by turns for ever.
        has_other_goal = state.trained_at > 0 and state.trained_for != self._goal and not self._has_trained
        return state.lessons >= state.next_training or has_other_goal

    async def keep_going(self) -> None:
        """Starts a training if nobody else is at it, or renews the lease of the one that runs."""
        was_running = self._task is not None and not self._task.done()
        if await self._shared.change(self._take_lease) and not was_running:
            self._task = asyncio.create_task(self._train())

    async def close(self) -> None:
        await cancel_and_wait([self._task])
        await self._examiner.trainer.close()
        if self._shared.latest.trainer == self._name:
            with suppress(TimeoutError, ServiceError):  # then the lease runs out by itself
                async with asyncio.timeout(_CLOSING_SECONDS):
                    await self._shared.change(self._release)

    def _take_lease(self, state: State) -> bool:
        now, is_own = time.time(), state.trainer == self._name
        if not self.is_due(state) or (not is_own and state.trainer and now < state.trainer_until):
            return False
        if not is_own or state.trainer_until - now < 0.8 * LEASE_SECONDS:
            state.trainer, state.trainer_until = self._name, now + LEASE_SECONDS
        return True

    def _release(self, state: State) -> None:
        if state.trainer == self._name:
            state.trainer = None

    async def _train(self) -> None:
        before = self._shared.latest
        candidate = failure = None
        try:
            candidate = await self._examiner.train(before.epoch, self._goal.agreement, before.account.balance)
        except Exception as error:  # the model can do all that the student does, so records go on
            log.warning("The student's training failed: %s", failure := str(error) or type(error).__name__)

        def finish(state: State) -> bool:
            """Returns whether the student begins to answer."""
            is_wanted = state.trainer == self._name and state.epoch == before.epoch
            self._release(state)
            if is_wanted:
                state.trained_at, state.trained_for, state.failure = before.lessons, self._goal, failure
            if not (is_wanted and candidate):
                return False
            was_answering = state.threshold(self._goal.agreement) is not None
            state.publish(version_id(candidate.learner), self._goal, candidate.threshold)
            state.obstacles = candidate.obstacles
            # The new version has learned from the audits that disagreed before its training began.
            learned = set(before.suspect_terms)
            state.suspect_terms = [term for term in state.suspect_terms if term not in learned]
            return not was_answering

        with suppress(ServiceError):  # syncing meets the same outage, and reports it
            begins = await self._shared.change(finish, candidate.learner if candidate else None)
            self._has_trained = True
            if begins and candidate and candidate.threshold:
                log.info(
                    "The student begins to answer. It is sure of %.0f%% of the records.",
                    100 * candidate.threshold.share,
                )
        self._on_end()
