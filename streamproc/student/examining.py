"""Gathers the stored lessons, makes sure that the newest have trials, and has a version trained on them."""

import asyncio
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from streamproc.errors import ServiceError
from streamproc.jsontext import JsonObject
from streamproc.learning.learner import Guess
from streamproc.student.curriculum import Curriculum
from streamproc.student.fitting import Fitted, Job
from streamproc.student.lesson import Lesson
from streamproc.student.opening import Corrections
from streamproc.student.state import MOST_LESSONS, Threshold
from streamproc.student.stores.interface import StudentStore
from streamproc.student.trainer import Trainer

log = logging.getLogger(__name__)

_MOST_CORRECTIONS = MOST_LESSONS // 6
_MOST_EXAMPLES = MOST_LESSONS // 2
_MOST_OBSTACLES = 10
_SHARE_THAT_IS_NEWEST = 1 / 3
_MOST_NEWEST = 2000
_SHARE_WITHOUT_TRIALS_THAT_NEEDS_A_BACKTEST = 0.5


class Candidate(NamedTuple):
    learner: bytes
    threshold: Threshold | None
    obstacles: dict[str, float]


@dataclass
class Examiner:
    curriculum: Curriculum
    store: StudentStore
    trainer: Trainer
    corrections: Corrections | None

    async def train(self, epoch: int, agreement: float, balance: float) -> Candidate:
        stored = await self.store.lessons()
        try:
            reviewed = await self.corrections(_MOST_CORRECTIONS) if self.corrections else ()
        except ServiceError as error:
            log.warning("The student trains without the reviewers' corrections this time: %s", error)
            reviewed = ()
        labelled, paid = await asyncio.to_thread(self._distinct_lessons, epoch, reviewed, stored)

        async def fit(lessons: list[Lesson], to_guess: Sequence[Lesson] = ()) -> Fitted:
            job = Job(self.curriculum.groups(), len(labelled), agreement, balance, [one.fields for one in to_guess])
            return await self.trainer.train(job, [*labelled, *lessons])

        # Lessons have no trials if they came before the first version, or from the cache. A backtest makes up for that:
        # a learner that knows only the older lessons guesses the newest.
        newest = paid[: min(_MOST_NEWEST, int(_SHARE_THAT_IS_NEWEST * len(paid)))]
        untried = [lesson for lesson in newest if not lesson.trial]
        if len(untried) > _SHARE_WITHOUT_TRIALS_THAT_NEEDS_A_BACKTEST * len(newest):
            backtest = await fit(paid[len(newest) :], untried)
            await asyncio.to_thread(self._add_trials, untried, backtest.guesses)

        fitted = await fit(paid)
        return Candidate(fitted.learner, fitted.threshold, _obstacles(newest, agreement))

    def _distinct_lessons(
        self, epoch: int, reviewed: Sequence[tuple[JsonObject, JsonObject]], stored: list[bytes]
    ) -> tuple[list[Lesson], list[Lesson]]:
        """The labelled lessons and the paid ones. A correction wins over an example, and both over the model."""
        labelled: dict[str, Lesson] = {}
        for lesson in chain(self.curriculum.corrections(reviewed), self.curriculum.examples(_MOST_EXAMPLES)):
            labelled.setdefault(lesson.text, lesson)
        paid = (lesson for lesson in map(Lesson.from_stored, stored) if lesson.epoch == epoch)
        return [*labelled.values()], [lesson for lesson in paid if lesson.text not in labelled]

    def _add_trials(self, lessons: list[Lesson], guesses: list[Guess]) -> None:
        for lesson, guess in zip(lessons, guesses, strict=True):
            lesson.trial = self.curriculum.trial(lesson, guess, self.curriculum.result(lesson.record, guess.answer))


def _obstacles(lessons: list[Lesson], agreement: float) -> dict[str, float]:
    """The attributes that the student gets wrong most often, each with its agreement."""
    records, wrong = 0.0, Counter[str]()
    for trial in (lesson.trial for lesson in lessons if lesson.trial):
        records += trial.weight
        wrong.update(dict.fromkeys(trial.wrong_keys, trial.weight))
    rates = {key: 1 - count / records for key, count in wrong.most_common(_MOST_OBSTACLES)}
    # Where each attribute would do alone but their errors add up, the worst three are named.
    return {key: rate for key, rate in rates.items() if rate < agreement} or dict([*rates.items()][:3])
