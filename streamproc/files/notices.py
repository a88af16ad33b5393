"""Tells the user what was decided about a file."""

import logging
from functools import lru_cache
from pathlib import Path

_log = logging.getLogger(__name__)


@lru_cache
def notice(path: Path, text: str) -> None:
    """Says it once, though commands read a file twice."""
    _log.warning("%s: %s", path, text)
