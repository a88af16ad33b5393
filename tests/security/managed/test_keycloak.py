"""OAuth with a real identity provider: Keycloak issues the tokens, and Kafka's own validator checks them."""

import httpx2
import pytest

from tests.security.managed.broker import ManagedKafka
from tests.security.managed.keycloak import CLIENT_ID, CLIENT_SECRET, KeycloakServer
from tests.security.secured import WRONG_PASSWORD
from tests.stream.promises import assert_nothing_lost_or_reordered, records
from tests.support.topics import Topics

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def keycloak(tmp_path_factory):
    with KeycloakServer(tmp_path_factory.mktemp("keycloak")) as server:
        yield server


def test_keycloak_refuses_a_login_that_is_not_form_encoded(keycloak):
    """The simulated identity provider rests on this fact."""

    def status_for(secret):
        form = {"grant_type": "client_credentials"}
        return httpx2.post(keycloak.token_url, data=form, auth=("shop%3Aextractor", secret), timeout=60).status_code

    assert status_for("ab%2Bcd%2Fef%3D+100%25") == 200
    assert status_for("ab+cd/ef= 100%25") == 401


def test_a_worker_logs_in_with_a_token_from_keycloak(keycloak, project, provider, certificates, tmp_path):
    with (
        ManagedKafka(tmp_path / "kafka", certificates, keycloak.public_keys()) as broker,
        Topics(broker.address, project.name) as topics,
    ):
        broker.grant("TOPIC", project.name, "READ", "WRITE", prefix=True)
        broker.grant("TOPIC", topics.group, "CREATE", "READ", "WRITE", prefix=True)
        broker.grant("GROUP", topics.group, "READ")
        kafka = {"brokers": broker.at["OAUTH"], "tls": {"ca_file": str(certificates / "ca.pem")}}
        sasl = {"mechanism": "OAUTHBEARER", "token_url": keycloak.token_url, "client_id": CLIENT_ID}

        project.configure(provider, kafka=kafka | {"sasl": sasl | {"client_secret": CLIENT_SECRET}})
        topics.send(records(10))
        worker = project.start_worker().wait_ready()
        topics.wait_for(10)
        assert_nothing_lost_or_reordered(topics, 10)
        assert worker.terminate() == 0
        assert CLIENT_SECRET not in worker.log()

        project.configure(provider, kafka=kafka | {"sasl": sasl | {"client_secret": WRONG_PASSWORD}})
        refusal = project.cli("worker", project.path, expect=3).stderr
        assert "refused the client (HTTP 401" in " ".join(refusal.split())
