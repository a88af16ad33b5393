"""`known_values`: code corrects the model's texts by what the examples show."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from streamproc.config.settings import ExtractionSettings
from streamproc.extraction.prompts import Prompts
from streamproc.extraction.source import Source
from streamproc.extras import require_extra
from streamproc.jsontext import JsonObject

Corrector = Callable[[JsonObject, Source, Collection[str]], Awaitable[JsonObject]]
"""Takes an answer, its source and the keys that were asked."""

# More threads would be no faster, and the event loop would wait for the interpreter's lock behind each.
_THREAD = ThreadPoolExecutor(1, thread_name_prefix="known-values")


def corrector_for(settings: ExtractionSettings, prompts: Prompts) -> Corrector | None:
    """Its imports are late, since only examples need numpy, and only the student its extra."""
    options, attributes = settings.options, settings.target_format.attributes
    if not (options.known_values and prompts.library):
        return None
    if options.student:
        require_extra("student")
        from streamproc.extraction.examples.tagged_values import corrected

        return partial(corrected, prompts.library, attributes, options.student.encoder)
    from streamproc.extraction.examples.known_values import KnownValues

    known = KnownValues(prompts.library.examples, attributes)

    async def by_phrases(answer: JsonObject, source: Source, _: Collection[str]) -> JsonObject:
        return await asyncio.get_running_loop().run_in_executor(_THREAD, known.corrected, answer, source)

    return by_phrases
