"""The `kafka` section."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, TypeAdapter, WithJsonSchema, field_validator, model_validator

from streamproc.config.fields import EnvText
from streamproc.config.kafka_security import Sasl, TlsSwitch
from streamproc.config.message_formats import MessageFormats

_BROKER = re.compile(r"(\[[0-9a-fA-F:]+\]|[\w.-]+)(:\d{1,5})?")
_CHANGELOG_SUFFIX = "-dqi-v1-changelog"
TopicName = Annotated[EnvText, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$"), WithJsonSchema({"type": "string"})]


@dataclass(frozen=True)
class KafkaNames:
    """Everything that a pipeline owns in a cluster."""

    input: str
    """Where `send` writes unless it is told: the first of `inputs`, or with a pattern NAME.source."""
    inputs: tuple[str, ...]
    """Empty with a pattern."""
    pattern: str | None
    output: str
    dead_letters: str
    group: str
    changes: str | None = None
    """The site sync's topic."""

    @property
    def changelog(self) -> str:
        return self.group + _CHANGELOG_SUFFIX

    @property
    def topics(self) -> list[str]:
        """Those that a worker needs."""
        return [*self.inputs, self.output, self.dead_letters, self.changelog]

    @property
    def input_label(self) -> str:
        return ", ".join(self.inputs) or f"the topics that match {self.pattern}"

    def is_input(self, topic: str) -> bool:
        if self.pattern is None:
            return topic in self.inputs
        # The brokers keep topics such as __consumer_offsets, and every pipeline keeps a changelog.
        is_internal = topic.startswith("__") or topic.endswith(_CHANGELOG_SUFFIX)
        is_own = topic in (*self.topics, self.changes)
        return not is_internal and not is_own and re.fullmatch(self.pattern, topic) is not None


class Kafka(MessageFormats):
    brokers: EnvText
    """host:port, several separated by commas."""
    tls: TlsSwitch = None
    """true, or a section for a private authority or a client certificate."""
    sasl: Sasl | None = None
    input_topic: tuple[TopicName, ...] | None = None
    """One name or a list. Default: NAME.source"""
    input_pattern: EnvText | None = None
    """Instead of input_topic: a regular expression for whole names. It never matches the pipeline's own topics."""
    output_topic: TopicName | None = None
    """Default: NAME.extracted"""
    dead_letter_topic: TopicName | None = None
    """Default: NAME.dead"""
    delivery: Literal["at_least_once", "exactly_once"] = "at_least_once"
    """With exactly_once, a reader of committed messages sees each result and dead letter once."""
    partitions: PositiveInt = 4
    """For the input and output topics, if they have to be created."""
    replication_factor: int | None = Field(None, gt=0, lt=2**15)
    """For topics that have to be created. Default: 3, or the number of brokers if that is less."""
    session_timeout_seconds: float = Field(10, ge=2, le=300)
    """How long the group waits for a silent worker before others take its partitions."""
    drain_seconds: NonNegativeFloat = 20
    """How long a stopping worker waits for calls in flight."""
    request_timeout_seconds: float = Field(20, ge=1, le=600)
    """How long a broker may take to answer one request."""
    metadata_max_age_seconds: float | None = Field(None, ge=1, le=3600)
    """How often clients ask for topics and their leaders. Default: 5 for the input, 180 for all else."""

    @field_validator("brokers", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _list_or_text(cls, brokers: object) -> object:
        return ",".join(map(str, brokers)) if isinstance(brokers, list) else brokers

    @field_validator("brokers")
    @classmethod
    def _are_addresses(cls, brokers: str) -> str:
        addresses = [address.strip() for address in brokers.split(",")]
        if not all(map(_BROKER.fullmatch, addresses)):
            raise ValueError("must be host:port, several separated by commas, such as 127.0.0.1:9092")
        if any(int(port[1]) > 65535 for address in addresses if (port := re.search(r":(\d+)$", address))):
            raise ValueError("has a port above 65535")
        return ",".join(addresses)

    @field_validator("input_topic", mode="before", json_schema_input_type=str | list[str] | None)
    @classmethod
    def _one_or_several(cls, topics: object) -> object:
        if topics in ([], ()):
            raise ValueError("must name at least one topic")
        # One name is checked here, so that an error gives no index in a list that the user did not write.
        return topics if isinstance(topics, list | tuple | None) else [TypeAdapter(TopicName).validate_python(topics)]

    @field_validator("input_pattern")
    @classmethod
    def _is_a_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(rf"must be a regular expression such as 'shop\..*' ({error})") from None
        return pattern or None

    @model_validator(mode="after")
    def _one_kind_of_input(self) -> Self:
        if self.input_topic and self.input_pattern:
            raise ValueError("has both input_topic and input_pattern. Remove one")
        return self

    @model_validator(mode="after")
    def _iam_has_tls(self) -> Self:
        if self.sasl and self.sasl.aws_region and not self.tls:
            raise ValueError("has sasl.aws_region, and MSK takes that login only over TLS. Add tls: true")
        return self

    def names(self, pipeline: str, changes: str | None = None) -> KafkaNames:
        listed = tuple(dict.fromkeys(self.input_topic or [f"{pipeline}.source"]))
        return KafkaNames(
            input=listed[0],
            inputs=() if self.input_pattern else listed,
            pattern=self.input_pattern,
            output=self.output_topic or f"{pipeline}.extracted",
            dead_letters=self.dead_letter_topic or f"{pipeline}.dead",
            group=f"streamproc-{pipeline}",
            changes=changes,
        )
