"""JSON Schema, against Confluent's own serializers."""

import json

import pytest
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer

from streamproc.schema.types import ConversionError
from streamproc.stream.codecs.frames import framed
from streamproc.stream.codecs.inputs import open_input_encoder
from tests.stream.codecs.helpers import context, decode, formats

SCHEMA = {
    "title": "Product",
    "type": "object",
    "properties": {"sku": {"type": "string"}, "stock": {"type": "integer", "minimum": 0}, "new": {"type": "boolean"}},
    "required": ["sku"],
}


async def test_a_message_is_read(server, confluent):
    value = JSONSerializer(json.dumps(SCHEMA), confluent)({"sku": "007", "stock": 5}, context())
    assert await decode(server, "json_schema", value) == {"sku": "007", "stock": 5}


async def test_the_logical_types_of_a_change_event_are_decoded_by_their_titles(server, caplog):
    def optional(schema):
        return {"oneOf": [{"type": "null"}, schema]}

    date = {"type": "integer", "title": "io.debezium.time.Date", "connect.type": "int32"}
    decimal = {"type": "number", "title": "org.apache.kafka.connect.data.Decimal", "connect.parameters": {"scale": "2"}}
    columns = {
        "price": optional(decimal),
        "since": date,
        "until": optional(date),
        "deliveries": {"type": "array", "items": optional(date)},
        "stock": {"type": "integer", "title": "date"},
    }
    row = {"price": "B8Y=", "since": 20729, "until": None, "deliveries": [20729, None], "stock": 5}
    schema = {"type": "object", "properties": {"after": optional({"type": "object", "properties": columns})}}
    value = framed(server.add("in-value", schema, "JSON"), json.dumps({"op": "c", "after": row}).encode())
    decoded = {"price": 19.9, "since": "2026-10-03", "until": None, "deliveries": ["2026-10-03", None], "stock": 5}
    assert await decode(server, "json_schema", value, envelope="debezium") == decoded
    assert not caplog.records


async def test_a_row_of_text_is_converted_and_validated(server, confluent):
    server.add("in-value", SCHEMA, "JSON")
    async with open_input_encoder(formats(server, "json_schema"), "in", []) as encoder:
        message = await encoder.encode(None, {"SKU": "007", "stock": "5", "new": "", "note": "x"})
        with pytest.raises(ConversionError, match="stock breaks the schema: -1 is less than"):
            await encoder.encode(None, {"sku": "007", "stock": "-1"})
    read = JSONDeserializer(None, schema_registry_client=confluent)
    assert read(message.value, context()) == {"sku": "007", "stock": 5, "note": "x"}


async def test_references_come_from_the_registry_and_nowhere_else(server):
    server.add("sku", {"type": "string", "minLength": 3}, "JSON")
    schema = {"type": "object", "properties": {"sku": {"$ref": "sku.json"}, "x": {"$ref": f"{server.origin}/x.json"}}}
    server.add("in-value", schema, "JSON", [{"name": "sku.json", "subject": "sku", "version": 1}])
    async with open_input_encoder(formats(server, "json_schema"), "in", []) as encoder:
        with pytest.raises(ConversionError, match="too short"):
            await encoder.encode(None, {"sku": "7"})
        with pytest.raises(ConversionError, match="lacks the reference"):
            await encoder.encode(None, {"x": 1})
    assert "/x.json" not in [visit.path for visit in server.visits]
