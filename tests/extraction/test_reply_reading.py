import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamproc import jsontext
from streamproc.extraction.reply_reading import ReplyReader

GOOD = '{"ref": "a"}'


def read(text):
    return ReplyReader(["ref"]).read(text)


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{GOOD}\n```",
        f'For {{each}} record, such as {{"text": "x"}}:\n{GOOD}\nAnything else?',
        f'<think>Perhaps {{"ref": "draft"}}.</think>{GOOD}',
        f'{{"ref": "draft"}}, perhaps.</think>{GOOD}',
        f'{GOOD}{{"ref": "b"}}',
        f'{{"result": {GOOD}}}',
        f"[{GOOD}]",
        '{"Ref:": "a"}',
        '\0{"ref": "a\\u0000\\u0000"}' + "\n" * 5000,
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_the_object_is_found_whatever_surrounds_it(text):
    assert read(text) == {"ref": "a"}


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"error": "no"}',
        f"<think>{GOOD}",
        '{} {"ref": "cut',
        "{'ref': 'a', 'size': {}}",
        f"{{ref: 1, similar: {GOOD}}}",
        '{"ref":' * 5000 + "1" + "}" * 5000,
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_a_reply_without_a_whole_answer_is_unreadable(text):
    assert read(text) is None


def test_an_empty_object_is_an_answer_without_values():
    assert read("```json\n{}\n```") == {}


values = st.recursive(
    st.sampled_from([None, 1, "", "}", '"', "\\", GOOD, "</think>{}"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["ref", "x"]), inner),
    max_leaves=5,
)


@given(values, values, st.sampled_from([None, 2]), st.sampled_from(["", "```json\n", "Here it is: "]))
def test_truncated_json_is_never_accepted(first, second, indent, lead):
    answer = {"ref": first, "more": second}
    text = json.dumps(answer, indent=indent)
    assert read(lead + text) == answer
    assert [cut for cut in range(len(text)) if read(lead + text[:cut]) is not None] == []


@given(st.lists(st.sampled_from(['{"a"}', '{"a":', "{}", "{", "}", '"', "\\", " ", "[", "{a:"]), max_size=5))
def test_the_decoder_is_given_each_character_at_most_once(pieces):
    lengths, text = [], "".join(pieces) * 200

    class Counting(json.JSONDecoder):
        def raw_decode(self, s, idx=0):
            lengths.append(len(s))
            return super().raw_decode(s, idx)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsontext, "DECODER", Counting())
        assert read(GOOD)
        read(text)
    assert len(GOOD) <= sum(lengths) <= len(GOOD) + len(text)
