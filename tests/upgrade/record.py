"""Runs a release against real Kafka and Redis and a simulated provider, and saves what it stored as text.

mkdir /tmp/release && git archive COMMIT | tar -x -C /tmp/release
.venv/bin/python -m tests.upgrade.record /tmp/release tests/upgrade/COMMIT
"""

import asyncio
import json
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aiokafka.admin import AIOKafkaAdminClient

from tests.support.batches import BatchingProvider
from tests.support.careers import CareersSite
from tests.support.console import Served, ended
from tests.support.pdfs import SCAN, pdf, pumps
from tests.support.ports import free_port
from tests.support.product import Project
from tests.support.provider import SimulatedProvider
from tests.support.servers import KafkaServer, RedisServer
from tests.support.topics import Topics
from tests.support.waiting import wait_until
from tests.upgrade import recordings, scenario


def record_files(project: Project) -> dict:
    results = {name: scenario.extract(project, name) for name in scenario.PIPELINES}
    return {"results": results, "ledger": scenario.ledger(project)}


def record_redis(project: Project, url: str) -> dict:
    scenario.extract(project, "cats", redis_url=url)
    return {"keys": recordings.redis_keys(url), "ledger": scenario.ledger(project)}


def record_console(project: Project) -> dict:
    with CareersSite("abc") as site:
        scenario.configure_console(project, site)
        project.cli("sync", "run", project.path)
        site.jobs.remove("c")
        # With no broker, the change stays in the outbox.
        scenario.configure_console(project, site, kafka={"brokers": f"127.0.0.1:{free_port()}"})
        project.cli("sync", "run", project.path, expect=3)
        scenario.configure_console(project, site)

    create = ("tokens", "create", project.path, "--expires", "never", "--scope")
    scopes = {"project": "project", "documents": "documents", "revoked": "project"}
    tokens = {name: project.cli(*create, scope).stdout.strip() for name, scope in scopes.items()}
    project.cli("tokens", "revoke", project.path, tokens["revoked"])

    served = Served(project)
    api, console = scenario.api(served, tokens["documents"]), served.console()
    for extractor, content in {"vision": pdf(SCAN), "text": pdf(["# Pumps", pumps(1, 3)])}.items():
        upload = api.post("/documents", files={"file": (f"{extractor}.pdf", content)}, data={"extractor": extractor})
        document = f"/documents/{ended(api, upload.json())['id']}"
    chunk = api.get(f"{document}/chunks").json()[-1]
    api.patch(f"{document}/chunks/{chunk['id']}", json={"text": "Edited: größer"}).raise_for_status()
    api.patch(document, json={"reviewed": True}).raise_for_status()

    sample = console.post("/workbench/samples", files={"file": ("cities.csv", scenario.SAMPLE)}).json()
    console.post("/workbench/runs", json={"sample": sample["id"], "draft": {}}).raise_for_status()
    wait_until(lambda: console.get("/workbench/runs").json()[0]["state"] == "complete", 60, "the run")
    served.process.terminate()
    return {"tokens": tokens, "shown": scenario.stored_in_console(Served(project), tokens)}


def record_stream(project: Project, provider: SimulatedProvider, topics: Topics) -> dict:
    """A worker is killed while the second of five records waits for its answer."""
    scenario.configure(project, kafka=topics.settings)
    provider.hold("REF-1")
    topics.send(scenario.STREAM_RECORDS, partition=0)
    worker = project.start_worker().wait_ready()
    wait_until(lambda: worker.metric("streamproc_window_records") == 4 and topics.committed()[0] == 1, 60, "the save")
    worker.kill()
    return saved_in_kafka(topics)


def record_checkpoint(project: Project, provider: SimulatedProvider, topics: Topics) -> dict:
    """A worker is killed while its first record waits for an answer, and two tombstones behind it are finished."""
    scenario.configure(project, kafka=topics.settings)
    provider.hold("REF-0")
    topics.send(scenario.CHECKPOINT_RECORDS, partition=0)
    worker = project.start_worker().wait_ready()
    wait_until(lambda: any("[1,3]" in row.replace(" ", "") for _, row in changelog_of(topics)), 60, "the checkpoint")
    wait_until(lambda: 0 in topics.committed(), 60, "the commit")
    worker.kill()
    return saved_in_kafka(topics) | {"topic": topics.source_topic}


def changelog_of(topics: Topics) -> list[list[str]]:
    return [[row.key.decode(), row.value.decode()] for row in topics.read(f"{topics.group}-dqi-v1-changelog")]


def saved_in_kafka(topics: Topics) -> dict:
    return {"commits": asyncio.run(commits_of(topics)), "changelog": changelog_of(topics)}


async def commits_of(topics: Topics) -> list[list]:
    """With aiokafka, as confluent-kafka's admin client does not deliver the metadata unchanged."""
    admin = AIOKafkaAdminClient(bootstrap_servers=topics.settings["brokers"])
    await admin.start()
    try:
        commits = await admin.list_consumer_group_offsets(topics.group)
    finally:
        await admin.close()
    return [[tp.partition, commit.offset, commit.metadata] for tp, commit in sorted(commits.items())]


def record_batch(project: Project, provider: BatchingProvider, target: Path) -> None:
    """A run is killed while its batch is with the provider."""
    scenario.configure(project, name="batch")
    provider.is_paused, steps = True, []
    provider.after = steps.append
    run = project.start(
        "run", project.path, project.write_records(scenario.BATCH_RECORDS), "-o", "out.jsonl", "--batch"
    )
    run.wait_while_running(lambda: "poll" in steps, 90, "the first poll")
    run.kill()
    (journal,) = project.folder.glob(".streamproc/batches/*/journal.sqlite3")
    recordings.save_sqlite(journal, target / "journal.sql")
    files = {name: content.decode() for name, content in provider.files.items()}
    recordings.write_json(target / "provider.json", {"files": files, "batches": provider.batches})


def record_student(project: Project, provider: SimulatedProvider, **sections: object) -> dict:
    """Returns the texts that the student answered itself, and what `status` says of it."""
    scenario.train_early(project)
    scenario.configure_student(project, provider, **sections)
    for _ in range(2):  # A run that ends before its training does leaves the training to the next run.
        scenario.extract_listings(project, scenario.STUDENT_LESSONS)
    rows = scenario.extract_listings(project, scenario.STUDENT_LATER)
    answered = [text for text, row in rows.items() if row["_meta"]["model"] == "student"]
    assert answered, "the student has answered nothing"
    return {"answered": answered, "status": scenario.status(project)["student"]}


def record_review(project: Project, provider: SimulatedProvider, brokers: str) -> dict:
    """Of the products, a and b are corrected, c is accepted, d's verdict is undone, and e is still open.

    In the two streams, b is then deleted. The third pipeline has a run in the workbench.
    """
    shown = {}
    for name in ("by-kafka-key", "by-sku"):
        with Topics(brokers, name) as topics:
            scenario.configure_review(project, provider, name, kafka=topics.settings)
            topics.send(scenario.PRODUCTS.items())
            worker = project.start_worker()
            wait_until(lambda: len(topics.results()) == 5, 90, "the results")
            give_verdicts(project)
            wait_until(lambda: len(topics.results()) >= 7, 90, "the corrections")
            topics.send([("b", None)])
            wait_until(lambda: any(one.value is None for one in topics.results()), 90, "the tombstone")
            worker.terminate()
        shown[name] = scenario.stored_in_review(project)

    scenario.configure_review(project, provider, "by-content")
    served = Served(project)
    console, file = served.console(), project.write_records(scenario.PRODUCTS.values())
    sample = console.post("/workbench/samples", files={"file": (file.name, file.read_bytes())}).json()
    run = console.post("/workbench/runs", json={"sample": sample["id"], "draft": {}}).json()
    wait_until(lambda: console.get("/workbench/runs").json()[0]["state"] == "complete", 60, "the run")
    give_verdicts(project)
    shown["by-content"] = scenario.stored_in_review(project)
    download = console.get(f"/workbench/runs/{run['id']}/results?format=jsonl").text
    served.process.terminate()

    link = project.cli("users", "add", project.path, "ann", "--role", "reviewer").stdout
    workbench = {"sample": sample["id"], "run": run["id"], "download": [*map(json.loads, download.splitlines())]}
    return {"shown": shown, "workbench": workbench, "key_of_ann": re.search(r"key=(\S+)", link)[1]}


def give_verdicts(project: Project) -> None:
    ids = {item["source"]["sku"]: item["id"] for item in scenario.told(project, "review", "list")}
    verdicts = [("correct", "a", "brand=Acme", "weight=450 g"), ("correct", "b", "brand=Acme"), ("accept", "c")]
    for command, sku, *values in [*verdicts, ("accept", "d"), ("undo", "d")]:
        project.cli("review", command, project.path, ids[sku], *values, "--by", "ann")


def save_state_dir(state_dir: Path, target: Path, *databases: str) -> None:
    shutil.copytree(state_dir / "workbench-v1", target / "workbench-v1")
    for name in databases:
        recordings.save_sqlite(state_dir / f"{name}.sqlite3", target / f"{name}.sql")


def main(release: Path, target: Path) -> None:
    @contextmanager
    def fresh_project() -> Iterator[tuple[Project, BatchingProvider, Path]]:
        with tempfile.TemporaryDirectory() as folder, BatchingProvider() as provider, Project(Path(folder)) as project:
            scenario.set_up(project, provider)
            project.env["PYTHONPATH"] = str(release.resolve())
            yield project, provider, project.folder / ".streamproc"

    def save(name: str, content: object) -> None:
        recordings.write_json(target / name, content)

    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch, KafkaServer(Path(scratch, "kafka")) as kafka:
        with fresh_project() as (project, provider, state_dir):
            save("student/sqlite.json", record_student(project, provider))
            recordings.save_sqlite(state_dir / "student.sqlite3", target / "student/student.sql.gz")
        with fresh_project() as (project, provider, _), RedisServer(Path(scratch, "student")) as server:
            save("student/redis.json", record_student(project, provider, redis_url=server.url))
            save("student/redis-keys.json.gz", recordings.redis_keys(server.url, "*:student*"))
        with fresh_project() as (project, provider, state_dir):
            save("review/shown.json", record_review(project, provider, kafka.address))
            save_state_dir(state_dir, target / "review", "database")
        with fresh_project() as (project, provider, _):
            record_batch(project, provider, target / "batch")
        with fresh_project() as (project, provider, _), Topics(kafka.address, project.name) as topics:
            save("checkpoint.json", record_checkpoint(project, provider, topics))
        with fresh_project() as (project, provider, state_dir):
            save("files.json", record_files(project))
            save("console.json", record_console(project))
            save_state_dir(state_dir, target, "cache", "database", "ledger")
            with RedisServer(Path(scratch, "redis")) as server:
                save("redis.json", record_redis(project, server.url))
            with Topics(kafka.address, project.name) as topics:
                save("stream.json", record_stream(project, provider, topics))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
