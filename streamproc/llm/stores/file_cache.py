"""The cache as a file."""

from collections.abc import Sequence

from streamproc.llm.stores.interface import Claim
from streamproc.llm.stores.sqlite_file import SqliteFile


class FileCacheStore(SqliteFile):
    FORMAT_VERSION = 1
    SETUP = """
    CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply BLOB, holder TEXT, expires_at REAL NOT NULL);
    CREATE INDEX IF NOT EXISTS replies_by_expiry ON replies (expires_at);
    DELETE FROM replies WHERE expires_at <= CAST(strftime('%s', 'now') AS REAL)
    """

    async def claim(self, keys: Sequence[str], holder: str, seconds: float) -> list[bytes | Claim]:
        def claim_one(key: str, now: float) -> bytes | Claim:
            query = "SELECT reply FROM replies WHERE key = ? AND expires_at > ?"
            if row := self._database.execute(query, (key, now)).fetchone():
                return Claim.TAKEN if row[0] is None else bytes(row[0])
            self._database.execute("REPLACE INTO replies VALUES (?, NULL, ?, ?)", (key, holder, now + seconds))
            return Claim.GRANTED

        return await self._transact(lambda now: [claim_one(key, now) for key in keys])

    async def renew(self, keys: Sequence[str], holder: str, seconds: float) -> None:
        update = "UPDATE replies SET expires_at = ? WHERE key = ? AND holder = ?"
        await self._transact(lambda now: self._write(update, [(now + seconds, key, holder) for key in keys]))

    async def put(self, replies: Sequence[tuple[str, bytes]], seconds: float) -> None:
        insert = "REPLACE INTO replies VALUES (?, ?, NULL, ?)"
        await self._transact(lambda now: self._write(insert, [(key, reply, now + seconds) for key, reply in replies]))

    def _write(self, statement: str, rows: Sequence[tuple[object, ...]]) -> None:
        self._database.executemany(statement, rows)
