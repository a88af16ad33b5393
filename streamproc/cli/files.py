"""Commands that work on files."""

import json
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import Progress

from streamproc.cli.common import ExitCode, PipelineFile, RecordsFile, errors, output, run_async, set_up_logging
from streamproc.cli.rendering import money, plural, show_quality


def run(
    pipeline_file: PipelineFile,
    source: RecordsFile,
    out: Annotated[Path, typer.Option("--output", "-o", help="A file, or - for standard output.", show_default=False)],
    report_file: Annotated[Path | None, typer.Option("--report", help="Also write counts and DQI as JSON.")] = None,
) -> None:
    """Extract a file without Kafka. Rows keep their order; failed rows go to OUT.failed.jsonl."""
    from streamproc.batch.report import Report
    from streamproc.batch.run import check_paths, failed_rows_path, run_file
    from streamproc.config.loading import load_partly
    from streamproc.extraction.opening import open_core
    from streamproc.files.reading import read_rows
    from streamproc.files.writing import is_standard_output, whole_file

    set_up_logging()
    pipeline = load_partly(pipeline_file, unused=["kafka"])
    pipeline.require_schema()
    pipeline.require_provider()
    out = Path("/dev/stdout") if out == Path("-") else out
    check_paths(pipeline_file, source, out, failed_rows_path(out), report_file)
    # Read once before any call, so that a file that breaks halfway costs nothing. A pipe can be read only once.
    total = None if source.is_fifo() or source.is_char_device() else sum(1 for _ in read_rows(source))
    data_on_stdout = any(map(is_standard_output, filter(None, (out, report_file))))
    report = Report(pipeline)

    async def extract() -> None:
        async with open_core(pipeline) as core:
            with Progress(console=errors, transient=True, disable=not errors.is_terminal) as progress:
                task = progress.add_task("Extracting", total=total)
                await run_file(core, source, out, report, lambda: progress.advance(task))

    with ExitStack() as stack:
        write_report = stack.enter_context(whole_file(report_file)) if report_file else None
        try:
            run_async(extract())
        except KeyboardInterrupt:
            errors.print("Stopped. Run it again to go on: answers that were paid for are cached.", soft_wrap=True)
            raise
        finally:
            if write_report:
                write_report(json.dumps(report.to_json(), indent=2).encode() + b"\n")
                stack.close()

    with redirect_stdout(sys.stderr if data_on_stdout else sys.stdout):
        show_quality(report.quality)
        results = plural(report.counts.records, "result")
        cost = f", for {money(report.cost_usd)}" if report.cost_usd else ""
        output.print(f"Wrote {results} to {out} ({report.cached:,} from the cache){cost}.", soft_wrap=True)
    if report.failures:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in report.failures.most_common())
        rows = plural(report.failures.total(), "row")
        errors.print(f"{rows} failed ({causes}): see {failed_rows_path(out)}", soft_wrap=True)
        raise typer.Exit(ExitCode.RECORDS_FAILED)
