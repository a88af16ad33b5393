"""Telling the user about slow work before it starts."""

import sys


def announce(text: str) -> None:
    print(text, file=sys.stderr, flush=True)  # stdout may carry results.


def readable_size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
