"""The cache as an SQLite file. Several processes may share it."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from streamproc.errors import ConfigError, ServiceError
from streamproc.llm.stores.interface import Claim

_T = TypeVar("_T")

FORMAT_VERSION = 1
_BUSY_SECONDS = 60
_SETUP = f"""
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply BLOB, holder TEXT, expires_at REAL NOT NULL);
CREATE INDEX IF NOT EXISTS replies_by_expiry ON replies (expires_at);
PRAGMA user_version = {FORMAT_VERSION};
"""


class FileCacheStore:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._thread = ThreadPoolExecutor(1, "cache")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._database = _open(path)
        except (OSError, sqlite3.Error) as error:
            raise ConfigError(f"cannot open the cache {path}: {error}. Choose another state_dir") from None

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._database.close))
        self._thread.shutdown()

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

    async def _transact(self, work: Callable[[float], _T]) -> _T:
        def run() -> _T:
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                return work(time.time())

        try:
            return await asyncio.wrap_future(self._thread.submit(run))
        except sqlite3.Error as error:
            raise ServiceError(f"cannot use the cache {self._path}: {error}") from None


def _open(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    try:
        if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
            raise ConfigError(f"{path} was written by a newer streamproc. Upgrade, or choose another state_dir")
        _switch_to_wal(database)
        database.executescript(_SETUP)
        database.execute("DELETE FROM replies WHERE expires_at <= ?", (time.time(),))
    except BaseException:
        database.close()
        raise
    return database


def _switch_to_wal(database: sqlite3.Connection) -> None:
    """SQLite does not wait for this one lock, and runs that start together all ask for it."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
