"""One record's way through the steps."""

from __future__ import annotations  # or those of inner functions are evaluated and kept for each record

import copy
import hashlib
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Self

from streamproc import jsontext
from streamproc.config.extraction import OnTooLong
from streamproc.config.settings import ExtractionSettings
from streamproc.errors import RecordError
from streamproc.extraction.examples.correcting import corrector_for
from streamproc.extraction.images import sendable, size_on_disk
from streamproc.extraction.large_records import Run, holding_index, is_large, runner_for
from streamproc.extraction.parts.splitter import Splitter
from streamproc.extraction.prompts import Prompts
from streamproc.extraction.result import Result
from streamproc.extraction.shortlist.offers import index_of
from streamproc.extraction.source import Source
from streamproc.extraction.source_reading import SourceReader
from streamproc.extraction.stand_in import StandIn
from streamproc.extraction.steps.answer import Answer, Conversation
from streamproc.extraction.steps.assemble import assemble, rejected_values, values_of
from streamproc.extraction.steps.count import marks_of
from streamproc.extraction.steps.judge import judge_all, unchecked
from streamproc.extraction.steps.plan import Question
from streamproc.extraction.steps.recall import Recall
from streamproc.extraction.steps.repair import repairable, repaired
from streamproc.extraction.steps.select import Selection, select
from streamproc.extraction.steps.settle import Settled
from streamproc.extraction.steps.validate import validated
from streamproc.extraction.verdict import Verdicts
from streamproc.jsontext import JsonObject
from streamproc.llm.connection import connect
from streamproc.llm.messages import Reply, Request, Usage
from streamproc.llm.metering import Meter, Metered
from streamproc.llm.model import Model, Saving
from streamproc.notation.lexicon import Lexicon
from streamproc.notation.locale import Locale
from streamproc.records import memory_of
from streamproc.schema.model import NUMERIC_TYPES, Attribute
from streamproc.tasks import ByteBudget
from streamproc.time_slices import time_slice

_MOST_BYTES_IN_FLIGHT = 64 << 20
"""The limit for large records and image files together. Prompts and requests hold several copies of each."""


class ExtractionCore:
    def __init__(self, settings: ExtractionSettings, prompts: Prompts, model: Model) -> None:
        options, attributes = settings.options, settings.target_format.attributes
        self.settings = settings
        self.prompts = prompts
        self.model = model
        self.stand_in: StandIn | None = None
        self._planner = prompts.planner
        self._recall = Recall(prompts)
        self._sources = SourceReader(options)
        self._image_folder: Path | None = None
        self._bytes_in_flight = ByteBudget(_MOST_BYTES_IN_FLIGHT)
        splits = options.on_too_long is OnTooLong.SPLIT
        self._splitter = Splitter(prompts, settings.provider.context_window) if splits else None
        self._correct = corrector_for(settings, prompts)
        for _, field in (field for attribute in attributes for field in attribute.walk()):
            # Now, since these take up to seconds in which a worker would not poll.
            if field.long_list:
                index_of(field.long_list)
            if field.type in NUMERIC_TYPES:
                Lexicon.of(self._sources.default_locale.name)

    def with_model(self, model: Model) -> Self:
        core = copy.copy(self)
        core.model = model
        return core

    def metered(self, meter: Meter) -> Self:
        """The same core for one job, whose calls are also counted on `meter`."""
        return self.with_model(Metered(self.model, meter))

    def with_image_files(self, folder: Path) -> Self:
        """The same core for a job whose records may name images in this folder."""
        core = copy.copy(self)
        core._image_folder = folder
        return core

    def with_stand_in(self, stand_in: StandIn) -> Self:
        core = copy.copy(self)
        core.stand_in = stand_in
        return core

    async def extract(self, record: JsonObject, result_id: str | None = None) -> Result:
        if self.stand_in:
            return await self.stand_in.extract(self, record, result_id)
        return await self.ask_model(record, result_id)

    def source_of(self, record: JsonObject) -> Source:
        """What the prompts show of the record."""
        return self._sources.read(record, select(record, self.settings.options).visible)[0]

    async def ask_model(self, record: JsonObject, result_id: str | None = None) -> Result:
        size = await self._wait_for_room(record)
        try:
            return await self._ask_model(record, result_id)
        finally:
            self._bytes_in_flight.release(size)

    async def _wait_for_room(self, record: JsonObject) -> int:
        """Takes the record's share of the bytes in flight, which the caller must release. A small record needs none."""
        size = memory_of(record) if is_large(record) else 0
        if self._image_folder and self.settings.options.images:
            size += await size_on_disk(select(record, self.settings.options).images, self._image_folder)
        await self._bytes_in_flight.acquire(size)
        return size

    async def _ask_model(self, record: JsonObject, result_id: str | None) -> Result:
        selection = await self._select(record)
        conversation, settled = Conversation(self.model), Settled(self.settings.options.on_invalid)

        def read(question: Question, part: Selection) -> Awaitable[Verdicts]:
            return self._read(record, conversation, question, part, settled.values if part is selection else None)

        for question in self._planner.questions(settled.values):
            reading = self._splitter.read(question, selection, read) if self._splitter else read(question, selection)
            verdicts = validated(self.settings.schema, settled.values, await reading)
            settled.settle(self.settings.schema, question.attributes, verdicts)
        return self._assemble(record, settled, conversation, result_id)

    async def _read(
        self,
        record: JsonObject,
        conversation: Conversation,
        question: Question,
        selection: Selection,
        settled: JsonObject | None,
    ) -> Verdicts:
        """Recall, answer, judge and repair: one question about a record or, without `settled`, about a part of it."""
        run = runner_for(selection.visible)
        source, locale = await run(self._sources.read, record, selection.visible)
        recalled = await self._recall.recall(self.model, question, selection, run)
        verdicts: Verdicts = {}

        def judge(attributes: Sequence[Attribute], answer: Answer) -> Awaitable[Verdicts]:
            known = None if settled is None else settled | {key: one.value for key, one in verdicts.items()}
            return self._judge(conversation, known, source, locale, attributes, answer, run)

        replayed = [(one.question.attributes, conversation.replay(one.replies, question)) for one in recalled.earlier]
        with holding_index(run, source.release):
            for attributes, answer in reversed(replayed):  # as they were asked, so that each meets its repair again
                verdicts |= await judge(attributes, answer)
            if rest := recalled.rest:
                await time_slice()
                answer = await conversation.ask(
                    await run(self.prompts.request, selection.visible, rest, selection.images), rest
                )
                verdicts |= await judge(rest.attributes, answer)
        if rest:
            await self._recall.remember(self.model, recalled, answer.replies)
            await time_slice()  # many are stored at once
        if recalled.earlier:
            saved = await run(self._recall.saved_usd, self.model, question, selection, recalled)
            self.model.count_saving(Saving.REUSE, saved)
        return unchecked(verdicts) if selection.images else verdicts

    async def _judge(
        self,
        asked: Conversation,
        settled: JsonObject | None,
        source: Source,
        locale: Locale,
        attributes: Sequence[Attribute],
        answer: Answer,
        run: Run,
    ) -> Verdicts:
        await time_slice()
        values = answer.values
        if self._correct:
            values = await self._correct(values, source, [attribute.key for attribute in attributes])
            await time_slice()
        verdicts = await run(judge_all, attributes, values, source, locale)
        if settled is not None:  # a class's validators cannot judge a part
            verdicts = validated(self.settings.schema, settled, verdicts)
        if faults := repairable(attributes, verdicts):
            asked.rejected += rejected_values(attributes, verdicts)
            with suppress(RecordError):  # the first answer stands, and on_invalid decides
                second = await answer.repair(faults)
                answered = [a for a in attributes if a.key in second and not verdicts[a.key].is_sound]
                verdicts = repaired(attributes, verdicts, await run(judge_all, answered, second, source, locale))
        return verdicts

    def result_from(self, record: JsonObject, answer: JsonObject, model: str, result_id: str | None = None) -> Result:
        """The result of an answer that `model` gave for all stages at once. It makes no call, and so no repair."""
        selection, settled = select(record, self.settings.options), Settled(self.settings.options.on_invalid)
        source, locale = self._sources.read(record, selection.visible)
        for question in self._planner.questions(settled.values):
            verdicts = judge_all(question.attributes, answer, source, locale)
            verdicts = validated(self.settings.schema, settled.values, verdicts)
            settled.settle(
                self.settings.schema, question.attributes, unchecked(verdicts) if selection.images else verdicts
            )
        unpaid = Reply("", model, Usage(), cost_usd=0.0, cached=True)
        return self._assemble(record, settled, Conversation(self.model, [unpaid]), result_id)

    def first_requests(self, record: JsonObject) -> list[Request]:
        """One for each part. Later ones depend on the answers. An image on disk is named, not read."""
        parts = self._first_parts(select(record, self.settings.options))
        return [self.prompts.request(part.visible, self._planner.first, part.images) for part in parts]

    async def is_cached(self, record: JsonObject, *, partly: bool = False) -> bool:
        """Whether the first question about the record, or about its first part, needs no call.

        With `partly`, it is enough that some of its values are kept from an earlier schema."""
        run = runner_for(record)
        part = (await run(self._first_parts, await self._select(record)))[0]
        recalled = await self._recall.recall(self.model, self._planner.first, part, run)
        if not (rest := recalled.rest) or (partly and recalled.earlier):
            return True
        return await self.model.cached(await run(self.prompts.request, part.visible, rest, part.images)) is not None

    def _first_parts(self, selection: Selection) -> list[Selection]:
        return self._splitter.planned(self._planner.first, selection) if self._splitter else [selection]

    async def _select(self, record: JsonObject) -> Selection:
        await time_slice()
        visible, images = select(record, self.settings.options)
        return Selection(visible, await sendable(images, self._image_folder) if images else ())

    def _assemble(self, record: JsonObject, settled: Settled, asked: Conversation, result_id: str | None) -> Result:
        values = values_of(settled, self._planner.places, asked.other_keys, record, self.settings.options)
        marks = marks_of(settled, self._planner.conditions)
        result_id = result_id or hashlib.sha256(jsontext.to_bytes(record)).hexdigest()[:32]
        return assemble(values, settled, marks, asked.replies, asked.rejected, result_id, self.prompts.fingerprint)


@asynccontextmanager
async def open_core(settings: ExtractionSettings, *, evaluating: bool = False) -> AsyncIterator[ExtractionCore]:
    prompts = Prompts(settings, evaluating=evaluating)  # first, so that a mistake in them costs no start-up
    async with connect(settings.stores, settings.provider) as connection:
        yield ExtractionCore(settings, prompts, connection.model)
