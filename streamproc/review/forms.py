"""What a page needs to let someone edit a result: its attributes, the source's text, and a search in long lists."""

from heapq import nsmallest

from streamproc.errors import NotFoundError
from streamproc.extraction.shortlist.offers import index_of
from streamproc.extraction.source import Source
from streamproc.jsontext import JsonObject
from streamproc.review.policy import Policy
from streamproc.schema.model import Attribute, squeeze
from streamproc.schema.types import Scalar

_VALUES_OFFERED = 12
_LONGEST_UNSEEN_TEXT = 500
_MOST_FIELDS = 2000


def form_of(policy: Policy, source: JsonObject, values: JsonObject, visible: JsonObject | None = None) -> JsonObject:
    """`visible` is what the model saw of the source. By default it is what the model would see today."""
    visible = policy.visible(source) if visible is None else visible
    seen = {field.path for field in Source(visible).fields}
    fields = [
        {"path": one.path, "text": one.text if one.path in seen else one.text[:_LONGEST_UNSEEN_TEXT]}
        | {"is_seen": one.path in seen}
        for one in Source(source).fields[:_MOST_FIELDS]
    ]
    decimal_mark = policy.locale_of(source).decimal_marks[:1]
    return {"fields": fields, "attributes": attributes_of(policy, values), "decimal_mark": decimal_mark}


def attributes_of(policy: Policy, values: JsonObject) -> list[JsonObject]:
    """Those that apply to these values."""
    return [_described(attribute) for attribute in policy.applying(values)]


def search_values(policy: Policy, path: str, words: str) -> list[Scalar]:
    """Fixed values of an attribute such as `variants.size`: those that hold all the words, and then similar ones."""
    top = policy.attributes.get(policy.key_in(path))
    attribute = dict(top.walk()).get(path) if top else None
    if attribute is None:
        raise NotFoundError(f"the schema has no attribute {path}")
    wanted, whole = words.casefold().split(), squeeze(words)
    found = [*attribute.fixed_values]
    for word in wanted:
        found = [value for value in found if word in str(value).casefold()]
    if wanted:
        found = nsmallest(
            _VALUES_OFFERED, found, key=lambda one: (wanted[0] != str(one)[: len(wanted[0])].casefold(), len(str(one)))
        )
    if whole in attribute.spellings:  # also by an alias
        found.insert(0, attribute.spellings[whole])
    if wanted and attribute.long_list and len(found) < _VALUES_OFFERED:
        found += index_of(attribute.long_list).nearest_to(words, _VALUES_OFFERED)
    return [*dict.fromkeys(found[: 3 * _VALUES_OFFERED])][:_VALUES_OFFERED]


def _described(attribute: Attribute) -> JsonObject:
    return {
        "key": attribute.key,
        "description": attribute.description or attribute.name,
        "type": attribute.type,
        "unit": attribute.unit,
        "has_list": bool(attribute.fixed_values),
        "attributes": [_described(field) for field in attribute.attributes],
    }
