"""Freeing a large container is one step for the interpreter, in which no other thread runs."""

from typing import Any

_AT_ONCE = 1000


def empty_slowly(*containers: dict[Any, Any] | list[Any]) -> None:
    """Also the lists that are values of a dict."""
    for container in containers:
        while container:
            if isinstance(container, list):
                del container[-_AT_ONCE:]
            elif isinstance(value := container.popitem()[1], list):
                empty_slowly(value)
