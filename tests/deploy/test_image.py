import shutil
import subprocess

import yaml

from tests.deploy.dockerfile import FINAL, Image
from tests.deploy.files import DEPLOY, PIPELINE
from tests.support.ports import free_port
from tests.support.processes import Process
from tests.support.waiting import wait_until


def test_the_image_runs_as_a_numbered_user_other_than_root():
    assert int(FINAL["USER"].partition(":")[0]) > 0


def test_the_dockerfile_installs_a_worker_that_extracts_the_sample(tmp_path, project, topics, provider, redis_server):
    image = Image(tmp_path / "image")
    folder = shutil.copytree(PIPELINE.parent, image.inside(FINAL["WORKDIR"]))
    (folder / PIPELINE.name).write_text(PIPELINE.read_text().replace("name: cats", f"name: {project.name}"))
    # The folder is read-only in a container. Permissions do not stop root, so a file takes the place of state_dir.
    (folder / ".streamproc").touch()
    copied = {path.name for path in folder.iterdir()}
    provider.answer = lambda call: {"id": "C-1", "colour": "grey"}
    environment = image.environment | {
        "KAFKA_BROKERS": topics.settings["brokers"],
        "REDIS_URL": redis_server.url,
        "OPENAI_BASE_URL": provider.url,
        "OPENAI_API_KEY": project.env["OPENAI_API_KEY"],
    }
    deployment = yaml.safe_load((DEPLOY / "kubernetes/deployment.yaml").read_text())
    workers = {}
    for name, command in (
        ("image", image.command),
        ("pod", deployment["spec"]["template"]["spec"]["containers"][0]["args"]),
    ):
        port = free_port()
        assert not image.is_healthy(port)
        on_loopback = ["--metrics-host", "127.0.0.1", "--metrics-port", port]  # the last of an option counts
        workers[port] = Process([*image.entrypoint, *command, *on_loopback], folder / f"{name}.log", environment)
        project.processes.append(workers[port])
        workers[port].wait_while_running(lambda port=port: image.is_healthy(port), 120, "the health check to pass")

    send = [*image.entrypoint, "send", "pipeline.yaml", "sample.jsonl"]
    subprocess.run(send, cwd=folder, env=environment, check=True)
    wait_until(lambda: len(topics.results()) == 5, 60, "five results")

    assert {result.json["colour"] for result in topics.results()} == {"grey"}
    assert [worker.terminate() for worker in workers.values()] == [0, 0]
    written = {path.name for path in folder.iterdir()} - copied
    assert written == {"image.log", "pod.log"}
