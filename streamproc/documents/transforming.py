"""The transforming stage: each chunk through the model, once."""

import asyncio
from dataclasses import replace
from functools import partial

from streamproc import jsontext
from streamproc.config.provider import Provider
from streamproc.documents.extractors.pages import Answers, ReportProgress
from streamproc.documents.fidelity import content_change, without_invented_labels
from streamproc.documents.model import Chunk, Flag
from streamproc.documents.rewriting import Rewrite, rewrite
from streamproc.errors import RecordError
from streamproc.llm.identity import model_identity
from streamproc.llm.pool import ModelPool
from streamproc.tasks import each_at_most


async def transform(
    chunks: list[Chunk], provider: Provider, models: ModelPool, cache: Answers, report: ReportProgress
) -> list[Chunk]:
    """Edited chunks are left alone. Each answer is saved as it arrives."""
    identity = model_identity(provider, name_default_address=False)
    keys = {c.text: jsontext.digest(identity, c.text) for c in chunks if not c.is_edited}
    answers, errors = await cache.read(keys.values()), dict[str, str]()
    missing = [text for text, key in keys.items() if key not in answers]
    done = len(keys) - len(missing)

    async def ask(text: str) -> None:
        nonlocal done
        model = (await models.connection(provider)).uncached
        try:
            answers[keys[text]] = await rewrite(model, Rewrite.TRANSFORM, text, partial(cache.save, keys[text]))
        except RecordError as error:
            errors[text] = error.message
        done += 1
        await report(done, len(keys))

    def judged(chunk: Chunk) -> Chunk:
        if chunk.is_edited:
            return chunk
        if chunk.text in errors:
            note = f"The model gave no answer: {errors[chunk.text].rstrip('.')}. The original is kept."
            return replace(chunk, flag=Flag.TRANSFORM_FAILED.value, note=note)
        answer = without_invented_labels(chunk.text, answers[keys[chunk.text]])
        if change := content_change(chunk.text, answer):
            note = f"The model's version {change}. The original is kept."
            return replace(chunk, flag=Flag.TRANSFORM_REJECTED.value, note=note)
        return replace(chunk, text=answer)

    await each_at_most(2 * provider.concurrency, ask, missing)
    return await asyncio.to_thread(lambda: [judged(chunk) for chunk in chunks])
