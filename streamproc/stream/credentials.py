"""The `tls` and `sasl` sections, as aiokafka takes them."""

import ssl
from collections.abc import Callable
from functools import partial
from typing import Any

from streamproc.config.kafka import Kafka
from streamproc.config.kafka_security import Sasl, Tls
from streamproc.errors import ConfigError
from streamproc.extras import require_extra
from streamproc.stream.tokens.source import Token, TokenSource

_TOKEN_SOURCES: dict[tuple[Sasl | None, Tls | None], TokenSource] = {}


def security_settings(kafka: Kafka) -> dict[str, Any]:
    protocol = "SSL" if kafka.tls else "PLAINTEXT"
    settings = {"security_protocol": protocol, "ssl_context": kafka.tls and tls_context(kafka.tls)}
    if kafka.sasl is None:
        return settings
    settings |= {"security_protocol": f"SASL_{protocol}", "sasl_mechanism": kafka.sasl.mechanism}
    if password := kafka.sasl.password:
        return settings | {
            "sasl_plain_username": kafka.sasl.username,
            "sasl_plain_password": password.get_secret_value(),
        }
    if (login := (kafka.sasl, kafka.tls)) not in _TOKEN_SOURCES:
        _TOKEN_SOURCES[login] = TokenSource(_token_fetcher(*login), kafka.sasl.extensions)
    return settings | {"sasl_oauth_token_provider": _TOKEN_SOURCES[login]}


def token_failure(kafka: Kafka) -> str | None:
    """Why no token was had when one was last asked for. aiokafka only logs that."""
    source = _TOKEN_SOURCES.get((kafka.sasl, kafka.tls))
    return source.failure if source else None


def _token_fetcher(sasl: Sasl, tls: Tls | None) -> Callable[[], Token]:
    if sasl.aws_region:
        require_extra("aws")
        from streamproc.stream.tokens.msk import sign_token

        return partial(sign_token, sasl)
    from streamproc.stream.tokens.oauth import OAuthClient

    trust = ssl.create_default_context()
    if tls and tls.ca_file:  # a company's own identity provider often has the brokers' authority
        trust.load_verify_locations(tls.ca_file)
    return OAuthClient(sasl, trust).request_token


def tls_context(tls: Tls, setting: str = "kafka.tls") -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)  # verifies the chain and the host name
    except OSError as error:
        raise ConfigError(f"{setting}.ca_file: {tls.ca_file} {_fault(error)}. Give a PEM file of authorities") from None
    if tls.cert_file:
        try:
            context.load_cert_chain(tls.cert_file, tls.key_file, password="")  # or OpenSSL would prompt for one
        except OSError as error:
            files = " or ".join(str(file) for file in (tls.cert_file, tls.key_file) if file)
            raise ConfigError(
                f"{setting}: {files} {_fault(error)}. "
                "Give a PEM certificate in cert_file and its own key, not encrypted, in key_file"
            ) from None
    return context


def _fault(error: OSError) -> str:
    return "has the wrong content" if isinstance(error, ssl.SSLError) else f"cannot be read ({error.strerror})"
