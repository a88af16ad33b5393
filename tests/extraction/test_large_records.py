import gc
import json
import threading

import pytest

from streamproc.extraction.examples.known_values import KnownValues
from streamproc.extraction.large_records import LARGEST_ON_THE_LOOP, runner_for
from streamproc.extraction.parts import splitter
from streamproc.extraction.prompts import Prompts
from streamproc.extraction.source import Source
from streamproc.extraction.source_reading import SourceReader
from tests.support.provider import api_error, echo

LARGE = {
    "long text": "x" * LARGEST_ON_THE_LOOP,
    "many digits": "12x" * 300,
    "many values": [None] * 400,
    "nested values": [{"a": [True]}] * 120,
    "long key": {"k" * LARGEST_ON_THE_LOOP: 1},
}


@pytest.mark.parametrize("name", [*LARGE, "usual"])
async def test_only_a_large_record_leaves_the_event_loop(name):
    record = {"title": "Lamp, 410 mm. " * 20, "description": "word " * 400, "more": LARGE.get(name)}
    thread = await runner_for(record)(threading.current_thread)
    assert (thread is threading.current_thread()) is (name == "usual")


async def test_no_step_reads_all_of_a_large_record_on_the_event_loop(extract, project, monkeypatch):
    threads = {}

    def watch(owner, name):
        def watched(*arguments, original=getattr(owner, name)):  # noqa: B008
            threads.setdefault(name, set()).add(threading.current_thread())
            return original(*arguments)

        monkeypatch.setattr(owner, name, watched)

    for owner, name in ((Prompts, "request"), (SourceReader, "read"), (KnownValues, "corrected"), (Source, "amounts")):
        watch(owner, name)
    examples = project.folder / "examples.jsonl"
    examples.write_text(json.dumps({"record": {"text": "Acme lamp"}, "result": {"brand": "Acme"}}))
    [result] = await extract(
        {"text": "Acme, 410 mm", "more": LARGE["long text"]},
        attributes=[{"key": "brand"}, {"key": "length", "type": "number", "unit": "cm"}],
        answers=[{"brand": None, "length": "410 mm"}],
        examples=str(examples),
        known_values=True,
        on_too_long="split",
    )
    assert result.values == {"brand": "Acme", "length": 41}
    assert threads.keys() == {"request", "read", "corrected", "amounts"}
    assert not any(threading.current_thread() in seen for seen in threads.values())


async def test_a_large_records_index_is_spared_garbage_collections_and_freed_off_the_event_loop(extract, monkeypatch):
    released, release = [], Source.release

    def watched(source):
        release(source)
        released.append((threading.current_thread(), gc.isenabled()))

    monkeypatch.setattr(Source, "release", watched)
    record = {"text": "410 mm", "more": LARGE["many digits"] * 2}
    attributes = [{"key": "length", "type": "number", "unit": "cm"}]
    [result] = await extract(record, attributes=attributes, answers=[{"length": "410 mm"}])
    thread = await runner_for(record)(threading.current_thread)
    assert (result.values, released, gc.isenabled()) == ({"length": 41}, [(thread, False)], True)


async def test_a_large_records_parts_are_spared_garbage_collections(extract, provider, monkeypatch):
    collecting, cut = [], splitter.cut
    monkeypatch.setattr(splitter, "cut", lambda *arguments: collecting.append(gc.isenabled()) or cut(*arguments))
    provider.answer = lambda _: echo(provider.calls[0]) if collecting else api_error(400, "context_length_exceeded")
    [result] = await extract({"text": "REF-1", "more": "word " * LARGEST_ON_THE_LOOP}, on_too_long="split")
    assert (result.values, collecting) == ({"ref": "REF-1"}, [False])
