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
    indices = Numbering()
    codes = np.fromiter(map(indices.__getitem__, keys), np.intp, len(keys))
    return list(indices), codes


def factorize_numbers(keys: Indices, span: int) -> tuple[Indices, Indices]:
    """`factorize` for integers below `span`, in an array of any shape. The distinct are sorted."""
    if span > 8 * keys.size + 1000:
        return np.unique(keys, return_inverse=True)
    indices = np.zeros(span, np.intp)  # with few possible keys, this is quicker than sorting
    indices[keys] = 1
    distinct = indices.nonzero()[0]
    indices[distinct] = np.arange(len(distinct))
    return distinct, indices[keys]


class Numbering(dict[Any, int]):
    """Gives each new key the next number."""

    def __missing__(self, key: Any) -> int:
        index = self[key] = len(self)
        return index
