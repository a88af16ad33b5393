"""The demo command."""

import asyncio
import signal
from typing import TYPE_CHECKING, Annotated

import typer

from streamproc.cli.common import ExitCode, errors, output, run_async, set_up_logging
from streamproc.cli.rendering import as_lines, show_quality, side_by_side, with_evidence
from streamproc.errors import RecordError
from streamproc.jsontext import JsonObject

if TYPE_CHECKING:
    from streamproc.config.pipeline import Pipeline


def demo(
    brokers: Annotated[str | None, typer.Option(help="Use this Kafka, not the embedded broker.")] = None,
    redis_url: Annotated[str | None, typer.Option(help="Keep the bucket and the cache in this Redis.")] = None,
    metrics_port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any free port.")] = 0,
    keep_running: Annotated[bool, typer.Option("--keep-running", help="Serve the metrics until Ctrl-C.")] = False,
) -> None:
    """Run the whole stream on this machine, with sample records. Uses OpenAI if OPENAI_API_KEY is set."""
    from streamproc.demo.run import open_demo

    shown: list[JsonObject | RecordError] = []

    def announce(pipeline: "Pipeline") -> None:
        provider = pipeline.require_provider()
        model = f"{provider.model} at {provider.base_url or 'OpenAI'}"
        if not provider.model:
            model = "a small one on this machine, as OPENAI_API_KEY is not set"
        output.print(f"Kafka:   {brokers or 'an embedded broker'}\nModel:   {model}")

    def show(source: JsonObject, result: JsonObject | RecordError, meta: JsonObject) -> None:
        right = f"Dead letter. {result}" if isinstance(result, RecordError) else with_evidence(result, meta)
        output.print(side_by_side(as_lines(source), right, header=not shown))
        shown.append(result)

    async def play() -> None:
        async with open_demo(brokers, redis_url, metrics_port, announce) as running:
            names, worker = running.pipeline.kafka_names, running.worker
            output.print(f"Stream:  {names.input} → Faust worker → {names.output}\nMetrics: {worker.metrics_url}\n")
            with errors.status(f"Extracting {len(running.samples)} records"):
                quality = await worker.run_until(running.extract_samples(show))
            show_quality(quality)
            output.print("The DQI measures structure, not truth. Grounded values are those found in their source.\n")
            if keep_running:
                output.print(f"Serving {worker.metrics_url} until Ctrl-C.")
                await worker.run_until(asyncio.Future())
            output.print("Next: `streamproc demo --keep-running` to look at the metrics, or `streamproc init DIR`.")

    set_up_logging()
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # clean up in the same way
    run_async(play())
    if any(isinstance(result, RecordError) for result in shown):
        raise typer.Exit(ExitCode.RECORDS_FAILED)
