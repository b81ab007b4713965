"""Names for NumPy arrays, and a few small helpers."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
Integers = NDArray[Any]
"""They have 64 bits while they fit, and are Python's own after that."""
K = TypeVar("K")


def add_to(counts: dict[K, int], key: K, amount: int) -> None:
    """Adds to one count. A zero is dropped, so that equal counts are equal dicts."""
    if count := counts.get(key, 0) + amount:
        counts[key] = count
    else:
        counts.pop(key, None)


def all_of(array: NDArray[Any]) -> bool:
    """What `array.all()` gives, several times as quickly for the small arrays of one event."""
    return bool(np.count_nonzero(array) == array.size)


def any_of(array: NDArray[Any]) -> bool:
    return bool(np.count_nonzero(array))


def softmax(scores: Floats, fallback: Floats) -> Floats:
    """Shares in proportion to exp(score) along the first axis, or to `fallback` if all are 0."""
    top = scores.max(axis=0)
    if any_of(top == -np.inf):
        scores = np.where(top == -np.inf, fallback, scores)
        top = scores.max(axis=0)
    odds = np.exp(scores - top)
    shares: Floats = odds / odds.sum(axis=0)
    return shares


def factorize(keys: Sequence[Any]) -> tuple[list[Any], Indices]:
    """The distinct keys, and the index of each key among them.

    >>> factorize(["b", "a", "b"])
    (['b', 'a'], array([0, 1, 0]))
    """
    indices = Numbering()
    codes = np.fromiter(map(indices.__getitem__, keys), np.intp, len(keys))
    return list(indices), codes


class Numbering(dict[Any, int]):
    """Gives each new key the next number."""

    def __missing__(self, key: Any) -> int:
        index = self[key] = len(self)
        return index
