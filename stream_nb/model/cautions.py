"""Warnings about what a model has counted, and what it has not."""

import heapq
from collections.abc import Mapping
from itertools import islice
from typing import Any

from stream_nb.common.errors import quoted
from stream_nb.model.attributes import Category
from stream_nb.model.attributes.number import Numeric
from stream_nb.model.counts import Counts
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.tables import ValueCounts

_MANY_VALUES = 5000
_MOST_LISTED = 20


def looking_like_ids(schema: Schema, counts: Counts) -> dict[str, str]:
    """A warning for each category in which most events bring a new value."""
    return {
        name: (
            f"{name} looks like an id: {len(table):,} values in {events:,} events. It will hardly "
            f"help to predict, and takes memory until it has {schema.limits.values:,} values in "
            "each partition ([limits] values). Take it out of [attributes]."
        )
        for name, table in counts.tables.items()
        if type(table) is ValueCounts
        and len(table) >= _MANY_VALUES
        and 2 * len(table) > (events := sum(table.totals.values()))
    }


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
