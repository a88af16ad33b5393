"""Which corrections hold for a version of a record, and the result with them applied. No I/O, and no call."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from streamproc.extraction.evidence import Kind
from streamproc.extraction.result import Result, details_of
from streamproc.extraction.steps.count import marks_of_values, with_conditions
from streamproc.extraction.stored_units import in_present_unit
from streamproc.extraction.verdict import Verdict
from streamproc.jsontext import JsonObject
from streamproc.notation.locale import Locale
from streamproc.quality.counts import APPLIES, Mark
from streamproc.review.entering import entered
from streamproc.review.model import Correction, Snapshot
from streamproc.review.policy import Policy
from streamproc.review.values import leaves, models_answer, narrowed, same, value_in
from streamproc.review.wording import Wording, still_holds
from streamproc.schema.model import Attribute


class Corrected(NamedTuple):
    result: Result
    held: list[str]
    lapsed: list[str]
    """Both are keys. The model's new answer stands for these, and differs from what the reviewer said."""


def apply_corrections(
    policy: Policy, corrections: Mapping[str, Correction], snapshot: Snapshot, result: Result
) -> Corrected:
    """A correction holds for the record that it was made on.

    On a changed record it holds while the model gives the answer that was corrected, and the words that the
    correction was about still stand.
    """
    holding: JsonObject = {}
    lapsed = []
    wording = cache(lambda: _wording_of(policy, snapshot))
    for key, correction in corrections.items():
        if (attribute := policy.attributes.get(key)) is None:
            continue
        delivered = result.values.get(key)
        try:  # The schema may have changed since the correction was made.
            was = in_present_unit(attribute, correction.was, correction.units)
            value = narrowed(attribute, in_present_unit(attribute, correction.value, correction.units))
            value = entered(attribute, value, delivered, Locale())
        except ValueError:
            lapsed.append(key)
            continue
        if correction.snapshot.is_same_record(snapshot) or (
            same(models_answer(attribute, result), narrowed(attribute, was))
            and still_holds(attribute, was, value, _wording_of(policy, correction.snapshot), wording())
        ):
            holding[key] = value
        elif not same(delivered, value):
            lapsed.append(key)
    result = _with_values(policy, result, holding) if holding else result
    return Corrected(result, [k for k in holding if k in result.values], [k for k in lapsed if k in result.values])


def _wording_of(policy: Policy, snapshot: Snapshot) -> Wording:
    return Wording(policy.seen_part(snapshot), policy.images(snapshot), policy.locale_of(snapshot.source))


def _with_values(policy: Policy, result: Result, holding: JsonObject) -> Result:
    """A corrected category changes which attributes apply. Those that the model was never asked stay empty."""
    merged = result.values | holding
    applying = {attribute.key: attribute for attribute in policy.applying(merged)}
    own = {key: value_in(merged, attribute) for key, attribute in applying.items()}

    reviewed, untouched = [], set()
    for key in holding.keys() & applying.keys():
        answered = dict(leaves(applying[key], result.values.get(key), key))
        for path, value in leaves(applying[key], own[key], key):
            # A correction of the whole attribute to nothing also settles an answer that was set aside.
            is_settled = path == key and path in result.set_aside
            if path in answered and same(value, answered[path]) and not is_settled:
                untouched.add(path)
            else:
                reviewed.append(path)

    def stays(path: str) -> bool:
        key = policy.key_in(path)
        return path in untouched or (key in applying and key not in holding)

    complaints = {path: text for path, text in details_of(result).complaints.items() if stays(path)}
    marks = _marks(policy, result, applying, own, holding)
    return replace(
        result,
        values=own | {key: value for key, value in result.values.items() if key not in policy.attributes},
        faults={path: faults for path, faults in result.faults.items() if stays(path)},
        set_aside={path: said for path, said in result.set_aside.items() if stays(path)},
        evidence={path: found for path, found in result.evidence.items() if stays(path)}
        | {path: {"kind": Kind.REVIEWED.value} for path in sorted(reviewed)},
        _details=replace(details_of(result), marks=marks, complaints=complaints),
    )


def _marks(
    policy: Policy, result: Result, applying: Mapping[str, Attribute], own: JsonObject, holding: JsonObject
) -> list[Mark]:
    """The DQI counts values as they are delivered."""
    paths = {path for key, attribute in applying.items() if key not in holding for path, _ in attribute.walk()}
    marks = [(p, mark) for p, mark in details_of(result).marks if p in paths and not (mark == APPLIES and p in own)]
    corrected = [attribute for key, attribute in applying.items() if key in holding]
    marks += marks_of_values(corrected, {one.key: _verdict(one, own[one.key]) for one in corrected})
    return with_conditions(marks, own, policy.planner.conditions)


def _verdict(attribute: Attribute, value: Any) -> Verdict:
    if attribute.attributes and isinstance(value, list):
        return Verdict.of_items([_verdict(attribute, item) for item in value])
    if attribute.attributes and isinstance(value, dict):
        return Verdict.of_fields({field.key: _verdict(field, value[field.key]) for field in attribute.attributes})
    return Verdict(value)
