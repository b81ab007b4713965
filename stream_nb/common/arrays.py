"""Names for NumPy arrays. In a matrix, a row is an event and a column is a class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]


def factorize(keys: Sequence[Any]) -> tuple[list[Any], Indices]:
    """The distinct keys, and the index of each key among them.

    >>> factorize(["b", "a", "b"])
    (['b', 'a'], array([0, 1, 0]))
    """
    indices = _Numbering()
    codes = np.fromiter(map(indices.__getitem__, keys), np.intp, len(keys))
    return list(indices), codes


class _Numbering(dict[Any, int]):
    def __missing__(self, key: Any) -> int:
        index = self[key] = len(self)
        return index
