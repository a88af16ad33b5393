import hashlib

import pytest

from streamproc import RecordError
from streamproc.extraction.result import details_of
from tests.support.provider import completion

REF = {"key": "ref", "mandatory": True}
COLOUR = {"key": "colour", "fixedValues": ["red"]}


@pytest.mark.parametrize(("filtered", "extra"), [(True, {}), (False, {"size": '{"w":1}'})])
async def test_every_target_key_is_present_and_the_filter_decides_on_others(extract, filtered, extra):
    answer = {"size": {"w": 1}, "ref": "r", "_meta": 1}
    [result] = await extract(attributes=[REF, COLOUR], answers=[answer], filter_to_schema=filtered)
    assert result.values == {"ref": "r", "colour": None} | extra


async def test_hidden_fields_are_kept_but_never_sent(extract, provider):
    [result] = await extract({"text": "REF-1", "cost": "hush"}, source_attributes=["text"], keep_source_prefix="src")
    assert result.values == {"ref": "REF-1", "src_text": "REF-1", "src_cost": "hush"}
    assert provider.calls[0].contents("user") == ['Source record:\n{"text":"REF-1"}']


async def test_letter_case_matters_neither_in_source_attributes_nor_in_templates(extract, provider):
    await extract({"TEXT": "REF-1"}, source_attributes=["Text"], user_prompt="<{{record.text}}>")
    assert provider.calls[0].contents("user") == ["<REF-1>"]


async def test_a_record_with_nothing_to_show_costs_no_call(extract, provider):
    with pytest.raises(RecordError, match="no_source_attributes"):
        await extract(source_attributes=["title"])
    assert provider.calls == []


async def test_each_prompt_is_overridden_on_its_own(extract, provider):
    await extract({"text": 'Größe 15" <b>'}, system_prompt="Fill {{targetFormat}}", user_prompt=" ")
    assert provider.calls[0].contents() == [
        'Fill [{"key":"ref","description":"","mandatory":true}]',
        'Source record:\n{"text":"Größe 15\\" <b>"}',
    ]


async def test_the_cacheable_prefix_is_stable(extract, provider):
    """A change here makes every user pay again for each cached answer. Update the digest only on purpose."""
    await extract({"text": "REF-1"}, {"other": "REF-2"})
    [system] = {call.contents()[0] for call in provider.calls}
    assert hashlib.sha256(system.encode()).hexdigest()[:16] == "337f97e4133d45ba"
    assert sorted(call.contents()[1:] for call in provider.calls) == [
        ['Source record:\n{"other":"REF-2"}'],
        ['Source record:\n{"text":"REF-1"}'],
    ]


async def test_a_frozen_target_format_decides_the_keys(extract, provider):
    answer = {"ref": "r", "colour": "red", "added": "a"}
    frozen = '[{"key": "ref"}, {"key": "added"}]'
    [result] = await extract(attributes=[REF, COLOUR], answers=[answer], target_format=frozen)
    assert result.values == {"ref": "r", "added": "a"}
    assert provider.calls[0].body["response_format"]["json_schema"]["schema"]["required"] == ["ref", "added"]


async def test_the_repair_call_names_the_fault_and_changes_only_that_value(extract, provider):
    answers = [{"ref": "first", "colour": "ruby"}, {"ref": "second", "colour": "red"}]
    [result] = await extract(attributes=[REF, COLOUR], answers=answers)
    assert (result.values, result.faults) == ({"ref": "first", "colour": "red"}, {})
    assert '- "colour" must be one of ["red"].' in provider.calls[1].contents()[-1]


@pytest.mark.parametrize(
    ("policy", "value", "marks"),
    [("keep", "ruby", [("colour", "filled"), ("colour", "valueList"), ("colour", "unsupported")]), ("empty", None, [])],
)
@pytest.mark.parametrize("repair", [{"colour": "ruby"}, completion(None, refusal="No.")])
async def test_after_one_repair_on_invalid_decides(extract, provider, policy, value, marks, repair):
    [result] = await extract(attributes=[COLOUR], answers=[{"colour": "ruby"}, repair], on_invalid=policy)
    assert (result.values, result.faults) == ({"colour": value}, {"colour": ["valueList"]})
    assert (details_of(result).marks, details_of(result).rejected) == (marks, [("colour", "ruby")])
    assert len(provider.calls) == 2


async def test_on_invalid_fail_fails_the_record(extract):
    with pytest.raises(RecordError, match="invalid_value: colour must be one of"):
        await extract(attributes=[COLOUR], answers=[{"colour": "ruby"}] * 2, on_invalid="fail")


async def test_zero_false_and_defaults_are_filled_but_the_mandatory_fallback_is_not(extract):
    attributes = [REF, {"key": "n", "type": "number"}, {"key": "b", "type": "boolean"}, {"key": "d", "defaultValue": 1}]
    [result] = await extract(attributes=attributes, answers=[{"n": 0, "b": False}])
    assert details_of(result).marks == [("n", "filled"), ("n", "unsupported"), ("b", "filled"), ("d", "filled")]


async def test_identical_requests_cost_one_call_until_the_prompt_changes(extract, provider):
    first, twin = await extract({"text": "REF-1"}, {"text": "REF-1"})
    [again] = await extract()
    assert (first.cached, twin.cached, again.cached, len(provider.calls)) == (False, True, True, 1)
    assert (first.output_tokens, again.output_tokens, again.id) == (4, 0, first.id)
    [changed] = await extract(user_prompt="{{sourceRecord}}")
    assert not changed.cached
    assert changed.fingerprint != first.fingerprint


async def test_an_unreadable_reply_is_not_cached(extract):
    with pytest.raises(RecordError, match="unreadable_reply"):
        await extract(answers=["Sorry."] * 2)
    [result] = await extract(answers=[{"ref": "r"}])
    assert result.values == {"ref": "r"}


async def test_half_an_emoji_does_not_stop_a_record(extract):
    [result] = await extract({"text": "REF-1 \ud83d"}, keep_source_prefix="src")
    assert result.values == {"ref": "REF-1", "src_text": "REF-1 \ud83d"}


async def test_results_do_not_share_a_default_list(extract):
    tags = {"key": "tags", "type": "list", "defaultValue": ["new"]}
    first, second = await extract({"text": "REF-1"}, {"text": "REF-2"}, attributes=[REF, tags])
    first.values["tags"].clear()
    assert second.values["tags"] == ["new"]
