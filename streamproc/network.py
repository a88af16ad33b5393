"""The proxy and the trusted certificates that the environment sets for every HTTP client.

The HTTP libraries read these variables themselves. They answer a mistake in them with a traceback or with an error that
names another cause, so each client is checked here before it is made.
"""

import os
import re
import ssl
from functools import cache
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from streamproc.errors import ConfigError

PROXY_LOGIN_REFUSED = (
    "the proxy wants a login, or refused the one given (HTTP 407). "
    "Write HTTPS_PROXY and HTTP_PROXY as http://USER:PASSWORD@HOST:PORT, with special characters percent-encoded"
)
_SOCKS_LOGIN_REFUSED = (
    "the SOCKS proxy wants a login, or refused the one given. Write its address as socks5://USER:PASSWORD@HOST:PORT"
)
_SOCKS_LOGIN_ERROR = re.compile(r"Invalid username/password|from proxy server, but got")
_SOCKS_SCHEMES = ("socks5", "socks5h")
_PROXY_SCHEMES = ("http", "https", *_SOCKS_SCHEMES)


class Proxy(NamedTuple):
    """A proxy without its login, so that it can be named in a message."""

    variable: str
    scheme: str
    address: str

    @property
    def is_socks(self) -> bool:
        return self.scheme in _SOCKS_SCHEMES


def proxy_for(url: str) -> Proxy | None:
    """The proxy that the environment sets for this address, unless NO_PROXY exempts its host."""
    parts, proxies = urlsplit(url), getproxies()
    kind = next((kind for kind in (parts.scheme, "all") if kind in proxies), None)
    if kind is None or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    return _parse_proxy(kind, proxies[kind])


def check_httpx_environment() -> None:
    """Raise ConfigError if no httpx client can be made. It reads all variables, whichever address it will call."""
    _check_certificates()
    for kind, url in getproxies().items():
        if kind in ("http", "https", "all"):
            _parse_proxy(kind, url)


def check_aiohttp_environment(url: str, user: str) -> None:
    """Raise ConfigError if an aiohttp client cannot reach this address in the way that the environment asks for.

    aiohttp would speak HTTP to a SOCKS proxy, and go past a proxy whose own address is https://.
    """
    scheme = urlsplit(url).scheme
    if scheme == "https":
        _check_certificates()
    if scheme in getproxies() and (proxy := proxy_for(url)) and proxy.scheme != "http":
        raise ConfigError(
            f"{proxy.variable} names a {proxy.scheme}:// proxy, which {user} cannot use. "
            f"Give an http:// proxy, or add {urlsplit(url).hostname} to NO_PROXY"
        )


def proxy_login_problem(error: BaseException) -> str | None:
    """What to tell the user if a request failed because the proxy refused its login.

    Each library has its own exception for that, and some keep only its text. So the text decides.
    """
    for cause in causes_of(error):
        said = f"{type(cause).__name__} {cause}"
        if "proxy" in said.lower() and re.search(rf"(?<![:.])\b{HTTPStatus.PROXY_AUTHENTICATION_REQUIRED}\b", said):
            return PROXY_LOGIN_REFUSED
        if _SOCKS_LOGIN_ERROR.search(said):
            return _SOCKS_LOGIN_REFUSED
    return None


def causes_of(error: BaseException) -> list[BaseException]:
    """The error, and then each error that the one before it was raised from."""
    causes = [error]
    while (cause := causes[-1].__cause__) is not None and cause not in causes:
        causes.append(cause)
    return causes


def _parse_proxy(kind: str, url: str) -> Proxy:
    """The value may hold a password, so no message quotes it."""
    variable = f"{kind}_proxy" if f"{kind}_proxy" in os.environ else f"{kind.upper()}_PROXY"
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme in _PROXY_SCHEMES and parts.hostname:
            return Proxy(variable, parts.scheme, f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname)
    except ValueError:
        pass
    raise ConfigError(
        f"{variable} names no proxy that can be used. Write it as http://HOST:PORT or socks5://HOST:PORT, "
        "with special characters of a login percent-encoded, or unset it"
    )


def _check_certificates() -> None:
    remedy = "or unset it to trust the system's certificate authorities"
    if file := os.environ.get("SSL_CERT_FILE"):
        try:
            _load_certificates(file)
        except OSError as error:
            fault = "holds no certificate" if isinstance(error, ssl.SSLError) else f"cannot be read ({error.strerror})"
            raise ConfigError(f"SSL_CERT_FILE names {file}, which {fault}. Give a PEM file, {remedy}") from None
    elif (folders := os.environ.get("SSL_CERT_DIR")) and not any(map(os.path.isdir, folders.split(os.pathsep))):
        raise ConfigError(f"SSL_CERT_DIR names {folders}, which is no folder. Correct it, {remedy}")


@cache
def _load_certificates(file: str) -> None:
    """Loading is slow, so a file that is good is loaded only once. A failure is not remembered."""
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(file)
