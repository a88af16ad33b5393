import subprocess

import pytest
import yaml

from tests.deploy.dockerfile import FINAL
from tests.deploy.files import DEPLOY, PIPELINE, longest_stop_seconds
from tests.support.tools import conda_program


@pytest.fixture(scope="module")
def objects():
    built = subprocess.check_output([conda_program("kustomize", "kustomize"), "build", DEPLOY])
    return {found["kind"]: found for found in yaml.safe_load_all(built)}


@pytest.fixture
def pod(objects):
    return objects["Deployment"]["spec"]["template"]["spec"]


def test_the_grace_period_outlasts_a_drain_with_the_broker_down(pod):
    assert pod["terminationGracePeriodSeconds"] > longest_stop_seconds()


def test_an_outage_makes_a_pod_unready_and_never_restarts_it(pod):
    (worker,) = pod["containers"]
    probes = {name: worker[f"{name}Probe"]["httpGet"] for name in ("startup", "liveness", "readiness")}
    assert [probe["path"] for probe in probes.values()] == ["/healthz", "/healthz", "/readyz"]
    ports = {port["name"]: port["containerPort"] for port in worker["ports"]}
    assert {ports[probe["port"]] for probe in probes.values()} == {int(FINAL["EXPOSE"])}
    assert worker["args"][worker["args"].index("--metrics-host") + 1] == "0.0.0.0"


def test_unready_pods_stay_in_dns_and_do_not_block_a_node_drain(objects):
    labels = objects["Deployment"]["spec"]["template"]["metadata"]["labels"]
    service, budget = objects["Service"]["spec"], objects["PodDisruptionBudget"]["spec"]
    assert service["selector"] == budget["selector"]["matchLabels"] == labels
    assert (service["clusterIP"], service["publishNotReadyAddresses"]) == ("None", True)
    assert budget["unhealthyPodEvictionPolicy"] == "AlwaysAllow"


def test_the_pipeline_and_its_schema_are_mounted_where_the_image_starts(objects, pod):
    (mount,) = (mount for mount in pod["containers"][0]["volumeMounts"] if mount["mountPath"] == FINAL["WORKDIR"])
    (volume,) = (volume for volume in pod["volumes"] if volume["name"] == mount["name"])
    assert volume["configMap"]["name"] == objects["ConfigMap"]["metadata"]["name"]
    assert objects["ConfigMap"]["data"].keys() == {PIPELINE.name, yaml.safe_load(PIPELINE.read_text())["schema"]}
