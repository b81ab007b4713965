"""What a model has learned, and warnings about it, for people and their tools."""

import heapq
from typing import Any, TypedDict

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.common.errors import quoted
from stream_nb.model.attributes import Category
from stream_nb.model.attributes.base import Learned
from stream_nb.model.attributes.number import Numeric
from stream_nb.model.model import Model, TenantModel


class AttributeReport(Learned):
    kind: str
    over_limit: int


class ModelOutline(TypedDict):
    id: str
    label: str | None
    model: str
    half_life: float | None
    alpha: float
    events: int
    classes: dict[Any, int]
    priors: dict[Any, float]
    class_limit_reached: bool


class ModelReport(ModelOutline):
    attributes: dict[str, AttributeReport]


def outline_model(model: Model, alpha: float, tenant: str | None = None) -> ModelOutline:
    """It is of one tenant, or of all together."""
    counts, own = model.counts, model.of(tenant)
    events = counts.classes if tenant is None else own.class_counts
    classes = sorted(dict.fromkeys([*events, *own.classes]), key=str)
    weighed: Any = [events.get(label, 0) for label in classes]
    if own.events:
        weighed = own.gathers()[1].events[:, 0]
    return {
        "id": model.schema.model_id,
        "label": model.schema.label,
        "model": model.schema.model,
        "half_life": model.schema.half_life,
        "alpha": alpha,
        "events": sum(events.values()),
        "classes": {label: events.get(label, 0) for label in classes},
        "priors": {label: float(n / sum(weighed)) for label, n in zip(classes, weighed)},
        "class_limit_reached": counts.classes_full(tenant),
    }


def describe_attribute(model: TenantModel, name: str, alpha: float) -> AttributeReport:
    attribute, baseline = model.attributes[name], model.baseline(name)
    with np.errstate(all="ignore"):
        learned = attribute.describe(baseline, alpha) if model.events else {}
    return {"kind": attribute.kind, "over_limit": baseline.over_limit, **learned}


def telling(counts: Floats, totals: Floats) -> Floats:
    """Rates how much commoner each word is in each class than in the other classes.

    The root keeps "the", which is frequent and a little uneven, behind the words that decide.
    """
    elsewhere = (counts.sum(axis=1, keepdims=True) - counts + 1) / (totals.sum() - totals + 1)
    lift = np.maximum(counts, 1) / np.maximum(totals, 1) / elsewhere
    merits: Floats = np.sqrt(counts) * np.log(lift)
    return merits


def highlights(attribute: AttributeReport, most: int) -> list[str]:
    """Chooses the rows of a table to show: all, the commonest, or the most telling words."""
    counts = attribute.get("counts", {})
    if attribute["kind"] == "text" and counts:
        matrix = np.array([list(row.values()) for row in counts.values()], float)
        merits = dict(zip(counts, telling(matrix, matrix.sum(axis=0)).max(axis=1).tolist()))
        return heapq.nlargest(most, counts, key=merits.__getitem__)
    if len(counts) <= most or attribute["kind"] == "time":  # hours and weekdays are read in order
        return list(counts)
    return heapq.nlargest(most, counts, key=lambda value: sum(counts[value].values()))


_MANY_VALUES = 5000
_MOST_LISTED = 20


def looking_like_ids(model: Model) -> dict[str, str]:
    """A warning for each category in which most events bring a new value."""
    warnings, vocabulary = {}, model.counts.vocabulary
    for name, attribute in model.attributes.items():
        if not isinstance(attribute, Category) or len(vocabulary) < _MANY_VALUES:
            continue
        columns = [tenant[name] for tenant in vocabulary.tenants.values() if name in tenant]
        values = len(set().union(*columns) - {None})
        events = model.counts.values_of(name)
        if values >= _MANY_VALUES and 2 * values > events:
            limit = model.schema.limits.values
            warnings[name] = (
                f"{name} looks like an id: {values:,} values in {events:,} events. It will hardly "
                f"help to predict, and takes memory until it has {limit:,} values in each "
                "partition ([limits] values). Take it out of [attributes]."
            )
    return warnings


def commonest(values: Any, counts: Floats, most: int) -> list[Any]:
    """The values with the highest counts, from the highest down. Ties go by their names."""
    least = np.partition(counts, -most)[-most] if len(counts) > most else 0
    tied = heapq.nsmallest(most, values[counts == least])
    above = sorted(zip((-counts[counts > least]).tolist(), values[counts > least]))
    return [*(value for _, value in above), *tied][:most]


def why_skipped(model: TenantModel, name: str, raw: Any, value: Any) -> str:
    """Say why an explanation skipped an attribute. `value` is what `raw` was read as."""
    attribute = model.attributes[name]
    if value is None:
        bounds = attribute.range if isinstance(attribute, Numeric) else None
        hint = " The range is {:g} to {:g}.".format(*bounds) if bounds else ""
        return f"{quoted(raw)} counts as missing.{hint}"
    if not isinstance(attribute, Category):
        return f"the model has learned nothing about {quoted(raw)} yet."
    values, counts = model.baseline(name).counts.by_value()
    listed = sorted(commonest(values, counts, _MOST_LISTED))
    more = f" and {len(values) - len(listed):,} more" if len(values) > len(listed) else ""
    return f"{quoted(raw)} was never seen, so it is skipped. Known: {', '.join(listed)}{more}."
