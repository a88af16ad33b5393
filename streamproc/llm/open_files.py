"""Each call in flight takes a socket, and many systems allow a process only 1,024 unless it asks for more."""

import logging
import resource
from contextlib import suppress

from streamproc.config.provider import Provider

log = logging.getLogger(__name__)

_FOR_ALL_ELSE = 256


def within_open_files(providers: dict[str, Provider]) -> dict[str, Provider]:
    """With fewer calls in flight if need be, since a process without a free file cannot reach Kafka or be probed."""
    wanted = sum(one.concurrency for one in providers.values())
    limit = allow_sockets(wanted)
    if (allowed := max(limit - _FOR_ALL_ELSE, limit // 4)) >= wanted:
        return providers
    log.warning(
        "max_concurrency needs about %d open files, and the limit is %d. Only %d calls are made at once until it is "
        "raised (ulimit -n).",
        wanted + _FOR_ALL_ELSE,
        limit,
        allowed,
    )
    return {
        name: one.model_copy(update={"max_concurrency": max(1, one.concurrency * allowed // wanted)})
        for name, one in providers.items()
    }


def allow_sockets(count: int) -> int:
    """Raises the limit of open files to fit, if it can. Returns how many files may be open, up to those needed."""
    wanted = count + _FOR_ALL_ELSE
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    with suppress(OSError, ValueError):  # macOS has a further limit
        raised = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        return raised
    return soft
