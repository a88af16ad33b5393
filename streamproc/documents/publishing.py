"""Sends chunks to the extraction stream, and tombstones for those that were sent once and are gone."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, delete, exists, insert, select

from streamproc.config.pipeline import Pipeline
from streamproc.documents.catalog import Catalog
from streamproc.documents.exporting import chunk_rows
from streamproc.documents.model import Document
from streamproc.jsontext import JsonObject
from streamproc.storage.database import Database
from streamproc.storage.tables import chunks, published_chunks

# These leave out what a review or a neighbour changes, so that the same chunk again is the same prompt, and is free.
_FIELDS = ("id", "text", "document", "pages", "headings")


class Published(NamedTuple):
    chunks: int
    tombstones: int


async def publish(catalog: Catalog, documents: Sequence[Document], pipeline: Pipeline) -> Published:
    """A chunk is noted before it is sent, and forgotten after its tombstone is confirmed, so a crash loses neither."""
    from streamproc.stream.sending import send_records  # Only this command needs Kafka's client.
    from streamproc.stream.settings import StreamSettings

    settings = StreamSettings.of(pipeline)
    rows = await asyncio.to_thread(lambda: list(chunk_rows(catalog, documents)))
    removed = await asyncio.to_thread(_note_and_find_removed, catalog.database, documents, rows)
    records: dict[str, JsonObject | None] = {row["id"]: {name: row[name] for name in _FIELDS} for row in rows}
    await send_records(settings, records | dict.fromkeys(removed))
    if removed:
        await asyncio.to_thread(_forget, catalog.database, removed)
    return Published(len(rows), len(removed))


def _note_and_find_removed(database: Database, documents: Sequence[Document], rows: list[JsonObject]) -> list[str]:
    """Return the ids of published chunks that are gone, from these documents or from any that has no chunks left.

    Other documents keep their old chunks in the stream until they are published too, since nothing replaces those.
    """
    chosen = {document.id for document in documents}
    current = {row["id"] for row in rows}
    has_chunks = exists().where(chunks.c.document_id == published_chunks.c.document_id, chunks.c.text != "")
    query = select(published_chunks, has_chunks.label("has_chunks")).where(database.owns(published_chunks))
    with database.writing() as connection:
        earlier = {row.id: row for row in connection.execute(query)}
        new = [
            {"pipeline": database.pipeline, "id": row["id"], "document_id": row["document_id"]}
            for row in rows
            if row["id"] not in earlier
        ]
        if new:
            connection.execute(insert(published_chunks), new)
    absent = (row for row in earlier.values() if row.id not in current)
    return [row.id for row in absent if row.document_id in chosen or not row.has_chunks]


def _forget(database: Database, chunk_ids: list[str]) -> None:
    one = delete(published_chunks).where(database.owns(published_chunks), published_chunks.c.id == bindparam("chunk"))
    with database.writing() as connection:
        connection.execute(one, [{"chunk": chunk_id} for chunk_id in chunk_ids])
