"""A real Keycloak on loopback, with one realm and one client that may use the client credentials grant."""

import json
import shutil
import urllib.request
from pathlib import Path

from tests.security.managed.identity import AUDIENCE
from tests.security.secured import USER
from tests.support.servers import JVM_OPTIONS, Server
from tests.support.tools import java_home, maven_distribution

VERSION = "26.5.6"
CLIENT_ID, CLIENT_SECRET = "shop:extractor", "ab+cd/ef= 100%"
"""Keycloak takes neither of them unless it is form-encoded."""

_AUDIENCE_MAPPER = {
    "name": "audience",
    "protocol": "openid-connect",
    "protocolMapper": "oidc-audience-mapper",
    "config": {"included.custom.audience": AUDIENCE, "access.token.claim": "true"},
}
_REALM = {
    "realm": "shop",
    "enabled": True,
    "clients": [
        {
            "clientId": CLIENT_ID,
            "secret": CLIENT_SECRET,
            "serviceAccountsEnabled": True,
            "protocolMappers": [_AUDIENCE_MAPPER],
        }
    ],
    # The account's id becomes the subject of its tokens, which Kafka takes as the user's name.
    "users": [{"id": USER, "username": "service-account", "enabled": True, "serviceAccountClientId": CLIENT_ID}],
}


class KeycloakServer(Server):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._endpoints = f"http://127.0.0.1:{self.port}/realms/shop/protocol/openid-connect"
        self.token_url = f"{self._endpoints}/token"

    def public_keys(self) -> str:
        with urllib.request.urlopen(f"{self._endpoints}/certs", timeout=10) as response:
            return response.read().decode()

    def _prepare(self) -> list[object]:
        home = self.folder / "keycloak"
        if not home.exists():  # Keycloak writes into its own folder, so each server gets a copy.
            artifact = f"org.keycloak:keycloak-quarkus-dist:{VERSION}:tar.gz"
            shutil.copytree(maven_distribution(f"keycloak-{VERSION}", artifact) / f"keycloak-{VERSION}", home)
            (home / "data/import").mkdir(parents=True)
            (home / "data/import/shop-realm.json").write_text(json.dumps(_REALM))
        environment = [f"JAVA_HOME={java_home()}", f"JAVA_OPTS={' '.join(JVM_OPTIONS)}"]
        options = ["--http-host=127.0.0.1", f"--http-port={self.port}", "--import-realm"]
        return ["env", *environment, home / "bin/kc.sh", "start-dev", *options]

    def _answers(self) -> bool:
        try:
            return bool(self.public_keys())
        except OSError:
            return False
