"""One record's way: prompt, model, enforcement, at most one repair call, result."""

import hashlib

from streamproc import jsontext
from streamproc.config.extraction import OnInvalid
from streamproc.config.pipeline import Pipeline
from streamproc.errors import RecordError
from streamproc.extraction.enforcement import Verdict, flattened, judge, with_fallback
from streamproc.extraction.prompts import Prompts, repair_question
from streamproc.extraction.reply_reading import ReplyReader
from streamproc.extraction.result import Result
from streamproc.extraction.source import Source
from streamproc.jsontext import JsonObject
from streamproc.llm.client import ModelClient
from streamproc.llm.messages import Reply, Request, Usage
from streamproc.quality.counts import FILLED, Mark
from streamproc.schema.model import META_KEY
from streamproc.schema.types import is_filled

Verdicts = dict[str, Verdict]


class ExtractionCore:
    def __init__(self, pipeline: Pipeline, model: ModelClient) -> None:
        self.pipeline = pipeline
        self.model = model
        self.prompts = Prompts(pipeline)
        self._settings = pipeline.extraction
        self._attributes = {attribute.key: attribute for attribute in pipeline.target_format.attributes}
        self._reader = ReplyReader([*self._attributes])

    async def extract(self, record: JsonObject, result_id: str | None = None) -> Result:
        visible = self.prompts.visible_part(record)
        if self._settings.source_attributes and not visible:
            wanted = ", ".join(self._settings.source_attributes)
            raise RecordError("no_source_attributes", f"the record has none of the source_attributes ({wanted})")
        source, request = Source(visible), self.prompts.request(visible)

        reply, answer = await self._ask(request)
        replies = [reply]
        verdicts = {key: judge(attribute, answer.get(key), source) for key, attribute in self._attributes.items()}
        if faults := {key: verdict.faults for key, verdict in verdicts.items() if verdict.faults}:
            try:
                reply, mended = await self._ask(request.followed_by(jsontext.to_text(answer), repair_question(faults)))
            except RecordError:
                pass  # the first answer stands, and on_invalid decides
            else:
                replies.append(reply)
                verdicts |= {key: judge(self._attributes[key], mended[key], source) for key in faults if key in mended}
        return self._result(record, answer, verdicts, replies, result_id or _id_of(record))

    async def _ask(self, request: Request) -> tuple[Reply, JsonObject]:
        reply = await self.model.complete(request, self._reader.complaint)
        return reply, self._reader.read(reply.content) or {}

    def _result(
        self, record: JsonObject, answer: JsonObject, verdicts: Verdicts, replies: list[Reply], result_id: str
    ) -> Result:
        final = {key: with_fallback(self._attributes[key], self._ruled(key, v)) for key, v in verdicts.items()}
        values: JsonObject = {key: verdict.value for key, verdict in final.items()}
        if not self._settings.filter_to_schema:
            values |= {key: flattened(value) for key, value in answer.items() if key not in values and key != META_KEY}
        if prefix := self._settings.keep_source_prefix:
            values |= {f"{prefix}_{name}": value for name, value in record.items()}
        paid = sum((reply.usage for reply in replies if not reply.cached), Usage())
        cached = all(reply.cached for reply in replies)
        self.model.stats.paid_records += not cached
        return Result(
            values=values,
            id=result_id,
            model=replies[0].model,
            fingerprint=self.prompts.fingerprint,
            cached=cached,
            input_tokens=paid.input_tokens,
            output_tokens=paid.output_tokens,
            cost_usd=self.model.spending.cost_of(paid),
            faults={
                key: [rule.value for rule in verdict.faults] for key, verdict in verdicts.items() if verdict.faults
            },
            _marks=_marks(final),
        )

    def _ruled(self, key: str, verdict: Verdict) -> Verdict:
        if not verdict.faults or self._settings.on_invalid is OnInvalid.KEEP:
            return verdict
        if self._settings.on_invalid is OnInvalid.FAIL:
            raise RecordError("invalid_value", f"{key} {', and '.join(verdict.faults.values())}")
        return Verdict()


def _marks(verdicts: Verdicts) -> list[Mark]:
    filled = ((key, verdict) for key, verdict in verdicts.items() if is_filled(verdict.value))
    return [(key, str(mark)) for key, verdict in filled for mark in (FILLED, *verdict.faults)]


def _id_of(record: JsonObject) -> str:
    return hashlib.sha256(jsontext.to_bytes(record)).hexdigest()[:32]
