"""What identifies a record, which results are drawn for the audit, and which are doubtful. No I/O."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from streamproc import jsontext
from streamproc.config.pipeline import Pipeline
from streamproc.config.review import Doubt, Review
from streamproc.config.settings import ExtractionSettings
from streamproc.config.source_settings import LocaleField
from streamproc.errors import ConfigError, RecordError
from streamproc.extraction.evidence import Kind
from streamproc.extraction.images import images_in
from streamproc.extraction.paths import picked, value_at
from streamproc.extraction.prompts import Prompts
from streamproc.extraction.result import Result
from streamproc.extraction.source_reading import SourceReader
from streamproc.extraction.steps.plan import Planner
from streamproc.extraction.steps.select import select, visible_part
from streamproc.extraction.stored_units import units_of
from streamproc.jsontext import JsonObject
from streamproc.notation.locale import Locale
from streamproc.review.model import Reason, Snapshot, Version
from streamproc.review.values import models_answer
from streamproc.schema.model import Attribute, Schema
from streamproc.schema.types import is_filled

log = logging.getLogger(__name__)

DRAW_BITS = 40


class Identity(NamedTuple):
    record: str
    key: str
    seen: str
    topic: str | None = None


def content_key(source: JsonObject) -> str:
    """The key of a record that has no other: a digest of all its fields, whether or not the model sees them."""
    return _digest_of(source, ())


def _digest_of(fields: JsonObject, images: tuple[str, ...]) -> str:
    return jsontext.digest(sorted(fields.items()), images)[:32]


class Policy:
    def __init__(self, pipeline: Pipeline) -> None:
        self.options = pipeline.review or Review()
        self.attributes = {attribute.key: attribute for attribute in pipeline.target_format.attributes}
        self.examples_file = pipeline.extraction.examples
        self._pipeline = pipeline
        self.extraction = pipeline.extraction
        self._has_warned = False

    @cached_property
    def planner(self) -> Planner:
        return Planner(self._pipeline.target_format, other_keys=False)

    @property
    def schema(self) -> Schema:
        return self._pipeline.require_schema()

    @cached_property
    def schema_digest(self) -> str:
        """It covers the attributes and their rules. Unlike the fingerprint, it does not change with the prompts."""
        rules = [attribute.model_dump(exclude_defaults=True) for attribute in self.attributes.values()]
        return jsontext.digest(rules)[:16]

    @cached_property
    def fingerprint(self) -> str:
        """That of today's results. It is empty while the settings could make none, as without a provider."""
        try:
            return Prompts(ExtractionSettings.of(self._pipeline)).fingerprint
        except ConfigError:
            return ""

    @property
    def listed_topics(self) -> tuple[str, ...]:
        return self._pipeline.kafka_names.inputs if self._pipeline.kafka else ()

    def identify(self, source: JsonObject, default_key: str | None = None, topic: str | None = None) -> Identity:
        """`default_key` is the Kafka key in this topic, or the sync's slug. It counts only without `review.key`."""
        seen = _digest_of(*select(source, self.extraction))
        key = self.key_field(source)
        if key is None and default_key:
            return Identity(self.record_id(default_key, topic), default_key, seen, topic)
        hides_fields = self.extraction.source_attributes or self.extraction.images
        key = key or (content_key(source) if hides_fields else seen)
        return Identity(self.record_id(key), key, seen)

    def record_id(self, key: str, topic: str | None = None) -> str:
        return self.digest(key) if topic is None else self.digest("topic", topic, key)

    def message_key(self, topic: str, key: str) -> str:
        """What a delete names: a Kafka key in its topic, or a slug in `SYNC`."""
        return self.digest(topic, self.digest(key))

    def snapshot(self, source: JsonObject, seen: str) -> Snapshot:
        paths = [*self.extraction.source_attributes]
        return Snapshot(self.stored_part(source, paths), paths, seen, content_key(source))

    def stored_part(self, source: JsonObject, source_attributes: Sequence[str]) -> JsonObject:
        """The record without the fields that are hidden from the model and that nothing else needs."""
        if not source_attributes:
            return source
        extraction = self.extraction
        paths = [*source_attributes, *extraction.images, *extraction.keep_source, *self.options.show]
        paths += [self.options.key] if self.options.key else []
        paths += [extraction.locale.field] if isinstance(extraction.locale, LocaleField) else []
        return picked(source, paths)

    def digest(self, *parts: object) -> str:
        """No other pipeline has the same."""
        return jsontext.digest(self._pipeline.name, *parts)[:32]

    def draw(self, identity: Identity, fingerprint: str) -> int | None:
        """Blind to the result, and the same on every delivery.

        Each fingerprint draws anew. Otherwise its sample would be the very records that reviewers have corrected.
        """
        if not self.options.audit_share:
            return None
        # The topic is left out, so that a record is drawn as it was before keys had topics.
        drawn = self.digest("audit", self.record_id(identity.key), identity.key, identity.seen, fingerprint)
        chance, order = divmod(int(drawn[:20], 16), 1 << DRAW_BITS)
        return order if chance < self.options.audit_share * (1 << DRAW_BITS) else None

    def version(self, identity: Identity, source: JsonObject, result: Result) -> Version:
        answers = self.answers_in(result)
        named = self.digest(identity.record, identity.key, identity.seen, result.fingerprint, answers)
        item = f"r{named[:15]}"  # The letter keeps it text in a spreadsheet.
        units, draw = units_of(self.attributes[key] for key in answers), self.draw(identity, result.fingerprint)
        snapshot = self.snapshot(source, identity.seen)
        return Version(item, snapshot, result.values, result.meta, units, self.schema_digest, draw)

    def answers_in(self, result: Result) -> JsonObject:
        """What the model said for each attribute, also where that was set aside."""
        return {key: models_answer(self.attributes[key], result) for key in result.values if key in self.attributes}

    def is_kept_field(self, key: str) -> bool:
        prefix = self.extraction.keep_source_prefix
        return key in self.extraction.kept_keys or bool(prefix and key.startswith(f"{prefix}_"))

    def doubts(self, result: Result) -> Iterator[tuple[Reason, str]]:
        """Each with the key of its attribute."""
        if Doubt.FAULTS in self.options.queue:
            yield from ((Reason.FAULTS, self.key_in(path)) for path in result.faults)
        if Doubt.UNSUPPORTED in self.options.queue:
            for path, evidence in result.evidence.items():
                if evidence["kind"] == Kind.UNSUPPORTED:
                    yield Reason.UNSUPPORTED, self.key_in(path)

    def key_in(self, path: str) -> str:
        """`variants` of `variants[1].ean`. A key may hold a dot itself."""
        if path in self.attributes:
            return path
        starts = (path[:place] for place, character in enumerate(path) if character in ".[")
        return next((start for start in starts if start in self.attributes), path)

    def applying(self, values: JsonObject) -> Iterable[Attribute]:
        """In the schema's order, each with only the fields whose `when` these values meet."""
        decided: JsonObject = {}
        found: list[Attribute] = []
        for question in self.planner.questions(decided):
            found += question.attributes
            decided |= {attribute.key: values.get(attribute.key) for attribute in question.attributes}
        return sorted(found, key=lambda attribute: self.planner.places[attribute.key])

    def visible(self, source: JsonObject) -> JsonObject:
        """What the model would read of the record today."""
        return visible_part(source, self.extraction)

    def seen_part(self, snapshot: Snapshot) -> JsonObject:
        """What the model read of the record, under the settings of that time."""
        as_it_was = self.extraction.model_copy(update={"source_attributes": tuple(snapshot.source_attributes)})
        return visible_part(snapshot.source, as_it_was)

    def images(self, snapshot: Snapshot) -> tuple[str, ...]:
        try:
            return images_in(snapshot.source, self.extraction.images)
        except RecordError:  # The field was stored before `extraction.images` named it, and holds something else.
            return ()

    def locale_of(self, source: JsonObject) -> Locale:
        return self._sources.locale_of(source)

    @cached_property
    def _sources(self) -> SourceReader:
        return SourceReader(self.extraction)

    def key_field(self, source: JsonObject) -> str | None:
        if self.options.key is None:
            return None
        if is_filled(value := value_at(source, self.options.key)):
            return jsontext.as_text(value).strip()
        if not self._has_warned:
            self._has_warned = True
            log.warning("review.key is %s, but a record has no such value. It gets the default key.", self.options.key)
        return None
