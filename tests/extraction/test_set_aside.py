"""`on_invalid: set_aside`, which is the default."""

import pytest

from streamproc import load_pipeline
from streamproc.config.settings import DqiSettings
from streamproc.extraction.result import details_of
from streamproc.quality.counts import Counts
from streamproc.quality.dqi import assess, assess_by_value

GOOD_EAN, BAD_EAN = "4006381333931", "4006381333932"
COLOURS = {"type": "list", "fixedValues": ["red", "blue"]}
RECORD = {"text": f"heavy, mauve, red, 1.004 mm, 900 g, ab-1, {BAD_EAN}"}


@pytest.mark.parametrize(
    ("rules", "said", "value", "broken"),
    [
        ({"type": "number"}, "heavy", None, ["type"]),
        ({"type": "number", "unit": "mm"}, "1.004 mm", None, ["ambiguous", "type"]),
        ({"type": "number", "maximum": 100}, 900, None, ["range"]),
        ({"type": "date"}, "heavy", None, ["type"]),
        ({"check": "gtin"}, BAD_EAN, None, ["check"]),
        ({"pattern": "[A-Z]+"}, "ab-1", None, ["pattern"]),
        ({"maxLength": 3}, "heavy", None, ["length"]),
        ({"fixedValues": ["red"]}, "mauve", None, ["valueList"]),
        ({"fixedValues": ["red", "other"], "defaultValue": "other"}, "mauve", "other", ["valueList"]),
        ({"fixedValues": ["red"], "mandatory": True}, "mauve", "", ["valueList"]),
        (COLOURS, ["mauve", "red"], ["red"], ["valueList"]),
        (COLOURS, ["mauve"], None, ["valueList"]),
        ({"type": "object", "attributes": [{"key": "width"}]}, "heavy", None, ["type"]),
        ({"evidence": "required"}, "invented", None, ["evidence"]),
    ],
)
async def test_an_invalid_value_is_only_in_the_metadata(extract, rules, said, value, broken):
    [result] = await extract(RECORD, attributes=[{"key": "v"} | rules], answers=[{"v": said}] * 2)
    assert (result.values, result.faults) == ({"v": value}, {"v": broken})
    assert result.set_aside == result.meta["set_aside"] == {"v": said}


async def test_the_valid_items_of_a_list_keep_their_evidence(extract):
    [result] = await extract(RECORD, attributes=[{"key": "v"} | COLOURS], answers=[{"v": ["pink", "red"]}] * 2)
    [found] = result.evidence["v"]["items"]
    assert (result.evidence["v"]["kind"], RECORD["text"][found["start"] : found["end"]]) == ("quoted", "red")


@pytest.mark.parametrize(
    ("on_invalid", "values"), [("keep", {"v": "heavy"}), ("empty", {"v": None})], ids=["keep", "empty"]
)
async def test_the_other_policies_set_nothing_aside(extract, on_invalid, values):
    attributes = [{"key": "v", "type": "number"}]
    [result] = await extract(RECORD, attributes=attributes, answers=[{"v": "heavy"}] * 2, on_invalid=on_invalid)
    assert (result.values, result.set_aside) == (values, {})


async def test_keep_has_the_fingerprint_that_it_had_as_the_default(extract):
    [default], [keep], [empty] = [
        await extract(**more) for more in ({}, {"on_invalid": "keep"}, {"on_invalid": "empty"})
    ]
    assert default.fingerprint == keep.fingerprint != empty.fingerprint


@pytest.fixture
def counts_of(extract, provider):
    async def counts_of(attributes, *answers):
        provider.answer = lambda call: answers[int(call.ref.removeprefix("REF-"))]
        counts = Counts()
        for result in await extract(*({"text": f"REF-{n}"} for n in range(len(answers))), attributes=attributes):
            counts.count(details_of(result).marks)
        return counts

    return counts_of


def dqi_settings(project, provider, attributes, **weights):
    return DqiSettings.of(load_pipeline(project.configure(provider, attributes, dqi={"rules": weights})))


@pytest.mark.parametrize("default", [{}, {"defaultValue": 1}], ids=["no default", "a default"])
async def test_the_weight_of_its_rule_decides_between_conformity_and_fill(counts_of, project, provider, default):
    attributes = [{"key": "v", "type": "number", "maximum": 10} | default]
    counts = await counts_of(attributes, {"v": 5}, {"v": 5}, {"v": 5}, {"v": 50})
    unweighted = assess(counts, dqi_settings(project, provider, attributes)).attributes["v"]
    assert (unweighted.fill_rate, unweighted.conformity_rate) == (0.75, 1)
    weighted = assess(counts, dqi_settings(project, provider, attributes, range=2)).attributes["v"]
    assert (weighted.fill_rate, weighted.conformity_rate) == (1, 0.75**2)


async def test_fields_and_categories_count_what_was_set_aside(counts_of, project, provider):
    fields = [{"key": "size", "fixedValues": ["S"]}, {"key": "ean", "check": "gtin"}]
    variants = {"key": "variants", "type": "list", "attributes": fields, "when": {"kind": "tee"}}
    attributes = [{"key": "kind"}, variants]
    answer = {"kind": "tee", "variants": [{"size": "S", "ean": GOOD_EAN}, {"size": "XXS", "ean": BAD_EAN}]}
    counts, settings = await counts_of(attributes, answer), dqi_settings(project, provider, attributes)
    quality = assess(Counts.from_json(counts.to_json()), settings)
    size, ean = quality.attributes["variants.size"], quality.attributes["variants.ean"]
    assert [(one.fill_rate, one.conformity_rate) for one in (size, ean)] == [(1, 0.25), (0.5, 1)]
    assert quality.dqi == pytest.approx(100 * (1 + (2 * 0.25 + 0.5) / 3) / 2)
    assert assess_by_value(counts, settings)["kind"]["tee"]["dqi"] == quality.dqi
