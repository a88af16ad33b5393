"""What is left of a result after values were set aside must still pass the checks that see several values."""

import pytest
from pydantic import BaseModel, Field, model_validator


class Size(BaseModel):
    least: int | None = None
    most: int | None = None
    stock: int | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _is_in_order(self):
        if self.least and self.most and self.least > self.most:
            raise ValueError("least is above most")
        return self


class Shirt(Size):
    sizes: list[Size] = []


WRONG, RIGHT = {"least": 9, "most": 3}, {"least": 3, "most": 9}
EMPTY = {"least": None, "most": None, "stock": None}
TEXT = {"text": "Sizes 3 to 9, stock -1"}


@pytest.mark.parametrize(
    ("said", "left", "set_aside"),
    [
        (WRONG | {"stock": -1}, {}, {"least", "most", "stock"}),
        (RIGHT | {"stock": -1}, RIGHT, {"stock"}),
        (
            {"sizes": [WRONG | {"stock": -1}, RIGHT | {"stock": -1}]},
            {"sizes": [EMPTY, EMPTY | RIGHT]},
            {"sizes[0]", "sizes[1].stock"},
        ),
        (WRONG | {"sizes": [WRONG | {"stock": -1}]}, {"sizes": [EMPTY]}, {"least", "most", "sizes[0]"}),
    ],
)
def test_a_model_validator_judges_what_is_left(extractor, provider, said, left, set_aside):
    provider.answer = lambda call: said
    [result] = extractor(Shirt).extract_many_sync([TEXT])
    assert result.values == EMPTY | {"sizes": None} | left
    assert set(result.set_aside) == set_aside


def test_the_check_of_an_object_judges_what_is_left(project, provider):
    (project.folder / "ranges.py").write_text("def in_order(size):\n    return size['least'] <= size['most']\n")
    fields = [{"key": key, "type": "integer", "minimum": 0} for key in EMPTY]
    attributes = [{"key": key, "type": "object", "check": "ranges:in_order", "attributes": fields} for key in "ab"]
    provider.answer = lambda call: {"a": WRONG | {"stock": -1}, "b": RIGHT | {"stock": -1}}
    project.configure(provider, attributes)
    done = project.cli("run", project.path, project.write_records([TEXT]), "-o", "-")
    assert done.stdout == '{"a":null,"b":{"least":3,"most":9,"stock":null}}\n'
