"""`eval --student-only`: a student that has only the examples, and gives its best guess for every record."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from streamproc.config.extraction import Student as StudentOptions
from streamproc.config.pipeline import Pipeline
from streamproc.config.provider import Provider, ProviderKind
from streamproc.config.settings import ExtractionSettings
from streamproc.errors import ConfigError
from streamproc.extraction.core import ExtractionCore
from streamproc.extraction.prompts import Prompts
from streamproc.extraction.result import STUDENT, Result
from streamproc.extraction.stand_in import StandIn
from streamproc.extraction.steps.select import visible_part
from streamproc.jsontext import JsonObject
from streamproc.learning.encoder import RememberingEncoder
from streamproc.learning.encoder_files import load_encoder
from streamproc.learning.learner import Learner
from streamproc.learning.passage import Passage
from streamproc.llm.messages import Reply, Request
from streamproc.llm.model import Model
from streamproc.student.curriculum import INVALID, Curriculum
from streamproc.student.state import MOST_LESSONS


class _NoModel(Model):
    provider = Provider(kind=ProviderKind.LOCAL)

    async def answer(self, request: Request) -> Reply:
        raise AssertionError("the student answers every record")


class _BestGuess(StandIn):
    def __init__(self, core: ExtractionCore, options: StudentOptions) -> None:
        self._curriculum, self._encoder = Curriculum(core), load_encoder(options.encoder)
        samples = [lesson.sample() for lesson in self._curriculum.examples(MOST_LESSONS)]
        self._learner = Learner.fit(self._curriculum.groups(), samples, RememberingEncoder(self._encoder))

    async def extract(self, core: ExtractionCore, record: JsonObject, result_id: str | None) -> Result:
        part = self._curriculum.part_read(record) or visible_part(record, core.settings.options)
        [guess] = await asyncio.to_thread(self._learner.guess, [Passage(self._curriculum.fields(part))], self._encoder)
        answer = {key: None if value == INVALID else value for key, value in guess.answer.items()}
        return core.result_from(record, answer, STUDENT, result_id)

    def summary(self) -> None:
        return None


def settings_without_provider(pipeline: Pipeline) -> ExtractionSettings:
    if not pipeline.extraction.examples:
        raise ConfigError("--student-only trains on examples, and the pipeline has none. Add extraction.examples: FILE")
    extraction = pipeline.extraction.model_copy(update={"provider": _NoModel.provider, "known_values": False})
    return ExtractionSettings.of(pipeline.model_copy(update={"extraction": extraction}))


@asynccontextmanager
async def open_student_alone(settings: ExtractionSettings) -> AsyncIterator[ExtractionCore]:
    core = ExtractionCore(settings, Prompts(settings, evaluating=True), _NoModel())
    yield core.with_stand_in(await asyncio.to_thread(_BestGuess, core, settings.options.student or StudentOptions()))
