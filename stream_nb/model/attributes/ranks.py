"""Where numbers stand among those that a histogram has counted."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices
from stream_nb.model.tables import HistogramCounts, Label

GROUPS = 64


class Ranks:
    """The cells in `GROUPS` groups of equal mass, and the group of each of some numbers.

    A cell is never split. It goes where its middle is, so a heap of zeros leaves groups empty.
    """

    def __init__(self, table: HistogramCounts, classes: Sequence[Label], values: Sequence[Any]):
        cells, self._counts = table.in_order(classes)
        below = np.concatenate([[0.0], np.cumsum(self._counts.sum(axis=1))])
        scale = GROUPS / (2 * below[-1]) if below[-1] else 0.0

        def group(twice_the_rank: Floats) -> Indices:
            return np.minimum((twice_the_rank * scale).astype(np.intp), GROUPS - 1)

        firsts = np.searchsorted(group(below[:-1] + below[1:]), np.arange(GROUPS + 1))
        filled = firsts[:-1] < firsts[1:]
        self.by_group = np.zeros((GROUPS, len(classes)))
        self.by_group[filled] = np.add.reduceat(self._counts, firsts[:-1][filled])

        numbers = np.array(values, float)
        self._from, self._to = (
            np.searchsorted(cells, numbers),
            np.searchsorted(cells, numbers, "right"),
        )
        self.groups = group(below[self._from] + below[self._to])
        self.used: Flags = ~np.isnan(numbers) & (scale > 0)

    def own_cells(self) -> Floats:
        """The counts of each number's own cell."""
        counts, seen = np.zeros((len(self._from), self._counts.shape[1])), self._from < self._to
        counts[seen] = self._counts[self._from[seen]]
        return counts
