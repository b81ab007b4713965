"""Counts of rounded numbers, which can be read in order."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.model.tables.base import Label
from stream_nb.model.tables.frequencies import Key, ValueCounts


class HistogramCounts(ValueCounts):
    """Its keys are floats, called cells."""

    def __init__(self) -> None:
        super().__init__()
        self._classes: Sequence[Label] | None = None
        self._cells, self._matrix = np.empty(0), np.empty((0, 0))
        self._changed: set[float] = set()

    def increase(self, key: Key, label: Label, amount: int) -> None:
        super().increase(key, label, amount)
        if self._classes is not None:
            self._changed.add(key)

    def weighted(self, weights: Self) -> Self:
        return weights  # any number can be scored, so it does not matter which cells are known

    def in_order(self, classes: Sequence[Label]) -> tuple[Floats, Floats]:
        """The cells from the lowest up, and a row of counts for each. A row may be all zeros.

        Scoring needs all cells after each change, so only the changed ones are read again.
        """
        if classes != self._classes or len(self._cells) > 2 * len(self):
            self._classes, self._changed = classes, set(self)
            self._cells, self._matrix = np.empty(0), np.empty((0, len(classes)))
        if self._changed:
            changed, self._changed = sorted(self._changed), set()
            places = np.searchsorted(self._cells, changed)
            new = places == np.searchsorted(self._cells, changed, "right")
            if new.any():
                self._cells = np.insert(self._cells, places[new], np.array(changed)[new])
                self._matrix = np.insert(self._matrix, places[new], 0.0, axis=0)
            self._matrix[np.searchsorted(self._cells, changed)] = self.matrix(changed, classes)
        return self._cells, self._matrix
