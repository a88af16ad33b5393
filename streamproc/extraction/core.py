"""One record's way: prompt, model, enforcement, at most one repair call, result."""

import hashlib
from typing import TYPE_CHECKING

from streamproc import jsontext
from streamproc.config.extraction import OnInvalid
from streamproc.config.pipeline import Pipeline
from streamproc.errors import RecordError
from streamproc.extraction.enforcement import Verdict, flattened, judge, with_fallback, without_unsupported
from streamproc.extraction.evidence import Kind
from streamproc.extraction.prompts import Prompts, repair_question
from streamproc.extraction.reply_reading import ReplyReader
from streamproc.extraction.result import Details, Result
from streamproc.extraction.source import Source
from streamproc.jsontext import JsonObject
from streamproc.llm.client import ModelClient
from streamproc.llm.messages import Reply, Request, Usage
from streamproc.notation.locale import Locale
from streamproc.quality.counts import FILLED, GROUNDED, UNSUPPORTED, Mark
from streamproc.schema.model import META_KEY
from streamproc.schema.rules import Rule
from streamproc.schema.types import is_filled

if TYPE_CHECKING:
    from streamproc.extraction.examples.known_values import KnownValues

Verdicts = dict[str, Verdict]

_MARK_OF_EVIDENCE = {Kind.QUOTED: GROUNDED, Kind.CONVERTED: GROUNDED, Kind.UNSUPPORTED: UNSUPPORTED}


class ExtractionCore:
    def __init__(self, pipeline: Pipeline, prompts: Prompts, model: ModelClient) -> None:
        self.pipeline = pipeline
        self.model = model
        self.prompts = prompts
        self._settings = pipeline.extraction
        self._locale = Locale.named(self._settings.locale)
        self._attributes = {attribute.key: attribute for attribute in pipeline.target_format.attributes}
        self._reader = ReplyReader([*self._attributes])
        self._known_values = _known_values(pipeline, prompts)

    async def extract(self, record: JsonObject, result_id: str | None = None) -> Result:
        visible = self.prompts.visible_part(record)
        if self._settings.source_attributes and not visible:
            wanted = ", ".join(self._settings.source_attributes)
            raise RecordError("no_source_attributes", f"the record has none of the source_attributes ({wanted})")
        source, request = Source(visible), self.prompts.request(visible)

        reply, answer = await self._ask(request)
        replies, corrected = [reply], self._known_values.corrected(answer, source) if self._known_values else answer
        first = verdicts = {key: self._judge(key, corrected.get(key), source) for key in self._attributes}
        if faults := {key: verdict.faults for key, verdict in verdicts.items() if verdict.can_be_repaired}:
            try:
                reply, mended = await self._ask(request.followed_by(jsontext.to_text(answer), repair_question(faults)))
            except RecordError:
                pass  # the first answer stands, and on_invalid decides
            else:
                replies.append(reply)
                verdicts = first | {key: self._judge(key, mended[key], source) for key in faults if key in mended}

        supported = {key: without_unsupported(self._attributes[key], verdict) for key, verdict in verdicts.items()}
        final = {key: with_fallback(self._attributes[key], self._ruled(key, v)) for key, v in supported.items()}
        paid = sum((reply.usage for reply in replies if not reply.cached), Usage())
        cached = all(reply.cached for reply in replies)
        self.model.stats.paid_records += not cached
        return Result(
            values=self._values(final, answer, record),
            id=result_id or hashlib.sha256(jsontext.to_bytes(record)).hexdigest()[:32],
            model=replies[0].model,
            fingerprint=self.prompts.fingerprint,
            cached=cached,
            input_tokens=paid.input_tokens,
            output_tokens=paid.output_tokens,
            cost_usd=self.model.spending.cost_of(paid),
            faults=_fault_names(verdicts, supported),
            evidence={key: verdict.evidence.to_json() for key, verdict in final.items() if verdict.evidence},
            _details=Details(_marks(final), self._rejected(first), sum((reply.usage for reply in replies), Usage())),
        )

    async def _ask(self, request: Request) -> tuple[Reply, JsonObject]:
        reply = await self.model.complete(request, self._reader.complaint)
        return reply, self._reader.read(reply.content) or {}

    def _judge(self, key: str, answer: object, source: Source) -> Verdict:
        return judge(self._attributes[key], answer, source, self._locale)

    def _ruled(self, key: str, verdict: Verdict) -> Verdict:
        if not verdict.faults or self._settings.on_invalid is OnInvalid.KEEP:
            return verdict
        if self._settings.on_invalid is OnInvalid.FAIL:
            raise RecordError("invalid_value", f"{key} {', and '.join(verdict.faults.values())}")
        return Verdict()

    def _values(self, final: Verdicts, answer: JsonObject, record: JsonObject) -> JsonObject:
        values: JsonObject = {key: verdict.value for key, verdict in final.items()}
        if not self._settings.filter_to_schema:
            values |= {key: flattened(value) for key, value in answer.items() if key not in values and key != META_KEY}
        if prefix := self._settings.keep_source_prefix:
            values |= {f"{prefix}_{name}": value for name, value in record.items()}
        return values

    def _rejected(self, verdicts: Verdicts) -> list[tuple[str, str]]:
        outside = {key: verdict.value for key, verdict in verdicts.items() if Rule.VALUE_LIST in verdict.faults}
        return [
            (key, jsontext.as_text(item))
            for key, value in outside.items()
            for item in (value if isinstance(value, list) else [value])
            if item not in self._attributes[key].allowed
        ]


def _known_values(pipeline: Pipeline, prompts: Prompts) -> "KnownValues | None":
    if not (pipeline.extraction.known_values and prompts.library):
        return None
    from streamproc.extraction.examples.known_values import KnownValues  # only examples need numpy

    return KnownValues(prompts.library.examples, pipeline.target_format.attributes)


def _fault_names(judged: Verdicts, supported: Verdicts) -> dict[str, list[str]]:
    names = {key: [rule.value for rule in verdict.faults] for key, verdict in supported.items()}
    for key, verdict in judged.items():
        if supported[key] is not verdict:
            names[key].append("evidence")
    return {key: faults for key, faults in names.items() if faults}


def _marks(verdicts: Verdicts) -> list[Mark]:
    marks = []
    for key, verdict in verdicts.items():
        if is_filled(verdict.value):
            marks += [(key, str(mark)) for mark in (FILLED, *verdict.faults)]
            if verdict.evidence and verdict.evidence.kind in _MARK_OF_EVIDENCE:
                marks.append((key, _MARK_OF_EVIDENCE[verdict.evidence.kind]))
    return marks
