import json

import pytest

from streamproc.schema.model import Schema
from streamproc.schema.target_format import TargetFormat


def schema_of(*attributes):
    return Schema.model_validate({"attributes": attributes})


@pytest.mark.parametrize(
    ("name", "description", "sent"), [("A", "B", "A — B"), ("A", "A", "A"), ("A", "", "A"), ("", "B", "B")]
)
def test_name_and_description_are_sent_as_one_text(name, description, sent):
    schema = schema_of({"key": "a", "name": name, "description": description})
    assert TargetFormat.generate(schema).entries == [{"key": "a", "description": sent}]


def test_only_fields_that_are_set_are_sent():
    schema = schema_of({"key": "a", "type": "integer", "minimum": "0", "defaultValue": "0", "mandatory": "no"})
    assert json.dumps(TargetFormat.generate(schema).entries) == (
        '[{"key": "a", "description": "", "type": "integer", "defaultValue": 0, "minimum": 0}]'
    )


def test_a_frozen_copy_inherits_rules_and_shows_its_own_fields_with_their_types():
    schema = schema_of({"key": "a", "pattern": "x+"}, {"key": "b"})
    frozen = TargetFormat.from_frozen('[{"key": "a", "mandatory": "true", "maxLength": "5", "hint": "h"}]', schema)
    assert frozen.entries == [{"key": "a", "mandatory": True, "maxLength": 5, "hint": "h"}]
    assert [(a.key, a.pattern, a.max_length) for a in frozen.attributes] == [("a", "x+", 5)]


def test_a_bad_frozen_entry_is_named():
    with pytest.raises(ValueError, match=r"^entry 2 type must be 'string'"):
        TargetFormat.from_frozen('[{"key": "a"}, {"key": "b", "type": "text"}]', schema_of({"key": "a"}))
