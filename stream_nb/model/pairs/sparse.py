"""Exact integers under integer keys, in two sorted arrays. Zeros are not held."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.common.arrays import Flags, Indices

Amounts = NDArray[Any]
"""64-bit integers for counts. Weights outgrow those, and are Python's own integers."""

_END = np.iinfo(np.int64).max  # a last key, so that every search lands on an entry
_LARGEST_COUNT = 2**40


def as_amounts(integers: Sequence[int]) -> Amounts:
    small = max(map(abs, integers), default=0) < _LARGEST_COUNT
    return np.array(integers, np.int64 if small else object)


class SparseCounts:
    def __init__(self) -> None:
        self._keys: Indices = np.array([_END])
        self._amounts: Amounts = np.zeros(1, np.int64)

    def __len__(self) -> int:
        return len(self._keys) - 1

    def items(self) -> tuple[Indices, Amounts]:
        return self._keys[:-1], self._amounts[:-1]

    def get(self, keys: Indices) -> Amounts:
        places = self._keys.searchsorted(keys)
        return np.where(self._keys[places] == keys, self._amounts[places], 0)

    def has_any(self, starts: Indices, length: int) -> Flags:
        """For each start, whether some key from there up to `length` further is held."""
        return self._keys[self._keys.searchsorted(starts)] < starts + length

    def add_to_held(self, keys: Indices, amounts: Amounts) -> bool:
        """Add to distinct keys, but only if all are held. That is the quick and usual case."""
        places = self._keys.searchsorted(keys)
        fits = amounts.dtype != object or self._amounts.dtype == object
        if not (fits and (self._keys[places] == keys).all()):
            return False
        self._amounts[places] += amounts
        return True

    def add(self, keys: Indices, amounts: Amounts) -> None:
        """Add amounts under their keys, which must be sorted and distinct."""
        if amounts.dtype == object:
            self._amounts = self._amounts.astype(object, copy=False)
        places = self._keys.searchsorted(keys)
        if (new := self._keys[places] != keys).any():
            self._keys = np.insert(self._keys, places[new], keys[new])
            self._amounts = np.insert(self._amounts, places[new], 0)
            places += new.cumsum() - new
        self._amounts[places] = sums = self._amounts[places] + amounts
        if len(zeros := places[sums == 0]):
            self._keys = np.delete(self._keys, zeros)
            self._amounts = np.delete(self._amounts, zeros)
