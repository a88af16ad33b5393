"""A pause of the garbage collector that several pieces of work share."""

import gc
from threading import Timer


class CollectionPause:
    """It lasts until all who began it have ended, or for `longest_seconds` if they never cease. For one thread."""

    def __init__(self, longest_seconds: float) -> None:
        self._longest_seconds = longest_seconds
        self._holders = 0
        self._expiry: Timer | None = None

    def begin(self) -> None:
        self._holders += 1
        if gc.isenabled():
            gc.disable()
            self._expiry = Timer(self._longest_seconds, gc.enable)
            self._expiry.daemon = True
            self._expiry.start()

    def end(self) -> None:
        self._holders -= 1
        if self._expiry and not self._holders:
            self._expiry.cancel()
            self._expiry = None
            gc.enable()
