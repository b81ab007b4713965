"""`category`: one of a set of values."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from stream_nb.common.values import canonical, canonical_column
from stream_nb.model.attributes.base import Attribute, Cell
from stream_nb.model.attributes.frequencies import (
    describe_frequencies,
    log_frequencies,
    log_frequencies_column,
)
from stream_nb.model.counts import Label, Table


class Discrete(Attribute):
    """An attribute whose value names one row of its table."""

    evidence = staticmethod(log_frequencies)  # type: ignore[assignment]
    evidence_column = staticmethod(log_frequencies_column)  # type: ignore[assignment]

    def cells(self, value: str) -> Iterable[tuple[str, int]]:
        return ((value, 1),)

    def tally(self, values: Sequence[Any], labels: Sequence[Label]) -> dict[Cell, int]:
        return {cell: n for cell, n in Counter(zip(values, labels)).items() if cell[0] is not None}

    def is_possible(self, table: Table, keys: Iterable[str], label: Label, events: int) -> bool:
        at_most_once = table.totals.get(label, 0) <= events
        return at_most_once and super().is_possible(table, keys, label, events)


@dataclass(frozen=True)
class Category(Discrete):
    kind: Literal["category"] = "category"

    read = staticmethod(canonical)
    read_column = staticmethod(canonical_column)

    def describe(self, table: Table, classes: Sequence[Label], alpha: float) -> dict[str, Any]:
        return describe_frequencies(table, sorted(table.rows), classes, alpha)
