"""`category`: one of a set of values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from stream_nb.common.values import canonical, canonical_column
from stream_nb.model.attributes.base import Attribute, Learned
from stream_nb.model.attributes.frequencies import (
    describe_frequencies,
    log_frequencies,
    log_frequencies_column,
)
from stream_nb.model.tables import Label, ValueCounts


class Discrete(Attribute):
    """An attribute with one value out of a set. Only these can take part in pairs."""

    table = ValueCounts
    evidence = staticmethod(log_frequencies)  # type: ignore[assignment]
    evidence_column = staticmethod(log_frequencies_column)  # type: ignore[assignment]

    def describe(
        self, counts: ValueCounts, table: ValueCounts, classes: Sequence[Label], alpha: float
    ) -> Learned:
        return describe_frequencies(counts, table, self.in_order(counts), classes, alpha)

    def in_order(self, counts: ValueCounts) -> Sequence[str]:
        """The values as they are listed for people."""
        return sorted(counts)


@dataclass(frozen=True)
class Category(Discrete):
    kind: Literal["category"] = "category"

    read = staticmethod(canonical)
    read_column = staticmethod(canonical_column)
