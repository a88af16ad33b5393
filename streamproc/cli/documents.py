"""The documents commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.table import Column, Table

from streamproc.cli.common import (
    AsJson,
    ExitCode,
    OutputFile,
    PipelineFile,
    Use,
    open_pipeline,
    output_path,
    require_file,
    run_async,
)
from streamproc.cli.rendering import errors, output, plural, print_json, printable, show_wide
from streamproc.errors import ConfigError, ConflictError, TooLargeError

if TYPE_CHECKING:
    from streamproc.config.pipeline import Pipeline
    from streamproc.documents.catalog import Catalog
    from streamproc.documents.model import Document

app = typer.Typer(help="Turn PDFs into Markdown chunks.", no_args_is_help=True)

_DocumentName = Annotated[str, typer.Argument(metavar="DOCUMENT", help="Its id or its name.", show_default=False)]
_OnlyDataset = Annotated[str | None, typer.Option("--dataset", help="Only this dataset.")]
_OnlyDocument = Annotated[str | None, typer.Option("--document", help="Only this document, by id or name.")]
_OnlyReviewed = Annotated[bool, typer.Option("--reviewed", help="Only documents whose review is finished.")]


@app.command()
def add(
    pipeline_file: PipelineFile,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="PDF files.", show_default=False)],
    dataset: Annotated[str, typer.Option(help="The dataset that they join.")] = "default",
    extractor: Annotated[str | None, typer.Option(help="text, vision or azure. Default: the pipeline's.")] = None,
    reread: Annotated[bool, typer.Option("--reread", help="Replace pages that an earlier release misread.")] = False,
) -> None:
    """Add PDFs and process them to the end. Adding one again applies new settings, and keeps its edits."""
    from streamproc.config.documents import ExtractorKind

    if extractor is not None and extractor.lower() not in list(ExtractorKind):
        raise ConfigError(f"there is no extractor {extractor}. Choose {', '.join(ExtractorKind)}")
    for file in files:
        require_file(file)
    with _opened(pipeline_file, Use.DOCUMENTS | Use.MODEL) as (pipeline, catalog):
        from streamproc.cli.document_progress import work_and_report
        from streamproc.documents.model import ProcessingOptions

        settings = pipeline.documents.with_default_provider(pipeline.provider)
        options = ProcessingOptions.of(settings, ExtractorKind(extractor.lower()) if extractor else None)
        options = options.model_copy(update={"reread": reread})
        added, refused = [], 0
        for file in files:
            try:
                with file.open("rb") as content:
                    added.append(catalog.add(content, file.name, dataset, options).id)
            except (OSError, ConflictError, TooLargeError) as error:
                reason = error.strerror if isinstance(error, OSError) else error
                errors.print(printable(f"{file.name} was not added: {reason}"), soft_wrap=True)
                refused += 1
        if not run_async(work_and_report(catalog, pipeline, added)) or refused:
            raise typer.Exit(ExitCode.RECORDS_FAILED)


@app.command()
def work(pipeline_file: PipelineFile) -> None:
    """Process whatever is queued or was left by a process that died. Start several to share the work."""

    with _opened(pipeline_file, Use.DOCUMENTS | Use.MODEL) as (pipeline, catalog):
        from streamproc.cli.document_progress import work_and_report

        waiting = [document.id for document in catalog.all() if not document.stage.has_ended]
        if not waiting:
            output.print("No document is waiting.")
        elif not run_async(work_and_report(catalog, pipeline, waiting)):
            raise typer.Exit(ExitCode.RECORDS_FAILED)


@app.command("list")
def list_documents(pipeline_file: PipelineFile, dataset: _OnlyDataset = None, as_json: AsJson = False) -> None:
    """List the documents, with their stages."""
    with _opened(pipeline_file) as (_, catalog):
        from streamproc.documents.exporting import select_documents
        from streamproc.documents.views import DocumentView

        documents = select_documents(catalog, dataset, None, reviewed=False)
    if as_json:
        print_json([DocumentView.of(one).model_dump(mode="json") for one in documents])
    elif not documents:
        output.print("No documents yet. Add some with `streamproc documents add`.")
    else:
        _show_table(documents)


@app.command()
def show(
    pipeline_file: PipelineFile, document: _DocumentName, dataset: _OnlyDataset = None, as_json: AsJson = False
) -> None:
    """Show a document with its chunks."""
    with _opened(pipeline_file) as (_, catalog):
        from streamproc.cli.document_progress import describe
        from streamproc.documents.model import name_pages
        from streamproc.documents.review import Review
        from streamproc.documents.views import ChunkView, DocumentView

        found = catalog.find(document, dataset)
        chunks = Review(catalog, found.id).chunks()
    if as_json:
        views = [ChunkView.of(chunk).model_dump(mode="json") for chunk in chunks]
        print_json({"document": DocumentView.of(found).model_dump(mode="json"), "chunks": views})
        return
    output.print(describe(found), soft_wrap=True)
    for chunk in chunks:
        facts = (chunk.id, name_pages(chunk.pages), " > ".join(chunk.headings), "edited" * chunk.is_edited, chunk.note)
        output.print(printable(f"\n── {' · '.join(filter(None, facts))}"), style="bold", soft_wrap=True)
        output.print(printable(chunk.text), soft_wrap=True)


@app.command()
def delete(pipeline_file: PipelineFile, document: _DocumentName, dataset: _OnlyDataset = None) -> None:
    """Delete a document with its chunks and edits. Its file and caches go with its last copy."""
    with _opened(pipeline_file) as (_, catalog):
        found = catalog.find(document, dataset)
        catalog.delete(found.id)
    output.print(printable(f"Deleted {found.name} ({found.id})."), soft_wrap=True)


@app.command()
def export(
    pipeline_file: PipelineFile,
    out: OutputFile,
    dataset: _OnlyDataset = None,
    document: _OnlyDocument = None,
    reviewed: _OnlyReviewed = False,
) -> None:
    """Write chunks as Excel, CSV or JSON Lines. A .json file is what Kern AI refinery imports."""
    with _opened(pipeline_file) as (_, catalog):
        from streamproc.documents import exporting

        chosen = _with_chunks(exporting.select_documents(catalog, dataset, document, reviewed=reviewed))
        written = exporting.export(catalog, chosen, output_path(out, pipeline_file))
    errors.print(f"Wrote {plural(written, 'chunk')} of {plural(len(chosen), 'document')} to {out}.", soft_wrap=True)


@app.command()
def publish(
    pipeline_file: PipelineFile,
    dataset: _OnlyDataset = None,
    document: _OnlyDocument = None,
    reviewed: _OnlyReviewed = False,
) -> None:
    """Send chunks to the pipeline's Kafka input topic, keyed by their ids."""

    with _opened(pipeline_file, Use.KAFKA) as (pipeline, catalog):
        from streamproc.documents import exporting, publishing

        chosen = _with_chunks(exporting.select_documents(catalog, dataset, document, reviewed=reviewed))
        sent = run_async(publishing.publish(catalog, chosen, pipeline))
    removed = f", and {plural(sent.tombstones, 'tombstone')} for chunks that are gone" if sent.tombstones else ""
    output.print(f"Sent {plural(sent.chunks, 'chunk')} to {pipeline.kafka_names.input}{removed}.")


@contextmanager
def _opened(pipeline_file: Path, uses: Use = Use.NOTHING) -> Iterator[tuple["Pipeline", "Catalog"]]:
    with open_pipeline(pipeline_file, "documents", uses) as (pipeline, database):
        from streamproc.documents.catalog import Catalog

        yield pipeline, Catalog(database)


def _with_chunks(documents: list["Document"]) -> list["Document"]:
    for document in documents:
        if not document.chunks:
            errors.print(printable(f"{document.name} has no chunks ({document.stage}), and is left out."))
    return [document for document in documents if document.chunks]


def _show_table(documents: list["Document"]) -> None:
    texts = (Column(title, overflow="fold") for title in ("Name", "Dataset"))
    figures = (Column(title, justify="right") for title in ("Pages", "Chunks", "Flagged"))
    table = Table(Column("Id", no_wrap=True), *texts, Column("Stage", no_wrap=True), *figures, box=box.SIMPLE_HEAD)
    for one in documents:
        stage = f"{one.stage}{', reviewed' * bool(one.reviewed_at)}"
        counts = (f"{count:,}" for count in (one.summary.pages, one.chunks, one.flagged))
        table.add_row(one.id, printable(one.name), printable(one.dataset), stage, *counts)
    show_wide(table)
    for one in documents:
        for remark in [one.error] if one.error else one.warnings:
            output.print(printable(f"{one.name}: {remark}"), soft_wrap=True)
