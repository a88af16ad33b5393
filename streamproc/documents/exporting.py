"""Chunks as rows and files, for other programs."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from streamproc.documents.catalog import Catalog, checked_name
from streamproc.documents.chunk_store import read_chunks
from streamproc.documents.model import Document, page_ranges
from streamproc.errors import ConfigError, NotFoundError
from streamproc.files.formats import Format, format_of
from streamproc.files.writing import write_rows
from streamproc.jsontext import JsonObject

_COLUMNS = ("id", "text", "document", "pages", "headings", "dataset", "document_id", "position", "flag", "reviewed")


def select_documents(catalog: Catalog, dataset: str | None, document: str | None, *, reviewed: bool) -> list[Document]:
    if dataset is not None and checked_name(dataset, "dataset") not in (known := catalog.datasets()):
        raise NotFoundError(f"there is no dataset {dataset}. There are: {', '.join(known) or 'none'}")
    chosen = catalog.all(dataset) if document is None else [catalog.find(document, dataset)]
    return [one for one in chosen if one.reviewed_at or not reviewed]


def export(catalog: Catalog, documents: Iterable[Document], path: Path) -> int:
    """Returns the number of chunks. Only JSON Lines has lists: refinery and spreadsheets take plain columns."""
    if path.suffix.lower() in (".md", ".markdown", ".html", ".docx"):
        raise ConfigError(f"{path}: chunks are exported as rows. Use .jsonl, .xlsx, .csv, .tsv or .json")
    kind, written = format_of(path), 0
    with write_rows(path, _COLUMNS) as write:
        for row in chunk_rows(catalog, documents):
            if kind is not Format.JSON_LINES:
                row |= {"pages": page_ranges(row["pages"]), "headings": " > ".join(row["headings"])}
            write({"running_id": written} | row | {"flag": row["flag"] or ""} if kind is Format.JSON else row)
            written += 1
    return written


def chunk_rows(catalog: Catalog, documents: Iterable[Document]) -> Iterator[JsonObject]:
    for document in documents:
        with catalog.database.reading() as connection:
            chunks = [chunk for chunk in read_chunks(connection, document.id) if chunk.text]
        for position, chunk in enumerate(chunks, 1):
            origin = (document.name, chunk.pages, chunk.headings, document.dataset, document.id, position)
            values = (chunk.id, chunk.text, *origin, chunk.flag, document.reviewed_at is not None)
            yield dict(zip(_COLUMNS, values, strict=True))
