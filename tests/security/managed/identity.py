"""A simulated identity provider. Its tokens are real JWTs, which Kafka's own validator checks."""

import base64
import json
import time
from urllib.parse import parse_qsl, unquote_plus

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.security.secured import PASSWORD, USER
from tests.support.local_site import LocalSite
from tests.support.responses import raw

AUDIENCE = "kafka"
_KEY = rsa.generate_private_key(65537, 2048)


def _encode(part: bytes | dict) -> str:
    data = part if isinstance(part, bytes) else json.dumps(part).encode()
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def public_keys() -> str:
    modulus = _KEY.public_key().public_numbers().n.to_bytes(256)
    return json.dumps({"keys": [{"kty": "RSA", "kid": "1", "alg": "RS256", "e": "AQAB", "n": _encode(modulus)}]})


class IdentityProvider(LocalSite):
    """The scope that a client asks for becomes its token's audience."""

    def __init__(self) -> None:
        super().__init__()
        self.token_seconds = 3600
        self.client = USER, PASSWORD
        self.decodes_login = True
        """RFC 6749 requires it, and Keycloak does it. Some providers compare the login as it arrives."""
        self.fault = None
        self.tokens = []

    @property
    def sasl(self):
        client = {"client_id": self.client[0], "client_secret": self.client[1], "scope": AUDIENCE}
        return {"mechanism": "OAUTHBEARER", "token_url": f"{self.origin}/token", **client}

    def answer(self, visit):
        form = dict(parse_qsl(visit.body.decode()))
        login = base64.b64decode(visit.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if self.fault:
            return self.fault
        if (visit.method, visit.path, form.get("grant_type")) != ("POST", "/token", "client_credentials"):
            return raw(404, "<h1>Not found</h1>")
        parts = login.split(":", 1)
        if tuple(map(unquote_plus, parts) if self.decodes_login else parts) != self.client:
            return raw(401, {"error": "invalid_client", "error_description": f"{login} is not known"})
        now = int(time.time())
        claims = {"sub": USER, "aud": form.get("scope"), "iat": now, "exp": now + self.token_seconds + 1}
        signed = f"{_encode({'alg': 'RS256', 'kid': '1'})}.{_encode(claims)}"
        self.tokens.append(f"{signed}.{_encode(_KEY.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256()))}")
        return raw(200, {"access_token": self.tokens[-1], "token_type": "Bearer", "expires_in": self.token_seconds})
