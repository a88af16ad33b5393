"""The seam for something that may answer a whole record in the model's place."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from streamproc.extraction.result import Result
from streamproc.jsontext import JsonObject

if TYPE_CHECKING:
    from streamproc.extraction.core import ExtractionCore


class StandIn(Protocol):
    async def extract(self, core: "ExtractionCore", record: JsonObject, result_id: str | None) -> Result:
        """Its own answer through `core.result_from`, or the model's through `core.ask_model`."""

    def summary(self) -> JsonObject | None:
        """For reports and metrics."""

    def summary_of_own_answers(self) -> JsonObject:
        """The keys of the summary that measure agreement, for the answers of this process alone."""
        return {}

    async def withdraw(self) -> Callable[[int], bool]:
        """Returns a test for the versions that are discredited by now. The caller replaces their answers."""
        return lambda version: False
