"""Encodes results for the output topic."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from streamproc import jsontext
from streamproc.config.message_formats import REGISTRY_FORMATS, OutputFormat
from streamproc.config.result_fields import Fields
from streamproc.jsontext import JsonObject
from streamproc.schema.model import META_KEY
from streamproc.schema.rules import Rule
from streamproc.stream.codecs.connect import connect_schema
from streamproc.stream.codecs.frames import VALUE_SCHEMA_ID
from streamproc.stream.codecs.typed import Conformer
from streamproc.stream.messages import META, Outgoing, meta_header

if TYPE_CHECKING:
    from streamproc.stream.codecs.registry.client import Registry


class ResultEncoder:
    def __init__(self, output_format: OutputFormat, fields: Fields, registry: "Registry | None" = None) -> None:
        self._format = output_format
        self._fields = fields
        self._registry = registry
        self._write: Callable[[JsonObject], bytes] = jsontext.encode
        if output_format is OutputFormat.CONNECT_JSON:
            start = b'{"schema":%b,"payload":' % jsontext.to_bytes(connect_schema(fields))
            self._write = lambda row: start + jsontext.encode(row) + b"}"

    async def register(self, topic: str) -> None:
        """Comes before any result. Raises ConfigError if the registry refuses the schema."""
        if self._registry and self._format in REGISTRY_FORMATS:
            self._write = (await self._registry.register_fields(f"{topic}-value", self._format, self._fields)).write

    async def encode(self, row: JsonObject | None, message: Outgoing, input_topic: str) -> Outgoing:
        """Without a row, the message stays a tombstone."""
        if self._registry:
            await self._registry.keys.register(message, input_topic)
        # That header describes the input's value.
        message = replace(message, headers=[header for header in message.headers if header[0] != VALUE_SCHEMA_ID])
        if row is None:
            return message
        if self._format is not OutputFormat.JSON:
            row, message = self._typed(row, message)
        return replace(message, value=self._write(row))

    def _typed(self, row: JsonObject, message: Outgoing) -> tuple[JsonObject, Outgoing]:
        conformer = Conformer(dates_as_days=self._format is not OutputFormat.JSON_SCHEMA)
        typed = conformer.conform(row, self._fields)
        if not conformer.nulled:
            return typed, message
        meta = json.loads(dict(message.headers)[META] or b"")
        faults, set_aside = meta["faults"], meta["set_aside"]
        for path, value in conformer.nulled.items():
            if path in set_aside:  # The value is only the "" that stands in for a mandatory one that was set aside.
                continue
            faults[path] = [*dict.fromkeys([*faults.get(path, ()), Rule.TYPE])]
            if value != "":
                set_aside[path] = value
        if META_KEY in row:
            own_meta = row[META_KEY] | {"faults": faults, "set_aside": set_aside}
            typed |= conformer.conform({META_KEY: own_meta}, self._fields[-1:])
        header = meta_header(meta)
        return typed, replace(message, headers=[(name, header if name == META else v) for name, v in message.headers])
