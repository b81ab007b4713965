"""What a model has learned, as JSON for people and their tools."""

import heapq
import math
from typing import Any, TypedDict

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


def telling(highest: float, lowest: float) -> float:
    """Large for a word that is frequent in one class and rare in another."""
    return (highest - lowest) ** 2 / (highest + lowest) if highest else 0.0


def highlights(attribute: AttributeReport, most: int) -> list[str]:
    """A described table's rows to show: all, the commonest, or the most telling words."""
    counts, probabilities = attribute.get("counts", {}), attribute.get("probabilities", {})

    def merit(word: str) -> float:
        return telling(max(probabilities[word].values()), min(probabilities[word].values()))

    if attribute["kind"] == "text":
        return heapq.nlargest(most, counts, key=merit)
    if len(counts) <= most or attribute["kind"] == "time":  # hours and weekdays are read in order
        return list(counts)
    return heapq.nlargest(most, counts, key=lambda value: sum(counts[value].values()))
