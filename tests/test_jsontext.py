import json

from hypothesis import given
from hypothesis import strategies as st

from streamproc import jsontext

TEXT = st.text(st.characters(exclude_categories=()))


def values(*leaves):
    return st.recursive(st.one_of(leaves), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=8)


@given(values(st.none(), st.booleans(), st.integers(), TEXT))
def test_without_floats_both_encoders_give_the_same_bytes(value):
    assert jsontext.encode(value) == jsontext.to_bytes(value)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_float_is_read_back_as_the_same_float(number):
    assert repr(json.loads(jsontext.encode(number))) == repr(number)


def test_a_lone_surrogate_is_escaped():
    assert jsontext.encode(["\xe9\ud83d"]) == b'["\xc3\xa9\\ud83d"]'
