"""What a reviewer can do with a document's chunks."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sqlalchemy import Connection

from streamproc import jsontext
from streamproc.config.provider import Provider
from streamproc.documents.catalog import Catalog, set_fields
from streamproc.documents.chunk_store import read_chunks, update_chunk, write_chunks
from streamproc.documents.edits import NOWHERE, parts_by_origin
from streamproc.documents.fidelity import content_change, without_invented_labels
from streamproc.documents.model import Chunk, Document, unused_chunk_id
from streamproc.documents.rewriting import Rewrite, rewrite
from streamproc.documents.separators import split_at_dashes
from streamproc.documents.splitting.structure import outer_tokens
from streamproc.errors import ConfigError, ConflictError, NotFoundError, RecordError, TooLargeError
from streamproc.llm.pool import ModelPool
from streamproc.storage.columns import now

MAX_CHUNK_CHARS = 200_000


class Review:
    """A `revision` is that of the chunk which the reviewer saw. With it, nobody overwrites another's edit.

    `revisions` are those of all chunks, in their order, for what reaches further than one chunk.
    """

    def __init__(self, catalog: Catalog, document_id: str) -> None:
        self._catalog, self._id = catalog, document_id

    def chunks(self) -> list[Chunk]:
        with self._catalog.database.reading() as connection:
            self._catalog.require(connection, self._id)
            return read_chunks(connection, self._id)

    def edit(self, chunk_id: str, text: str, revision: str | None = None) -> Chunk:
        """A chunk that is emptied is left out of exports."""
        with self._write_transaction() as (connection, limit):
            chunk = self._require(connection, chunk_id, revision)
            return update_chunk(connection, self._id, _edited(chunk, _checked(text)), limit)

    def split(self, chunk_id: str, text: str | None = None, revision: str | None = None) -> list[Chunk]:
        """Splits `text`, or else the chunk's own, and returns the parts. The first keeps the id."""
        with self._write_transaction() as (connection, limit):
            chunk, chunks = self._require(connection, chunk_id, revision), read_chunks(connection, self._id)
            texts = split_at_dashes(chunk.text if text is None else _checked(text))
            if len(texts) < 2:
                raise ConfigError("there is nowhere to split. Put --- on a line of its own between the parts")
            taken = {other.id for other in chunks}
            ids = [chunk.id, *(unused_chunk_id(self._id, f"{chunk.id} {part}", taken) for part in texts[1:])]
            place = chunks.index(chunk)
            chunks[place : place + 1] = [replace(_edited(chunk, t), id=i) for i, t in zip(ids, texts, strict=True)]
            write_chunks(connection, self._id, chunks, limit)
            return read_chunks(connection, self._id)[place : place + len(texts)]

    def restore(self, chunk_id: str, revision: str | None = None, revisions: Sequence[str] | None = None) -> Chunk:
        """Undoes all edits of a chunk. The parts of a split one become one again. An unplaced one is emptied."""
        with self._write_transaction() as (connection, limit):
            chunk = self._require(connection, chunk_id, revision)
            groups = parts_by_origin(read_chunks(connection, self._id))
            parts = next(group for group in groups if chunk in group)
            if revisions is not None and " ".join(part.revision for part in parts) not in " ".join(revisions):
                raise ConflictError("a part of this chunk has been changed meanwhile, so nothing was restored")
            if chunk.original is not None:
                text = "" if chunk.source_start == NOWHERE else chunk.original
                parts[:] = [replace(parts[0], text=text, original=None, flag=None, note=None)]
                write_chunks(connection, self._id, [one for group in groups for one in group], limit)
            return self._require(connection, parts[0].id)

    async def rewrite(
        self, chunk_id: str, kind: Rewrite, provider: Provider, models: ModelPool, revision: str | None = None
    ) -> Chunk:
        """Cleans the text, or makes it a table. Raises ConflictError if the model changes more than the layout.

        If the model finds nothing to change, or no table, the chunk is returned as it is.
        """
        chunk = await asyncio.to_thread(self._require_editable, chunk_id, revision)
        if not chunk.text:
            raise ConflictError("the chunk is empty")
        try:  # without the cache: whoever asks again wants another answer
            answer = await rewrite((await models.connection(provider)).uncached, kind, chunk.text)
        except RecordError as error:
            raise ConflictError(f"the model gave no answer ({error.message}), so the chunk is unchanged") from None
        answer = await asyncio.to_thread(without_invented_labels, chunk.text, answer)
        if fault := await asyncio.to_thread(content_change, chunk.text, answer):
            raise ConflictError(f"the model's version {fault}, so the chunk is unchanged")
        if _checked(answer) == chunk.text or (kind is Rewrite.TABLE and not _has_table(answer)):
            return chunk
        return await asyncio.to_thread(self.edit, chunk_id, answer, chunk.revision)

    def set_reviewed(self, reviewed: bool, revisions: Sequence[str] | None = None) -> Document:
        with self._write_transaction() as (connection, _):
            current = [chunk.revision for chunk in read_chunks(connection, self._id)]
            if reviewed and not current:
                raise ConflictError("the document has no chunks to review")
            if reviewed and revisions is not None and [*revisions] != current:
                raise ConflictError("the chunks have changed meanwhile, so the review is not finished")
            set_fields(connection, self._id, reviewed_at=now() if reviewed else None)
            return self._catalog.require(connection, self._id)

    @contextmanager
    def _write_transaction(self) -> Iterator[tuple[Connection, int]]:
        with self._catalog.database.writing() as connection:
            document = self._catalog.require(connection, self._id)
            if not document.stage.has_ended:
                raise ConflictError(f"the document is {document.stage}. Try again when it is finished")
            yield connection, document.options.max_chunk_chars

    def _require_editable(self, chunk_id: str, revision: str | None) -> Chunk:
        with self._write_transaction() as (connection, _):
            return self._require(connection, chunk_id, revision)

    def _require(self, connection: Connection, chunk_id: str, revision: str | None = None) -> Chunk:
        if not (found := read_chunks(connection, self._id, chunk_id)):
            raise NotFoundError(f"the document has no chunk {chunk_id}")
        if revision not in (None, found[0].revision):
            raise ConflictError("someone else has changed this chunk meanwhile. Load it again")
        return found[0]


def _checked(text: str) -> str:
    if len(text) > MAX_CHUNK_CHARS:
        raise TooLargeError(f"a chunk may have {MAX_CHUNK_CHARS:,} characters")
    return jsontext.storable(text).replace("\r\n", "\n").replace("\r", "\n").strip("\n").rstrip()


def _has_table(text: str) -> bool:
    return any(token.type == "table_open" for token, _ in outer_tokens(text))


def _edited(chunk: Chunk, text: str) -> Chunk:
    """A person has looked at it, so its flag goes."""
    return replace(chunk, text=text, original=chunk.original if chunk.is_edited else chunk.text, flag=None, note=None)
