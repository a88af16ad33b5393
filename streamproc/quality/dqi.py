"""The Data Quality Index. docs/dqi.md explains the formula."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from streamproc.config.settings import DqiSettings
from streamproc.jsontext import JsonObject
from streamproc.quality.counts import APPLIES, FILLED, GROUNDED, OBJECTS, UNSUPPORTED, Counts
from streamproc.schema.model import Attribute
from streamproc.schema.rules import Rule

_MOST_CONDITIONAL_IN_METRICS = 100


@dataclass(frozen=True)
class AttributeQuality:
    fill_rate: float
    conformity_rate: float
    dqi: float
    weight: int | float
    """Times the share of the records that it applies to. That of a field counts within its object."""
    grounded_ratio: float | None


@dataclass(frozen=True)
class Quality:
    records: int
    dqi: float | None
    """0 to 100. None without records."""
    attributes: dict[str, AttributeQuality]
    """Those that applied to some record. The fields of an object follow it, as `KEY.FIELD`."""
    grounded_ratio: float | None = None
    """The share of judged values that the source supports. It stands beside the DQI, and is no part of it."""


def assess(counts: Counts, settings: DqiSettings) -> Quality:
    return _Assessor(settings).assess(counts)


def assess_for_metrics(counts: Counts, settings: DqiSettings) -> Quality:
    """Each attribute is several series. So of those with `when`, only the ones that apply most often are listed."""
    quality = assess(counts, settings)
    conditional = [one for one in settings.schema.attributes if one.when and one.key in quality.attributes]
    conditional.sort(key=lambda one: -counts.marks[one.key, APPLIES])
    left_out = {path for one in conditional[_MOST_CONDITIONAL_IN_METRICS:] for path, _ in one.walk()}
    return replace(quality, attributes={key: one for key, one in quality.attributes.items() if key not in left_out})


def assess_by_value(counts: Counts, settings: DqiSettings) -> dict[str, dict[str, JsonObject]]:
    """For each attribute that a `when` names, the `records` and `dqi` of each value, the most frequent first.

    The empty text stands for no valid value.
    """
    assessor = _Assessor(settings)
    found: dict[str, dict[str, JsonObject]] = {}
    for (decider, value), group in sorted(counts.groups().items(), key=lambda one: (-one[1].records, one[0])):
        found.setdefault(decider, {})[value] = {"records": group.records, "dqi": assessor.assess(group).dqi}
    return found


class _Assessor:
    def __init__(self, settings: DqiSettings) -> None:
        self._powers = settings.rules.model_dump(by_alias=True)
        self._filter_to_schema = settings.filter_to_schema
        self._attributes = settings.schema.attributes
        self._places = {attribute.key: place for place, attribute in enumerate(self._attributes)}
        self._always = {key for key, stage in settings.schema.conditions.stages.items() if not stage}

    def assess(self, counts: Counts) -> Quality:
        if not counts.records:
            return Quality(0, None, {})
        counts = counts.with_set_aside_values({rule for rule, power in self._powers.items() if power})
        # Not all attributes: of thousands, a few apply to the records of one category.
        applying = self._always.union(key for key, mark in counts.marks if mark == APPLIES and key in self._places)
        attributes = [self._attributes[place] for place in sorted(map(self._places.__getitem__, applying))]
        rows: dict[str, AttributeQuality] = {}
        dqi = 100 * self._mean(attributes, "", counts.records, counts, rows)
        return Quality(counts.records, dqi, rows, _grounded_ratio(counts, rows))

    def _mean(
        self,
        attributes: Iterable[Attribute],
        prefix: str,
        whole: int,
        counts: Counts,
        rows: dict[str, AttributeQuality],
    ) -> float:
        """Over the attributes of `whole` records, or the fields of so many objects. It adds theirs to `rows`."""
        weighted = weights = 0.0
        for attribute in attributes:
            path = prefix + attribute.key
            if not (applies := whole if path in self._always else counts.marks[path, APPLIES]):
                continue
            fill = counts.marks[path, FILLED] / applies
            conformity = self._conformity(attribute, path, fill, counts)
            fields: dict[str, AttributeQuality] = {}
            if objects := counts.marks[path, OBJECTS]:
                conformity *= self._mean(attribute.attributes, f"{path}.", objects, counts, fields)
            weight: float = 2 if attribute.mandatory or (self._filter_to_schema and attribute.fixed_values) else 1
            if applies < whole:
                weight *= applies / whole
            grounded = _grounded_ratio(counts, [path, *fields])
            rows[path] = AttributeQuality(fill, conformity, fill * conformity, weight, grounded)
            rows |= fields
            weighted, weights = weighted + weight * rows[path].dqi, weights + weight
        return weighted / weights if weights else 0.0

    def _conformity(self, attribute: Attribute, path: str, fill: float, counts: Counts) -> float:
        filled = counts.marks[path, FILLED]
        conformity: float = fill ** self._powers["required"] if attribute.mandatory else 1.0
        for rule in Rule if filled else ():  # a rule that the attribute does not have is never broken
            conformity *= (1 - counts.marks[path, rule] / filled) ** self._powers.get(rule, 0)
        return conformity


def _grounded_ratio(counts: Counts, keys: Collection[str]) -> float | None:
    grounded, unsupported = (sum(counts.marks[key, mark] for key in keys) for mark in (GROUNDED, UNSUPPORTED))
    return grounded / (grounded + unsupported) if grounded + unsupported else None
