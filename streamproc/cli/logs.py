"""Log lines as text or JSON. Neither shows a value that could be a record or a secret."""

import json
import logging
import re
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import PurePath

from streamproc.errors import ConfigError, ServiceError

log = logging.getLogger(__name__)

# They log every retry of an outage that we report once. Faust's services log under the name of their subclass.
_CHATTY_LIBRARIES = ("aiokafka", "azure.identity", "faust", "mode", "psycopg", "streamproc.stream.internals")


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class TextFormatter(logging.Formatter):
    def __init__(self, *, timestamps: bool) -> None:
        super().__init__()
        self._timestamps = timestamps

    def format(self, record: logging.LogRecord) -> str:
        lead = f"{self.formatTime(record)} {record.levelname} " if self._timestamps else ""
        return lead + "\n".join(filter(None, (_message(record), _traceback(record))))


class JsonFormatter(logging.Formatter):
    pipeline: str | None = None
    """None until the pipeline file has been read."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": _message(record),
            "pipeline": self.pipeline,
        }
        return json.dumps(line | ({"traceback": trace} if (trace := _traceback(record)) else {}))


def set_up_logging(
    level: int = logging.WARNING, formatter: logging.Formatter | None = None, *, verbose: bool = False
) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(formatter or TextFormatter(timestamps=False))
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("streamproc").setLevel(level)
    for library in _CHATTY_LIBRARIES:
        logging.getLogger(library).setLevel(logging.INFO if verbose else logging.CRITICAL)
    logging.getLogger("asyncio").addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """aiokafka gives a producer's error to its caller, and also to futures of its own that nobody awaits."""
    is_kafkas = type(_error(record)).__module__ == "aiokafka.errors"
    return not (is_kafkas and str(record.msg).startswith("Future exception was never retrieved"))


def log_what_python_would_print() -> None:
    """Warnings and uncaught errors, which would else go to standard error as they are."""

    def report(what: str, error: BaseException | None) -> None:
        log.critical("%s: %s", what, _plain(error), exc_info=error)

    logging.captureWarnings(True)
    logging.raiseExceptions = False  # a call that cannot be formatted would be printed with its arguments
    sys.excepthook = lambda _, error, __: report("Stopped by an unexpected error", error)
    threading.excepthook = lambda failure: report("A thread failed", failure.exc_value)
    sys.unraisablehook = lambda failure: report("A clean-up failed", failure.exc_value)


def _message(record: logging.LogRecord) -> str:
    text = str(_plain(record.msg))
    if record.name == "asyncio":  # it appends the arguments and results of callbacks and tasks
        return re.split(r"[(<\n]", text)[0].strip()
    try:
        return text % _plain(record.args) if record.args else text
    except (TypeError, ValueError, KeyError):
        return text


def _plain(value: object) -> object:
    """Libraries hold a record as bytes or in an object of theirs, so of those only the type is shown."""
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, BaseException):
        return _describe(value)
    if isinstance(value, Mapping):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    if isinstance(value, list | set | frozenset):
        return list(map(_plain, value))
    return f"<{type(value).__name__}>"


def _describe(error: BaseException) -> str:
    """The text of an error that nobody expected often quotes the value that caused it."""
    name = type(error).__name__
    if isinstance(error, ConfigError | ServiceError):
        return f"{name}: {error}"
    return f"{name}: {error.strerror}" if isinstance(error, OSError) and error.strerror else name


def _traceback(record: logging.LogRecord) -> str:
    return "\nwhich followed from:\n".join(
        f"Traceback (most recent call last):\n{''.join(traceback.format_tb(link.__traceback__))}{_describe(link)}"
        for link in _chain(_error(record))
    )


def _error(record: logging.LogRecord) -> BaseException | None:
    return record.exc_info[1] if record.exc_info else None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    waiting, seen = [error], set()
    while waiting:
        if (link := waiting.pop()) is not None and id(link) not in seen:
            seen.add(id(link))
            yield link
            waiting.append(link.__cause__ if link.__suppress_context__ else link.__context__)
            waiting += link.exceptions if isinstance(link, BaseExceptionGroup) else ()
