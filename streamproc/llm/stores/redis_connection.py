"""A Redis connection that waits out an outage."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import redis.asyncio
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from streamproc.errors import ConfigError, ServiceError
from streamproc.outage import Outage, backoff

KEY_PREFIX = "streamproc:v1"
_TIMEOUT_SECONDS = 5

Script = Callable[[Sequence[str], Sequence[str | bytes | float]], Awaitable[Any]]


class RedisConnection:
    def __init__(self, url: str, patience: float) -> None:
        try:
            self._client = redis.asyncio.Redis.from_url(
                url,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 1),  # once, for a pooled connection that went stale
            )
            # This opens nothing, but fails on an option after the `?` that does not fit the scheme.
            self._client.connection_pool.make_connection()  # type: ignore[no-untyped-call]
        except (ValueError, TypeError, redis.RedisError):
            raise ConfigError(
                "redis_url is malformed. It looks like redis://:PASSWORD@HOST:6379/0, "
                "or with TLS and a private authority, rediss://:PASSWORD@HOST:6379/0?ssl_ca_certs=/PATH/ca.pem"
            ) from None
        place = self._client.connection_pool.connection_kwargs
        for option in ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"):
            if option in place and not os.access(place[option], os.R_OK):
                raise ConfigError(f"redis_url: {option} names {place[option]}, which cannot be read. Give a full path")
        self._password: str | None = place.get("password")
        self._uses_tls = url.startswith("rediss:")
        self.address = place.get("path") or f"{place.get('host', 'localhost')}:{place.get('port', 6379)}"
        self.outage = Outage(f"Redis at {self.address}", patience)

    async def check(self) -> None:
        """At start-up a wrong address or password is an error, not an outage."""
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                await self._client.ping()
        except (redis.RedisError, OSError) as error:
            raise ServiceError(f"Redis at {self.address} {self._diagnose(error)}") from None

    def _diagnose(self, error: Exception) -> str:
        said = self._describe(error).rstrip(".")
        if isinstance(error, redis.AuthenticationError):
            return f"{'refused the' if self._password else 'needs a'} password. Check redis_url"
        if "CERTIFICATE_VERIFY_FAILED" in said:  # the client keeps only the text of the cause
            return f"has a certificate that cannot be trusted: {said}. Check the host and ssl_ca_certs in redis_url"
        if isinstance(error, redis.ResponseError):
            return f"refused: {said}. Check redis_url"
        scheme = "rediss:// is only for a port with TLS" if self._uses_tls else "a port with TLS needs rediss://"
        return f"cannot be reached: {said}. Check redis_url ({scheme})"

    def _describe(self, error: Exception) -> str:
        """A server that does not know the command for logging in quotes its arguments."""
        said = " ".join(str(error).replace(self._password or "\0", "[password]").split())
        return said or ("no answer in time" if isinstance(error, TimeoutError) else type(error).__name__)

    async def close(self) -> None:
        await self._client.aclose()

    def script(self, source: str) -> Script:
        script = self._client.register_script(source)

        async def run(keys: Sequence[str], arguments: Sequence[str | bytes | float]) -> Any:
            failures = 0
            while True:
                try:
                    result = await script(keys, arguments)
                except (redis.RedisError, OSError) as error:  # also out of memory, read-only and still loading
                    self.outage.report(self._describe(error))
                    failures += 1
                    await asyncio.sleep(backoff(failures, longest=2))
                else:
                    self.outage.end()
                    return result

        return run
