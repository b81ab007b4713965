"""What a kind of attribute supplies: how to read a value, count it and weigh it as evidence."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict

from stream_nb.model.counts import Label, Table

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Cell = tuple[str, Label]


class Counted(ABC):
    """What has a table of counts.

    Methods come in twos: one value, for clarity, and a column, for speed. Property tests hold
    them equal. A missing value is None throughout.
    """

    @abstractmethod
    def cells(self, value: Any) -> Iterable[tuple[str, int]]:
        """The rows of the table that a value adds to, and by how much."""

    def tally(self, values: Sequence[Any], labels: Sequence[Label]) -> dict[Cell, int]:
        """What a column adds to each cell, in order of first appearance."""
        tally: dict[Cell, int] = {}
        for value, label in zip(values, labels):
            if value is not None:
                for key, amount in self.cells(value):
                    tally[key, label] = tally.get((key, label), 0) + amount
        return tally

    def is_possible(self, table: Table, keys: Iterable[str], label: Label, events: int) -> bool:
        """Whether `events` of this class could have left its counts in these rows and in total."""
        counts = (table.rows.get(key, {}).get(label, 0) for key in keys)
        return min(counts, default=0) >= 0 and (events > 0 or label not in table.totals)


class Attribute(Counted):
    __pydantic_config__ = ConfigDict(extra="forbid", allow_inf_nan=False)
    kind: str

    @abstractmethod
    def read(self, raw: Any) -> Any:
        """The value that an event's field stands for. Raises `BadEvent` if it is unusable."""

    def read_column(self, raws: Sequence[Any]) -> list[Any]:
        return list(map(self.read, raws))

    @abstractmethod
    def evidence(
        self, table: Table, value: Any, classes: Sequence[Label], alpha: float
    ) -> list[float] | None:
        """log P(value | class) for each class, or None if the value is to be skipped."""

    @abstractmethod
    def evidence_column(
        self, table: Table, values: Sequence[Any], classes: Sequence[Label], alpha: float
    ) -> tuple[Floats, Flags]:
        """A row of evidence for each value, zeros if skipped, and which values were used."""

    @abstractmethod
    def describe(self, table: Table, classes: Sequence[Label], alpha: float) -> dict[str, Any]:
        """What was learned, as JSON for people."""
