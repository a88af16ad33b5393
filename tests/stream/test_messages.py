import json

import pytest

from streamproc.stream.messages import meta_header


@pytest.mark.parametrize("field", ["size", "Gr\xf6\xdfe \U0001f4cf", "\ud83d"], ids=range(3))
def test_the_meta_header_is_ascii_whatever_a_field_is_called(field):
    meta = {"evidence": {"size": {"field": field}}, "cost_usd": 1e-07}
    assert json.loads(meta_header(meta).decode("ascii")) == meta
