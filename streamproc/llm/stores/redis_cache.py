"""The fleet's cache: one Redis string for each request, holding a claim or the reply."""

import math
from collections.abc import Sequence

from streamproc.llm.stores.interface import Claim
from streamproc.llm.stores.redis_connection import KEY_PREFIX, RedisConnection

_CLAIMED_BY = "claimed by "

_CLAIM = f"""
local found = {{}}
for i, key in ipairs(KEYS) do
  local value = redis.call('GET', key)
  if not value then
    redis.call('SET', key, ARGV[1], 'PX', ARGV[2])
    found[i] = {Claim.GRANTED.value}
  elseif string.sub(value, 1, {len(_CLAIMED_BY)}) == '{_CLAIMED_BY}' then
    found[i] = {Claim.TAKEN.value}
  else
    found[i] = value
  end
end
return found
"""
_RENEW = """
for _, key in ipairs(KEYS) do
  local value = redis.call('GET', key)
  if value == ARGV[1] then redis.call('PEXPIRE', key, ARGV[2]) end
end
"""
_PUT = "for i, key in ipairs(KEYS) do redis.call('SET', key, ARGV[i + 1], 'PX', ARGV[1]) end"


class RedisCacheStore:
    def __init__(self, connection: RedisConnection) -> None:
        self._claim, self._renew, self._put = map(connection.script, (_CLAIM, _RENEW, _PUT))

    async def claim(self, keys: Sequence[str], holder: str, seconds: float) -> list[bytes | Claim]:
        found = await self._claim(_redis_keys(keys), [_CLAIMED_BY + holder, _milliseconds(seconds)])
        return [Claim(value) if isinstance(value, int) else value for value in found]

    async def renew(self, keys: Sequence[str], holder: str, seconds: float) -> None:
        await self._renew(_redis_keys(keys), [_CLAIMED_BY + holder, _milliseconds(seconds)])

    async def put(self, replies: Sequence[tuple[str, bytes]], seconds: float) -> None:
        keys, values = zip(*replies, strict=True)
        await self._put(_redis_keys(keys), [_milliseconds(seconds), *values])


def _redis_keys(keys: Sequence[str]) -> list[str]:
    return [f"{KEY_PREFIX}:reply:{key}" for key in keys]


def _milliseconds(seconds: float) -> int:
    return math.ceil(seconds * 1000)
