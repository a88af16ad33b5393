import json

import pytest

from streamproc import ConfigError
from streamproc.extraction.examples.similarity import SimilarityIndex

ATTRIBUTES = [{"key": "brand"}, {"key": "size"}, {"key": "colour"}]
SHOES = {
    "Acme trail shoe red 9 US": {"brand": "Acme", "size": "9 US", "colour": "red"},
    "Acme road shoe 11 US": {"brand": "Acme", "size": "11 US"},
    "Bolt sandal navy blue": {"brand": "Bolt", "colour": "navy blue"},
    "Corvo boot navy blue 7 US": {"brand": "Corvo", "size": "7 US", "colour": "navy blue"},
}


@pytest.fixture
def examples(project):
    lines = [{"record": {"title": title, "cost": "hush"}, "result": result} for title, result in SHOES.items()]
    return project.write_records(lines, "examples.jsonl").name


async def test_the_most_similar_examples_follow_the_same_prefix_as_turns(extract, provider, examples):
    settings = {"examples": examples, "examples_shown": 2, "source_attributes": ["title"], "attributes": ATTRIBUTES}
    await extract({"title": "Bolt sandal, road"}, answers=[{}], **settings)
    await extract({"title": "other"}, answers=[{}], attributes=ATTRIBUTES)

    first, without = (call.body["messages"] for call in provider.calls)
    assert first[0] == without[0]
    assert [(turn["role"], turn["content"].removeprefix("Source record:\n")) for turn in first[1:]] == [
        ("user", '{"title":"Acme road shoe 11 US"}'),
        ("assistant", '{"brand":"Acme","size":"11 US","colour":null}'),
        ("user", '{"title":"Bolt sandal navy blue"}'),
        ("assistant", '{"brand":"Bolt","size":null,"colour":"navy blue"}'),
        ("user", '{"title":"Bolt sandal, road"}'),
    ]


def test_a_further_example_is_chosen_for_words_that_the_first_lacks():
    index = SimilarityIndex([{"acme", "shoe"}, {"acme", "shoe"}, {"navy", "hat"}, {"navy", "cap"}, {"other"}])
    assert index.most_similar({"acme", "shoe", "navy"}, 2) == [0, 2]
    assert index.most_similar({"acme", "shoe", "navy"}, 1, excluded=[0]) == [1]


def test_among_many_the_choice_is_the_best_and_ties_go_to_the_earliest():
    index = SimilarityIndex([{"common", f"rare{number}"} for number in range(500)])
    assert index.most_similar({"common", "rare321"}, 3) == [321, 0, 1]
    assert SimilarityIndex([]).most_similar({"any"}, 4) == []


@pytest.mark.parametrize(
    "answer",
    [
        {"brand": "Dash", "size": None, "colour": None},
        {"brand": "Dash", "size": "navy blue", "colour": "10 US"},
        {"brand": "Dash", "size": "10", "colour": "clog navy blue"},
    ],
    ids=["missed", "swapped", "spans"],
)
async def test_known_values_mend_an_answer_only_when_asked_to(extract, examples, answer):
    settings = {"examples": examples, "attributes": ATTRIBUTES}
    [plain] = await extract({"title": "Dash clog Navy Blue 10 US"}, answers=[answer], **settings)
    [mended] = await extract({"title": "Dash clog Navy Blue 10 US"}, known_values=True, **settings)
    assert plain.values == answer
    assert mended.values == {"brand": "Dash", "size": "10 US", "colour": "Navy Blue"}


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ({"title": "no record"}, 'line 2: expected {"record"'),
        ({"record": {}, "result": {"size": "9", "Brand": "Acme"}}, "line 2: .* no attribute Brand. Did you mean brand"),
        ({"record": {}, "result": {"weight": "9"}}, "line 2: .* The keys are brand, size, colour"),
    ],
)
async def test_a_wrong_example_is_named_before_any_call(extract, project, provider, line, problem):
    good = {"record": {}, "result": {"brand": "Acme", "retired_key": 1}}
    (project.folder / "bad.jsonl").write_text(f"{json.dumps(good)}\n{json.dumps(line)}\n")
    with pytest.raises(ConfigError, match=problem):
        await extract(attributes=ATTRIBUTES, examples="bad.jsonl")
    assert provider.calls == []
