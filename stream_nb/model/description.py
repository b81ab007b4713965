"""What a model has learned, as JSON for people and their tools."""

import heapq
import math
from typing import Any, TypedDict

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.model.attributes.base import Learned
from stream_nb.model.bayes import log_prior
from stream_nb.model.model import Model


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


def outline_model(model: Model, alpha: float) -> ModelOutline:
    classes, counts = model.classes(), model.counts
    return {
        "id": model.schema.model_id,
        "label": model.schema.label,
        "model": model.schema.model,
        "half_life": model.schema.half_life,
        "alpha": alpha,
        "events": counts.events,
        "classes": {label: counts.classes.get(label, 0) for label in classes},
        "priors": dict(zip(classes, map(math.exp, log_prior(counts.current()[0], classes)))),
        "class_limit_reached": counts.classes_full,
    }


def describe_attributes(model: Model, alpha: float) -> dict[str, AttributeReport]:
    classes, (current, unit) = model.classes(), model.counts.current()
    described: dict[str, AttributeReport] = {}
    for name, attribute in model.attributes.items():
        counts, table = model.counts.tables[name], current.tables[name]
        learned = attribute.describe(counts, table, classes, alpha * unit) if classes else {}
        described[name] = {"kind": attribute.kind, "over_limit": counts.over_limit, **learned}
    return described


def describe_model(model: Model, alpha: float) -> ModelReport:
    return {**outline_model(model, alpha), "attributes": describe_attributes(model, alpha)}


def telling(counts: Floats, totals: Floats) -> Floats:
    """For each word and class: how much commoner it is there than in the other classes.

    The root keeps "the", which is frequent and a little uneven, behind the words that decide.
    """
    elsewhere = (counts.sum(axis=1, keepdims=True) - counts + 1) / (totals.sum() - totals + 1)
    lift = np.maximum(counts, 1) / np.maximum(totals, 1) / elsewhere
    merits: Floats = np.sqrt(counts) * np.log(lift)
    return merits


def highlights(attribute: AttributeReport, most: int) -> list[str]:
    """A described table's rows to show: all, the commonest, or the most telling words."""
    counts = attribute.get("counts", {})
    if attribute["kind"] == "text" and counts:
        matrix = np.array([list(row.values()) for row in counts.values()], float)
        merits = dict(zip(counts, telling(matrix, matrix.sum(axis=0)).max(axis=1).tolist()))
        return heapq.nlargest(most, counts, key=merits.__getitem__)
    if len(counts) <= most or attribute["kind"] == "time":  # hours and weekdays are read in order
        return list(counts)
    return heapq.nlargest(most, counts, key=lambda value: sum(counts[value].values()))
