"""The registry's formats against a real Apicurio Registry, with Confluent's serializers as the other programs."""

import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer

from streamproc.stream.codecs.frames import framed
from tests.stream.codecs.helpers import context, decode, record_schema
from tests.stream.codecs.protobuf_samples import BRAND_TEXT, RECORD, SHOP_TEXT, sample_product
from tests.support.apicurio import ApicurioServer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ApicurioServer(tmp_path_factory.mktemp("apicurio")) as apicurio:
        yield apicurio


def wait_for_outcomes(worker, topics, count):
    worker.wait_while_running(lambda: len(topics.results() + topics.dead()) >= count, 120, f"{count} outcomes")


def test_avro_goes_in_and_out_with_its_key_and_a_changed_type_is_refused(project, provider, topics, server, confluent):
    formats = {"input_format": "avro", "output_format": "avro", "schema_registry": {"url": server.origin}}
    project.configure(provider, kafka=topics.settings | formats)
    write_key = AvroSerializer(confluent, json.dumps(record_schema("Key", id="long")))
    write_value = AvroSerializer(confluent, json.dumps(record_schema(text="string")))
    key = write_key({"id": 7}, context(topics.source_topic, "key"))
    topics.send([(key, write_value({"text": "REF-1"}, context(topics.source_topic))), ("b", framed(9999, b""))])

    worker = project.start_worker()
    wait_for_outcomes(worker, topics, 2)
    (result,), (letter,) = topics.results(), topics.dead()
    assert (result.key, AvroDeserializer(confluent)(result.value, context(topics.output_topic))) == (
        key,
        {"ref": "REF-1"},
    )
    assert confluent.get_latest_version(f"{topics.output_topic}-key").schema_id == int.from_bytes(key[1:5])
    assert letter.headers["streamproc-error"] == b"unknown_schema"
    assert "results fit" in project.cli("check", project.path).stdout

    confluent.set_compatibility(f"{topics.output_topic}-value", "BACKWARD")  # Apicurio checks nothing by default.
    project.configure(provider, [{"key": "ref", "type": "integer"}], kafka=topics.settings | formats)
    refusal = project.cli("worker", project.path, "--metrics-port", 0, expect=2).stderr
    assert "refused the schema" in " ".join(refusal.split())


def test_a_file_is_sent_and_its_results_are_read_as_json_schema(project, provider, topics, server, confluent):
    formats = {"input_format": "json_schema", "output_format": "json_schema", "schema_registry": {"url": server.origin}}
    project.configure(provider, kafka=topics.settings | formats)
    project.cli("send", project.path, project.write_records([{"text": "REF-1"}]))
    wait_for_outcomes(project.start_worker(), topics, 1)
    read = JSONDeserializer(None, schema_registry_client=confluent)
    assert [read(result.value, context(topics.output_topic)) for result in topics.results()] == [{"ref": "REF-1"}]


async def test_protobuf_is_read_although_the_registry_ignores_the_serialized_format(server, confluent):
    confluent.register_schema("brand", Schema(BRAND_TEXT, "PROTOBUF"))
    shop = Schema(SHOP_TEXT, "PROTOBUF", [SchemaReference("brand.proto", "brand", 1)])
    schema_id = confluent.register_schema("in-value", shop)
    confluent.clear_caches()
    assert "message Product" in confluent.get_schema(schema_id, fmt="serialized").schema_str
    assert await decode(server, "protobuf", framed(schema_id, b"\0" + sample_product().SerializeToString())) == RECORD


async def test_protobuf_that_was_registered_as_descriptors_is_read(server, confluent):
    product = sample_product()
    assert await decode(server, "protobuf", ProtobufSerializer(type(product), confluent)(product, context())) == RECORD
