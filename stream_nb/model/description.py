"""What a model has learned, and warnings about it, for people and their tools."""

import heapq
import math
from collections.abc import Mapping
from itertools import islice
from typing import Any, TypedDict

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.common.errors import quoted
from stream_nb.model.attributes import Category
from stream_nb.model.attributes.base import Learned
from stream_nb.model.attributes.number import Numeric
from stream_nb.model.bayes import log_prior
from stream_nb.model.counts import Counts
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.tables import ValueCounts
from stream_nb.model.tenants.counts import tenants_of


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


def looking_like_ids(schema: Schema, counts: Counts) -> dict[str, str]:
    """A warning for each category in which most events bring a new value."""
    warnings, every = {}, tenants_of(counts).values() or [counts]
    for name, attribute in schema.attributes.items():
        if not isinstance(attribute, Category):
            continue
        tables = [own.table(name, ValueCounts) for own in every]
        values = len(set().union(*tables))
        events = sum(sum(table.totals.values()) for table in tables)
        if values >= _MANY_VALUES and 2 * values > events:
            warnings[name] = (
                f"{name} looks like an id: {values:,} values in {events:,} events. It will hardly "
                f"help to predict, and takes memory until it has {schema.limits.values:,} values "
                "in each partition ([limits] values). Take it out of [attributes]."
            )
    return warnings


def why_skipped(model: Model, name: str, raw: Any, value: Any) -> str:
    """Say why an explanation skipped an attribute. `value` is what `raw` was read as."""
    attribute = model.attributes[name]
    if value is None:
        bounds = attribute.range if isinstance(attribute, Numeric) else None
        hint = " The range is {:g} to {:g}.".format(*bounds) if bounds else ""
        return f"{quoted(raw)} counts as missing.{hint}"
    if not isinstance(attribute, Category):
        return f"the model has learned nothing about {quoted(raw)} yet."
    table = model.counts.table(name, ValueCounts)
    rows = heapq.nlargest(_MOST_LISTED, islice(table.items(), _MANY_VALUES), _events)
    more = f" and {len(table) - len(rows):,} more" if len(table) > len(rows) else ""
    known = ", ".join(sorted(value for value, _ in rows))
    return f"{quoted(raw)} was never seen, so it is skipped. Known: {known}{more}."


def _events(row: tuple[str, Mapping[Any, int]]) -> int:
    return sum(row[1].values())
