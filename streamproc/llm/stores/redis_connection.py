"""A Redis connection that waits out an outage."""

import asyncio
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
        except ValueError:
            raise ConfigError("redis_url is malformed. It looks like redis://:PASSWORD@HOST:6379/0") from None
        place = self._client.connection_pool.connection_kwargs
        self.address = place.get("path") or f"{place.get('host', 'localhost')}:{place.get('port', 6379)}"
        self.outage = Outage(f"Redis at {self.address}", patience)

    async def check(self) -> None:
        """At start-up a wrong address or password is an error, not an outage."""
        try:
            await self._client.ping()
        except redis.AuthenticationError:
            raise ServiceError(f"Redis at {self.address} refused the password. Check redis_url") from None
        except (redis.RedisError, OSError) as error:
            raise ServiceError(f"Redis at {self.address} cannot be reached: {error} Check redis_url") from None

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
                    self.outage.report(str(error) or type(error).__name__)
                    failures += 1
                    await asyncio.sleep(backoff(failures, longest=2))
                else:
                    self.outage.end()
                    return result

        return run
