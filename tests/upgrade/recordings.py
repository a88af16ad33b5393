"""Saves a release's stores as files, and puts them back for a test. A name that ends in .gz is compressed."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import redis

# Latin-1 turns any bytes into text and back, and leaves the stored JSON readable.
_ANY_BYTES = "latin-1"


def write_text(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(gzip.compress(text.encode(), mtime=0) if file.suffix == ".gz" else text.encode())


def read_text(file: Path) -> str:
    return (gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()).decode()


def write_json(file: Path, content: object) -> None:
    write_text(file, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def read_json(file: Path):
    return json.loads(read_text(file))


def save_sqlite(database_file: Path, dump: Path) -> None:
    with closing(sqlite3.connect(database_file)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        write_text(dump, "\n".join([*database.iterdump(), f"PRAGMA user_version = {version};", ""]))


def restore_sqlite(dump: Path, database_file: Path) -> None:
    database_file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(database_file)) as database:
        database.executescript(read_text(dump))


def restore_state_dir(recorded: Path, state_dir: Path, *databases: str) -> None:
    """Restores the workbench's files and the named SQLite files."""
    shutil.copytree(recorded / "workbench-v1", state_dir / "workbench-v1")
    for name in databases:
        restore_sqlite(recorded / f"{name}.sql", state_dir / f"{name}.sqlite3")


def redis_keys(url: str, pattern: str = "*") -> dict:
    """A hash becomes an object, a list an array, and a string a text. Expiry times are left out."""
    keys = {}
    with redis.Redis.from_url(url, decode_responses=True, encoding=_ANY_BYTES) as server:
        readers = {"hash": server.hgetall, "list": lambda key: server.lrange(key, 0, -1), "string": server.get}
        for key in sorted(server.scan_iter(pattern)):
            keys[key] = readers[server.type(key)](key)
    return keys


def restore_redis(keys: dict, url: str) -> None:
    with redis.Redis.from_url(url, encoding=_ANY_BYTES) as server:
        for key, value in keys.items():
            if isinstance(value, dict):
                server.hset(key, mapping=value)
            elif isinstance(value, list):
                server.rpush(key, *value)
            else:
                server.set(key, value)
