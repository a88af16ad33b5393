"""Commands that work on Kafka."""

import asyncio
import gc
import logging
import signal
from typing import Annotated

import typer

from streamproc.cli.common import PipelineFile, RecordsFile, output, run_async, set_up_logging
from streamproc.cli.rendering import plural

log = logging.getLogger(__name__)


def worker(
    pipeline_file: PipelineFile,
    metrics_port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 9464,
    metrics_host: Annotated[str, typer.Option(help="0.0.0.0 serves metrics on all interfaces.")] = "127.0.0.1",
    verbose: Annotated[bool, typer.Option("--verbose", help="Also log what Faust and the Kafka client do.")] = False,
) -> None:
    """Extract the input topic's records, until SIGTERM or Ctrl-C. Start more to share the work."""
    from streamproc.config.loading import load_pipeline
    from streamproc.stream.worker import running_worker

    set_up_logging(logging.INFO, timestamps=True, verbose=verbose)
    pipeline = load_pipeline(pipeline_file)

    async def work() -> None:
        async with running_worker(pipeline, metrics_host, metrics_port) as running:
            log.info("Pipeline %s is starting. Metrics: %s", pipeline.name, running.metrics_url)
            gc.freeze()  # what start-up has left never dies, so no collection need look at it again
            await running.run_until(_stop_signal())
            log.info("Stopping: finishing the calls in flight.")
        log.info("Stopped.")

    signal.signal(signal.SIGTERM, _exit_cleanly)  # before the first record there is nothing to drain
    run_async(work())


def _exit_cleanly(*_: object) -> None:
    raise SystemExit(0)


async def _stop_signal() -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await stop.wait()


def send(
    pipeline_file: PipelineFile,
    source: RecordsFile,
    key: Annotated[str | None, typer.Option(metavar="FIELD", help="Records with one key keep their order.")] = None,
) -> None:
    """Produce a file's records to the input topic."""
    from streamproc.config.loading import load_partly
    from streamproc.stream.sending import send_file

    set_up_logging()
    pipeline = load_partly(pipeline_file, unused=["provider", "extraction", "redis_url", "state_dir"])
    sent = run_async(send_file(pipeline, source, key))
    output.print(f"Sent {plural(sent, 'record')} to {pipeline.kafka_names.input}.")
