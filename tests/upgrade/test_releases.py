"""What each released commit stored opens whole, and nothing is paid for again.

The files in e92e2d8/ and b7327c4/ are those commits' own: record.py ran them on the pipelines in project/. Never edit
or record them again to pass a test, since users have the same on their disks.
"""

import asyncio
import hashlib
import json
import time

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from confluent_kafka import Producer

from tests.support.batches import BatchingProvider
from tests.support.careers import CareersSite
from tests.support.console import Served, ended
from tests.support.waiting import wait_until
from tests.upgrade import recordings, scenario


class Release:
    def __init__(self, commit):
        self.folder = scenario.HERE / commit
        self.files, self.redis, self.console, self.stream = (
            recordings.read_json(self.folder / f"{name}.json") for name in ("files", "redis", "console", "stream")
        )

    def restore(self, project, *databases):
        recordings.restore_state_dir(self.folder, project.folder / ".streamproc", *databases)


@pytest.fixture(params=["e92e2d8", "b7327c4"])
def release(request):
    return Release(request.param)


@pytest.fixture(autouse=True)
def _set_up(project, provider):
    scenario.set_up(project, provider)


async def restore_commits(topics, saved):
    """With aiokafka, as confluent-kafka's admin client does not deliver the metadata unchanged."""
    commits = {TopicPartition(topics.source_topic, number): tuple(commit) for number, *commit in saved["commits"]}
    async with AIOKafkaConsumer(
        bootstrap_servers=topics.settings["brokers"], group_id=topics.group, enable_auto_commit=False
    ) as consumer:
        consumer.assign([*commits])
        await consumer.commit(commits)


def restore_kafka(topics, saved):
    asyncio.run(restore_commits(topics, saved))
    topics.create(changelog := f"{topics.group}-dqi-v1-changelog", 1)
    producer = Producer(topics.client_config)
    rows = [(json.loads(key), value) for key, value in saved["changelog"]]
    # The rows' windows are moved by whole minutes into the recent past, or they would have expired.
    last_end = max((key[1][1] for key, _ in rows if isinstance(key[1], list)), default=0)
    shift = (time.time() - last_end) // 60 * 60
    for (name, place), value in rows:
        is_window = isinstance(place, list)
        key = [name, [edge + shift for edge in place]] if is_window else [topics.source_topic, place]
        producer.produce(changelog, key=json.dumps(key), value=value)
    assert producer.flush(60) == 0


@pytest.mark.parametrize("name", scenario.PIPELINES)
def test_an_unchanged_pipeline_keeps_its_fingerprint_and_finds_its_answers_and_repairs(
    release, project, provider, name
):
    release.restore(project, "cache")
    assert scenario.extract(project, name) == release.files["results"][name]
    assert provider.calls == []


def test_the_ledger_file_keeps_its_totals_and_adds_to_them(release, project, provider):
    release.restore(project, "ledger")
    scenario.configure(project, name="frozen")
    assert scenario.without_new_keys(scenario.ledger(project), release.files["ledger"]) == release.files["ledger"]

    scenario.extract(project, "frozen")
    paid = sum(call.prompt_tokens for call in provider.calls)
    assert paid > 0, "without the cache, the provider is called"
    assert scenario.ledger(project)["total"]["input_tokens"] == release.files["ledger"]["total"]["input_tokens"] + paid


def test_redis_keeps_its_answers_and_totals(release, project, provider, redis_url):
    recordings.restore_redis(release.redis["keys"], redis_url)
    assert scenario.extract(project, "cats", redis_url=redis_url) == release.files["results"]["cats"]
    assert provider.calls == []
    assert scenario.without_new_keys(scenario.ledger(project), release.redis["ledger"]) == release.redis["ledger"]


def test_the_database_and_the_workbench_show_all_they_did_and_documents_cost_nothing_again(release, project, provider):
    release.restore(project, "database")
    with CareersSite() as site:
        scenario.configure_console(project, site)
    served, then = Served(project), release.console["shown"]
    assert scenario.without_new_keys(scenario.stored_in_console(served, release.console["tokens"]), then) == then

    api = scenario.api(served, release.console["tokens"]["documents"])
    for document, chunks in zip(then["documents"], then["chunks"], strict=True):
        assert ended(api, api.post(f"/documents/{document['id']}/reprocess").json())["stage"] == "finished"
        assert scenario.without_new_keys(api.get(f"/documents/{document['id']}/chunks").json(), chunks) == chunks
    assert provider.calls == []


def test_a_sync_pays_only_for_a_new_page_and_sends_the_change_that_waited(release, project, provider, topics):
    release.restore(project, "database")
    changes = f"{project.name}.changes"
    with CareersSite("abd") as site:
        scenario.configure_console(project, site, kafka=topics.settings)
        project.path.write_text(project.path.read_text().replace("sync:\n", f"sync:\n  changes_topic: {changes}\n"))
        project.cli("sync", "run", project.path)
    assert [call.ref for call in provider.calls] == ["REF-d"]
    sent = {message.key: message.json["change"] for message in topics.read(changes)}
    assert sent == {b"jobs/c": "deactivated", b"jobs/d": "created"}
    assert [run["number"] for run in json.loads(project.cli("sync", "history", project.path, "--json").stdout)] == [
        3,
        2,
        1,
    ]


def test_a_worker_goes_on_where_one_of_the_release_was_killed(release, project, provider, topics):
    topics.send(scenario.STREAM_RECORDS, partition=0)
    restore_kafka(topics, release.stream)

    scenario.configure(project, kafka=topics.settings)
    assert scenario.status(project)["window_records"] == 4
    worker = project.start_worker().wait_ready()
    wait_until(lambda: topics.committed()[0] == 5, 60, "the last offset")
    assert [message.json["ref"] for message in topics.results()] == [call.ref for call in provider.calls] == ["REF-1"]
    wait_until(lambda: worker.metric("streamproc_window_records") == 5, 30, "the window to count each record once")


def test_a_worker_skips_the_offsets_of_a_stored_checkpoint(project, provider, topics):
    topics.send(scenario.CHECKPOINT_RECORDS, partition=0)
    restore_kafka(topics, recordings.read_json(scenario.HERE / "b7327c4/checkpoint.json"))
    scenario.configure(project, kafka=topics.settings)
    project.start_worker()
    wait_until(lambda: topics.committed().get(0) == 3, 90, "the last offset")
    assert [message.json for message in topics.results()] == [{"ref": "REF-0"}], "no tombstone is written again"


def test_a_run_takes_up_the_batch_that_a_killed_one_had_sent(project):
    recorded = scenario.HERE / "b7327c4/batch"
    at_provider = recordings.read_json(recorded / "provider.json")
    with BatchingProvider() as provider:
        scenario.set_up(project, provider)
        scenario.configure(project, name="batch")
        provider.batches |= at_provider["batches"]
        provider.files |= {name: content.encode() for name, content in at_provider["files"].items()}
        # The journal's folder is named after the file's path, so the name is worked out here as that release did.
        file = project.write_records(scenario.BATCH_RECORDS)
        job = ["batch", "http://provider.test/v1", json.dumps([str(file), None, None])]
        folder = hashlib.sha256(json.dumps(job, separators=(",", ":")).encode()).hexdigest()[:16]
        journal = project.folder / ".streamproc/batches" / folder / "journal.sqlite3"
        recordings.restore_sqlite(recorded / "journal.sql", journal)
        done = project.cli("run", project.path, file, "-o", "-", "--batch")
    assert [json.loads(line)["ref"] for line in done.stdout.splitlines()] == ["REF-0", "REF-1", "REF-2"]
    assert (provider.sizes, len(provider.calls)) == ([], 3), "no new batch is sent"
