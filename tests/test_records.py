import pytest

from streamproc import RecordError
from streamproc.records import parse_record


def test_numbers_that_json_cannot_hold_become_null():
    assert parse_record('{"a": NaN, "b": -Infinity, "c": 1e999}') == {"a": None, "b": None, "c": None}


def nested(levels):
    return '{"a":' * levels + "1" + "}" * levels


def test_sixty_four_levels_are_allowed():
    assert list(parse_record(nested(64))) == ["a"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (nested(65), "too_deep"),
        (nested(100_000), "too_deep"),
        ('{"a": ' + "1" * 5000 + "}", "invalid_json"),
        ("{} {}", "invalid_json"),
        ("null", "not_an_object"),
    ],
    ids=["deep", "very deep", "long number", "two objects", "null"],
)
def test_what_is_no_record_fails_with_its_cause(text, cause):
    with pytest.raises(RecordError) as caught:
        parse_record(text)
    assert caught.value.cause == cause
