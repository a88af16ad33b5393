"""What the commands share."""

import asyncio
import logging
from collections.abc import Coroutine
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
import uvloop
from rich.console import Console

_T = TypeVar("_T")

# Without markup, so that brackets in records and messages stay text.
output = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True)

PipelineFile = Annotated[Path, typer.Argument(metavar="PIPELINE", help="The pipeline file.", show_default=False)]
RecordsFile = Annotated[Path, typer.Argument(metavar="FILE", help="Records, as JSON Lines.", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]

_CHATTY_LIBRARIES = ("aiokafka", "faust", "mode", "streamproc.stream.internals")


class ExitCode(IntEnum):
    RECORDS_FAILED = 1
    BAD_INPUT = 2
    SERVICE = 3


def run_async(main: Coroutine[Any, Any, _T]) -> _T:
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        return runner.run(main)


def set_up_logging(level: int = logging.WARNING, *, timestamps: bool = False, verbose: bool = False) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s" if timestamps else "%(message)s")
    logging.getLogger("streamproc").setLevel(level)
    for library in _CHATTY_LIBRARIES:  # they log every retry of an outage that we report once
        logging.getLogger(library).setLevel(logging.INFO if verbose else logging.CRITICAL)
