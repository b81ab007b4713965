"""Warnings about what a model has counted."""

from stream_nb.model.counts import Counts
from stream_nb.model.schema import Schema
from stream_nb.model.tables import ValueCounts

_MANY_VALUES = 5000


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
