"""When a service is down the worker waits, says why and resumes."""

import time

from tests.stream.promises import BOTH_DELIVERIES, assert_nothing_lost_or_reordered, assert_window_counts, records
from tests.support.provider import api_error, echo


def wait_until_it_says(worker, text):
    worker.wait_while_running(lambda: text in worker.get("/readyz")[1], 60, f"/readyz to say {text!r}")
    assert text in worker.log()
    assert worker.get("/healthz")[0] == 200


@BOTH_DELIVERIES
def test_a_broker_restart(project, provider, topics, kafka, redis_url, delivery):
    provider.latency = 0.2
    project.configure(
        provider, provider={"max_concurrency": 16}, kafka=topics.settings | {"delivery": delivery}, redis_url=redis_url
    )
    topics.send(records(400, keys=20))
    worker = project.start_worker()
    topics.wait_for(50)
    kafka.stop()
    wait_until_it_says(worker, f"Kafka at {kafka.address} is unavailable")
    kafka.start()

    topics.wait_for(400, 120)
    assert_window_counts(400, topics, worker)
    assert_nothing_lost_or_reordered(topics, 400, delivery)
    assert len(provider.calls) == 400
    assert "Traceback" not in worker.log()


@BOTH_DELIVERIES
def test_a_worker_stops_buying_answers_that_it_cannot_write(project, provider, topics, delivery):
    provider.latency = 0.2
    project.configure(provider, provider={"max_concurrency": 32}, kafka=topics.settings | {"delivery": delivery})
    worker = project.start_worker().wait_ready()
    topics.delete(topics.output_topic)
    topics.send(records(1000, keys=200))
    wait_until_it_says(worker, "Writing to Kafka is unavailable")
    # The worker buys for half a second at 160 calls a second, and then finishes the 160 records that it may hold.
    assert len(provider.calls) <= 80 + 160 + 32
    topics.create(topics.output_topic, 2)

    topics.wait_for(1000, 120)
    assert_nothing_lost_or_reordered(topics, 1000, delivery)
    assert len(provider.calls) == 1000


def test_a_redis_restart_with_its_data_gone(project, provider, topics, redis_server):
    provider.latency = 0.2
    project.configure(provider, provider={"max_concurrency": 16}, kafka=topics.settings, redis_url=redis_server.url)
    topics.send(records(300, keys=20))
    worker = project.start_worker()
    topics.wait_for(50)
    redis_server.stop()
    wait_until_it_says(worker, f"Redis at 127.0.0.1:{redis_server.port} is unavailable")
    redis_server.start()

    assert_window_counts(300, topics, worker)
    assert_nothing_lost_or_reordered(topics, 300)
    assert len(provider.calls) == 300


def test_a_provider_outage_longer_than_the_session(project, provider, topics, redis_url):
    provider.answer = lambda call: api_error(503)
    project.configure(provider, provider={"max_concurrency": 16}, kafka=topics.settings, redis_url=redis_url)
    topics.send(records(200, keys=20))
    worker = project.start_worker()
    wait_until_it_says(worker, "HTTP 503")
    provider.answer = lambda call: api_error(429, "billing_hard_limit_reached", type="insufficient_quota")
    wait_until_it_says(worker, "no credit")
    topics.send(records(50, keys=20, start=200))
    time.sleep(topics.settings["session_timeout_seconds"] + 1)
    assert worker.metric("streamproc_provider_state", state="unavailable") == 1
    assert worker.metric("streamproc_lag_records") == 250, "also of what arrives while it fetches nothing"
    assert len(provider.calls) < 16 + 30, "a paused worker only probes"
    provider.answer = echo

    assert_window_counts(250, topics, worker)
    assert_nothing_lost_or_reordered(topics, 250)
    assert worker.log().count("Working on partitions") == 1, "it stayed in its group"


@BOTH_DELIVERIES
def test_a_deleted_output_topic(project, provider, topics, delivery):
    project.configure(provider, kafka=topics.settings | {"delivery": delivery})
    worker = project.start_worker().wait_ready()
    topics.send([("warm-up", None)], partition=0)
    worker.wait_while_running(topics.results, 30, "a first write")
    topics.delete(topics.output_topic)
    topics.send(records(30, keys=3))
    wait_until_it_says(worker, "Writing to Kafka is unavailable")
    assert sum(topics.committed().values()) == 1
    topics.create(topics.output_topic, 2)

    assert_window_counts(30, topics, worker)
    assert_nothing_lost_or_reordered(topics, 30, delivery)
