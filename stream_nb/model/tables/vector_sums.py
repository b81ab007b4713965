"""The sums from which each class's mean vector, and the spread around it, follow."""

from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.model.tables.base import ByClass, Label, RowTable

PACKED = "float16:"
"""A vector is held as text: this, and then its numbers as little-endian float16 in base64."""
_SCALE = 2.0**24  # Times this, every float16 is an integer below 2**40.
_HALF = 20  # bits
_MOST_IN_64_BITS = 2**23  # The sum of so many such integers cannot overflow.


def pack(numbers: Any) -> list[str]:
    """The text of each row of a float16 matrix."""
    return [PACKED + b64encode(row).decode() for row in numbers]


def unpack(values: Sequence[str]) -> Floats:
    """A matrix with a row for each of one or more vectors."""
    data = b"".join([b64decode(value[len(PACKED) :]) for value in values])
    return np.frombuffer(data, "<f2").reshape(len(values), -1).astype(float)


class VectorSum(NamedTuple):
    """How many vectors there are, the sum of their squared lengths, and their sum. Both are scaled.

    `total` is an array of Python's integers, which never overflow.
    """

    n: int
    squares: int
    total: Any


class VectorSums(RowTable):
    """The `VectorSum` of each class. This table has a fixed size, so it never reaches a limit."""

    def __init__(self) -> None:
        super().__init__()
        self._sums: dict[Label, VectorSum] = {}
        self._floats: dict[Label, Floats] = {}

    def __len__(self) -> int:
        return len(VectorSum._fields) if self._sums else 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, VectorSums) and dict(self.named_rows()) == dict(other.named_rows())

    def events_by_class(self) -> Mapping[Label, int]:
        return {label: sums.n for label, sums in self._sums.items()}

    def floats(self, classes: Sequence[Label], size: int) -> tuple[Floats, Floats, Floats]:
        """The three parts of each class's `VectorSum`, no longer scaled."""
        for label in self._sums.keys() - self._floats.keys():
            n, squares, total = self._sums[label]
            self._floats[label] = np.append([float(n), squares / _SCALE**2], total.astype(float))
        nothing = np.zeros(size + 2)
        matrix = np.array([self._floats.get(label, nothing) for label in classes])
        return matrix[:, 0], matrix[:, 1], matrix[:, 2:] / _SCALE

    def increase(self, label: Label, n: int, squares: int, total: Any) -> None:
        self._floats.pop(label, None)
        if before := self._sums.pop(label, None):
            n, squares, total = before.n + n, before.squares + squares, before.total + total
        if n or squares or total.any():
            self._sums[label] = VectorSum(n, squares, total)

    def add(self, value: str, label: Label) -> None:
        self.merge(self.tally([value], [label]))

    def tally(self, values: Sequence[Any], labels: Sequence[Label]) -> Self:
        change = type(self)()
        for label, rows, integers, squares in _by_class(values, labels):
            total = integers.sum(axis=0, dtype=object if len(rows) > _MOST_IN_64_BITS else None)
            change.increase(label, len(rows), squares.sum(), total.astype(object))
        return change

    def merge(self, other: Self, factor: int = 1) -> None:
        for label, sums in list(other._sums.items()):
            self.increase(label, *(sums if factor == 1 else (part * factor for part in sums)))

    def is_possible(self, change: Self, label: Label, events: int) -> bool:
        if label not in self._sums:
            return True
        n, squares, total = self._sums[label]
        spread = n * squares - total @ total
        return bool(0 < n <= events and (spread >= 0 if n > 1 else spread == 0))

    def weigh(self, values: Sequence[Any], labels: Sequence[Label], weights: Sequence[int]) -> Self:
        change, every = type(self)(), np.array(weights, object)
        for label, rows, integers, squares in _by_class(values, labels):
            own = every[rows]
            change.increase(label, own.sum(), own @ squares, own @ integers.astype(object))
        return change

    def named_rows(self) -> Iterator[tuple[str, ByClass]]:
        """The rows are "n", "squares", and one for each dimension: "0", "1" and so on."""
        columns = [[n, squares, *total.tolist()] for n, squares, total in self._sums.values()]
        for name, row in zip(_row_names(len(columns[0]) if columns else 0), zip(*columns)):
            yield name, dict(zip(self._sums, row))

    def add_rows(self, rows: Mapping[str, ByClass]) -> None:
        try:
            ordered = [rows[name] for name in _row_names(len(rows))]
            for label in ordered[0] if ordered else ():
                n, squares, *total = [row[label] for row in ordered]
                self.increase(label, n, squares, np.array(total, object))
        except KeyError as error:
            raise ValueError(f"the sums of a vector lack {error}") from None


def _row_names(rows: int) -> list[str]:
    return ["n", "squares", *map(str, range(rows - 2))][:rows]


def _by_class(
    values: Sequence[Any], labels: Sequence[Label]
) -> Iterator[tuple[Label, list[int], Any, Any]]:
    """Each class with its rows that have a vector, those as integers, and their squared lengths."""
    groups = defaultdict(list)
    for row, value in enumerate(values):
        if value is not None:
            groups[labels[row]].append(row)
    for label, rows in groups.items():
        integers = (unpack([values[row] for row in rows]) * _SCALE).astype(np.int64)
        # A square can need 80 bits, so it is put together from the products of two halves.
        high, low = integers >> _HALF, integers & (1 << _HALF) - 1
        top, middle, bottom = (
            np.einsum("ij,ij->i", *halves).astype(object)
            for halves in ((high, high), (high, low), (low, low))
        )
        yield label, rows, integers, (top << 2 * _HALF) + (middle << _HALF + 1) + bottom
