"""Puts the result together."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

from streamproc.config.extraction import Extraction, last_name
from streamproc.extraction.paths import value_at
from streamproc.extraction.result import Details, Result
from streamproc.extraction.steps.judge import flattened
from streamproc.extraction.steps.settle import Settled
from streamproc.extraction.verdict import Verdicts, walk
from streamproc.jsontext import JsonObject, as_text
from streamproc.llm.messages import Reply, Usage
from streamproc.llm.prices import add_cost
from streamproc.quality.counts import Mark
from streamproc.schema.model import META_KEY, Attribute
from streamproc.schema.rules import Rule

_ITEM_NUMBER = re.compile(r"\[\d+\](?=\.|$)")


def values_of(
    settled: Settled, places: Mapping[str, int], other_keys: JsonObject, record: JsonObject, options: Extraction
) -> JsonObject:
    """`places` has every attribute's key, also of those that do not apply."""
    values = {key: settled.values[key] for key in sorted(settled.values, key=places.__getitem__)}
    values |= {key: flattened(value) for key, value in other_keys.items() if key not in places and key != META_KEY}
    values |= {last_name(path): value_at(record, path) for path in options.keep_source}
    if prefix := options.keep_source_prefix:
        values |= {f"{prefix}_{name}": value for name, value in record.items()}
    return values


def without_item_numbers(path: str) -> str:
    return _ITEM_NUMBER.sub("", path)


def rejected_values(attributes: Iterable[Attribute], verdicts: Verdicts) -> list[tuple[str, str]]:
    return [
        (without_item_numbers(path), as_text(item))
        for path, attribute, verdict in walk(attributes, verdicts)
        if Rule.VALUE_LIST in verdict.faults
        for item in (verdict.value if isinstance(verdict.value, list) else [verdict.value])
        if item not in attribute.allowed
    ]


def assemble(
    values: JsonObject,
    settled: Settled,
    marks: list[Mark],
    replies: Sequence[Reply],
    rejected: list[tuple[str, str]],
    result_id: str,
    fingerprint: str,
) -> Result:
    paid = [reply for reply in replies if not reply.cached]
    (usage, cost), (whole_usage, whole_cost) = _total(paid), _total(replies)
    named = next((reply for reply in replies if reply.is_fallback), replies[0])
    found = walk(settled.attributes, settled.verdicts)
    return Result(
        values=values,
        id=result_id,
        model=named.model,
        fingerprint=fingerprint,
        cached=not paid,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cost_usd=None if whole_cost is None else cost or 0.0,
        faults=settled.faults,
        evidence={path: verdict.evidence.to_json() for path, _, verdict in found if verdict.evidence},
        _details=Details(marks, rejected, whole_usage, whole_cost, settled.complaints, invalid=settled.invalid),
        provider=named.provider or None,
        set_aside=settled.set_aside,
    )


def _total(replies: Sequence[Reply]) -> tuple[Usage, float | None]:
    return sum((reply.usage for reply in replies), Usage()), reduce(add_cost, (r.cost_usd for r in replies), None)
