"""A list of input topics, or a pattern."""

import json

import pytest

from streamproc import load_pipeline
from streamproc.config.kafka import Kafka
from streamproc.errors import ConfigError
from tests.stream.promises import BOTH_DELIVERIES, assert_nothing_lost_or_reordered, records
from tests.support.product import Project
from tests.support.waiting import wait_until


def lag_of(project):
    return json.loads(project.cli("status", project.path, "--json").stdout)["lag"]


def test_a_pattern_matches_whole_names_and_never_the_pipelines_own_or_the_brokers():
    names = Kafka(brokers="a", input_pattern=".*").names("p", changes="p.changes")
    own = ["p.extracted", "p.dead", "p.changes", "streamproc-p-dqi-v1-changelog", "__consumer_offsets"]
    assert [*filter(names.is_input, [*own, "p.source", "q.extracted"])] == ["p.source", "q.extracted"]
    assert not names.is_input("streamproc-q-dqi-v1-changelog")
    names = Kafka(brokers="a", input_pattern="a|b").names("p")
    assert [*filter(names.is_input, ["a", "b", "ab", "ca"])] == ["a", "b"]


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"input_topic": "a", "input_pattern": "a"}, "both input_topic and input_pattern"),
        ({"input_pattern": "*.products"}, "must be a regular expression"),
        ({"input_topic": []}, "kafka.input_topic"),
        ({"input_topic": ["a", "b c"]}, "kafka.input_topic"),
    ],
)
def test_a_mistake_is_named(project, settings, advice):
    with pytest.raises(ConfigError, match=advice):
        load_pipeline(project.configure(kafka={"brokers": "a"} | settings))


def test_listed_topics_are_created_read_and_counted_apart(project, provider, topics):
    more = f"{project.name}.more"
    project.configure(provider, kafka=topics.settings | {"input_topic": [topics.source_topic, more]})
    provider.hold("REF-0")
    topics.send(records(10), partition=0)
    worker = project.start_worker().wait_ready()
    topics.send(records(10, start=10), partition=0, topic=more)
    wait_until(lambda: worker.metric("streamproc_window_records") == 19, 30, "all but the first")
    assert lag_of(project) == 1

    provider.release("REF-0")
    sources = [json.loads(result.headers["streamproc-meta"])["source"] for result in topics.wait_for(20)]
    assert sorted(source["offset"] for source in sources if source["topic"] == more) == list(range(10))
    assert_nothing_lost_or_reordered(topics, 20)


def test_two_pipelines_that_read_each_others_topics_come_to_an_end(project, provider, topics, tmp_path):
    with Project(tmp_path / "other") as other:
        pattern = {"input_pattern": f"{project.name}.source|{other.name}.*", "metadata_max_age_seconds": 1}
        project.configure(provider, kafka=topics.settings | pattern)
        other.configure(provider, kafka=topics.settings | {"input_topic": [topics.output_topic, topics.dead_topic]})
        topics.send([*records(1), ("deleted", None), ("bad", "no JSON")])
        worker, _ = project.start_worker(), other.start_worker()
        worker.wait_while_running(
            lambda: worker.metric("streamproc_records_total", outcome="skipped") == 3, 120, "a loop"
        )
    assert (len(topics.results()), len(topics.dead())) == (2, 1)
    assert f"{other.name}.extracted has messages that another pipeline made" in worker.log()


@BOTH_DELIVERIES
def test_a_pattern_follows_topics_that_come_and_go(project, provider, topics, delivery):
    topics.delete(topics.source_topic)
    project.configure(
        provider,
        kafka=topics.settings
        | {"delivery": delivery}
        | {"input_pattern": f".*{project.name}.*", "metadata_max_age_seconds": 1},
    )
    worker = project.start_worker()
    worker.wait_while_running(lambda: "no topic matches" in worker.get("/readyz")[1], 60, "/readyz to say why")
    for number, topic in enumerate(f"{project.name}.{letter}" for letter in "abc"):
        if number == 2:
            topics.delete(f"{project.name}.a")
        topics.create(topic, 2)
        topics.send(records(10, start=10 * number), topic=topic)
        wait_until(lambda n=number: worker.metric("streamproc_window_records") == 10 * (n + 1), 60, topic)
    assert (len(topics.results()), len(provider.calls), lag_of(project)) == (30, 30, 0)
    assert "Traceback" not in worker.log()
