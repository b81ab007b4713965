"""Events as the model takes them: already read, one at a time or by column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stream_nb.counts import Label

Values = dict[str, Any]
"""One event's attributes. The missing ones are absent or None."""


@dataclass(frozen=True, slots=True)
class Batch:
    size: int
    columns: dict[str, list[Any]]
    labels: Sequence[Label] = ()

    def __getitem__(self, rows: slice) -> "Batch":
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Batch(len(range(self.size)[rows]), columns, self.labels[rows])

    def values(self, row: int) -> Values:
        return {name: column[row] for name, column in self.columns.items()}
