"""The fleet's ledger: one Redis hash for each pipeline and period."""

from collections.abc import Mapping

from streamproc.llm.stores.redis_connection import KEY_PREFIX, RedisConnection

# ARGV: for each total its name, the amount to add, and what it is known to have been.
_ADD = """
for i = 1, #ARGV, 3 do
  local total = math.max(tonumber(redis.call('HGET', KEYS[1], ARGV[i])) or 0, tonumber(ARGV[i + 2])) + ARGV[i + 1]
  redis.call('HSET', KEYS[1], ARGV[i], string.format('%.17g', total))
end
return redis.call('HGETALL', KEYS[1])
"""


class RedisLedgerStore:
    def __init__(self, connection: RedisConnection, pipeline: str) -> None:
        self._ledger = f"{KEY_PREFIX}:ledger:{pipeline}"
        self._condition = f"{KEY_PREFIX}:condition:{pipeline}"
        self._add = connection.script(_ADD)
        self._set = connection.script("redis.call('SET', KEYS[1], ARGV[1])")
        self._get = connection.script("return redis.call('GET', KEYS[1])")

    async def add(self, period: str, amounts: Mapping[str, float], at_least: Mapping[str, float]) -> dict[str, float]:
        arguments: list[str | float] = []
        for name, amount in amounts.items():
            arguments += (name, amount, at_least.get(name, 0))
        fields = await self._add([f"{self._ledger}:{period}"], arguments)
        return {name.decode(): float(total) for name, total in zip(fields[::2], fields[1::2], strict=True)}

    async def set_condition(self, condition: bytes) -> None:
        await self._set([self._condition], [condition])

    async def condition(self) -> bytes | None:
        return await self._get([self._condition], []) or None
