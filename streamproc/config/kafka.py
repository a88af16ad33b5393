"""The `kafka` section."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, TypeAdapter, ValidationError, WithJsonSchema, field_validator

from streamproc.config.fields import EnvText
from streamproc.config.kafka_security import Sasl, Tls
from streamproc.schema.model import Strict

_BROKER = re.compile(r"(\[[0-9a-fA-F:]+\]|[\w.-]+)(:\d{1,5})?")
TopicName = Annotated[EnvText, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$"), WithJsonSchema({"type": "string"})]


@dataclass(frozen=True)
class KafkaNames:
    """Everything that a pipeline owns in a cluster."""

    input: str
    output: str
    dead_letters: str
    group: str

    @property
    def changelog(self) -> str:
        return f"{self.group}-dqi-v1-changelog"

    @property
    def topics(self) -> list[str]:
        return [self.input, self.output, self.dead_letters, self.changelog]


class Kafka(Strict):
    brokers: EnvText
    """host:port, several separated by commas."""
    tls: Tls | None = None
    """true, or a section for a private authority or a client certificate."""
    sasl: Sasl | None = None
    input_topic: TopicName | None = None
    """Default: NAME.source"""
    output_topic: TopicName | None = None
    """Default: NAME.extracted"""
    dead_letter_topic: TopicName | None = None
    """Default: NAME.dead"""
    input_format: Literal["json", "text"] = "json"
    """With text, each message is the `text` field of a record."""
    partitions: PositiveInt = 4
    """For the input and output topics, if they have to be created."""
    replication_factor: int | None = Field(None, gt=0, lt=2**15)
    """For topics that have to be created. Default: 3, or the number of brokers if that is less."""
    session_timeout_seconds: float = Field(10, ge=2, le=300)
    """How long the group waits for a silent worker before others take its partitions."""
    drain_seconds: NonNegativeFloat = 20
    """How long a stopping worker waits for calls in flight."""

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

    @field_validator("tls", mode="before", json_schema_input_type=bool | Tls | None)
    @classmethod
    def _switch_or_section(cls, tls: object) -> object:
        if isinstance(tls, dict | Tls):
            return tls
        try:
            return Tls() if TypeAdapter(bool).validate_python(tls) else None
        except ValidationError:
            raise ValueError("must be true, false or a section such as {ca_file: ca.pem}") from None

    def names(self, pipeline: str) -> KafkaNames:
        return KafkaNames(
            input=self.input_topic or f"{pipeline}.source",
            output=self.output_topic or f"{pipeline}.extracted",
            dead_letters=self.dead_letter_topic or f"{pipeline}.dead",
            group=f"streamproc-{pipeline}",
        )
