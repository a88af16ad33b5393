import json

from hypothesis import given
from hypothesis import strategies as st

from streamproc import jsontext

TEXT = st.text(st.characters(exclude_categories=()))


def values(*leaves):
    return st.recursive(st.one_of(leaves), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=8)


@given(values(st.none(), st.booleans(), st.integers(), TEXT))
def test_without_floats_both_encoders_give_the_bytes_that_cache_keys_are_made_of(value):
    assert jsontext.encode(value) == jsontext.to_bytes(value)


def test_both_encoders_escape_the_same_characters():
    every = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))
    assert jsontext.encode(every) == jsontext.to_bytes(every)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_float_is_read_back_as_the_same_float(number):
    assert repr(json.loads(jsontext.encode(number))) == repr(number)


def test_a_lone_surrogate_is_escaped_or_replaced():
    assert jsontext.encode(["\xe9\ud83d"]) == b'["\xc3\xa9\\ud83d"]'
    assert jsontext.encode(["\xe9\ud83d"], errors="replace") == b'["\xc3\xa9?"]'
