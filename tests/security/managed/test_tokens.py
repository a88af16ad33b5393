import asyncio
import ssl

import pytest

from streamproc.config.kafka_security import Sasl
from streamproc.stream.tokens.oauth import OAuthClient
from streamproc.stream.tokens.source import Token, TokenError, TokenSource
from tests.security.managed.identity import IdentityProvider
from tests.support.responses import DROP, raw


class Issuer:
    def __init__(self):
        self.now, self.requests, self.is_down = 0, 0, False
        self.source = TokenSource(self.fetch, {}, lambda: self.now)

    def fetch(self):
        self.requests += 1
        if self.is_down:
            raise TokenError("it is down")
        return Token(f"of {self.now}", 100)

    async def tokens_at(self, now):
        self.now = now
        return set(await asyncio.gather(*(self.source.token() for _ in range(5))))


async def test_a_token_is_shared_and_renewed_before_it_expires():
    issuer = Issuer()
    assert [await issuer.tokens_at(now) for now in (0, 74, 75)] == [{"of 0"}, {"of 0"}, {"of 75"}]
    assert issuer.requests == 2


async def test_in_an_outage_the_old_token_serves_to_its_end_and_the_provider_is_not_flooded():
    issuer = Issuer()
    await issuer.tokens_at(0)
    issuer.is_down = True
    assert await issuer.tokens_at(99) == {"of 0"}
    with pytest.raises(TokenError, match=r"^it is down$"):
        await issuer.tokens_at(100)
    assert issuer.requests == 2
    issuer.is_down = False
    assert (await issuer.tokens_at(101), issuer.source.failure) == ({"of 101"}, None)


def client_of(identity, **changes):
    return OAuthClient(Sasl(**identity.sasl | changes), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))


@pytest.mark.parametrize(
    "client", [("extractor", "ab+cd/ef="), ("urn:shop:a b", "100%41: wörd&"), ("a@shop.test", "Q8~x.y_z-")]
)
def test_the_id_and_the_secret_are_form_encoded(client):
    with IdentityProvider() as identity:
        identity.client = client
        assert client_of(identity).request_token().text == identity.tokens[0]
        assert len(identity.visits) == 1


def test_a_provider_that_does_not_decode_the_login_refuses_only_one_request():
    with IdentityProvider() as identity:
        identity.client, identity.decodes_login = ("extractor", "ab+cd/ef="), False
        client = client_of(identity)
        assert [client.request_token().text for _ in range(3)] == identity.tokens
        assert len(identity.visits) == 4


@pytest.mark.parametrize(("secret", "requests"), [("mistaken", 1), ("mis+taken", 2)])
def test_a_wrong_secret_is_tried_once_in_each_spelling(secret, requests):
    with IdentityProvider() as identity:
        with pytest.raises(TokenError, match=r"refused the client \(HTTP 401, invalid_client\)"):
            client_of(identity, client_secret=secret).request_token()
        assert len(identity.visits) == requests


def token_after(answer):
    with IdentityProvider() as identity:
        identity.fault = answer
        return client_of(identity).request_token()


@pytest.mark.parametrize(("stated", "seconds"), [({"expires_in": 300}, 300), ({"expires_in": "3599"}, 3599), ({}, 60)])
def test_a_tokens_life_may_be_a_number_or_text_or_missing(stated, seconds):
    assert token_after(raw(200, {"access_token": "a.b"} | stated)) == ("a.b", seconds)


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (raw(200, "<h1>Sign in</h1>"), "Check kafka.sasl.token_url"),
        (raw(200, ["a.b"]), "Check kafka.sasl.token_url"),
        (raw(200, {"access_token": "a\x01b"}), "Check kafka.sasl.token_url"),
        (raw(302, "", {"location": "/sign-in"}), r"\(HTTP 302\). Check kafka.sasl.token_url"),
        (raw(400, {"error": "invalid_scope"}), r"\(HTTP 400, invalid_scope\). Check client_id"),
        (raw(401, {"error": "pw-1 is wrong"}), r"refused the client \(HTTP 401\)"),
        (raw(429, {}), r"is unavailable \(HTTP 429\)"),
        (DROP, "cannot be reached"),
    ],
)
def test_an_answer_without_a_token_is_explained(answer, advice):
    with pytest.raises(TokenError, match=advice):
        token_after(answer)
