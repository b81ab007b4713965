"""The sums from which the mean and variance of each class follow."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from stream_nb.model.tables.base import ByClass, Label, RowTable

# Times 2**400, every float from 1e-100 up is an integer. Integer sums, unlike float
# moments, are the same in any order and can be unlearned.
_SCALE_BITS = 400
_SCALE = 2.0**_SCALE_BITS
_ROW_NAMES = ("n", "sum", "squares")


class Sums(NamedTuple):
    """How many numbers there are, their sum, and the sum of their squares. The sums are scaled."""

    n: int = 0
    total: int = 0
    squares: int = 0

    @property
    def mean(self) -> float:
        return self.total / (self.n << _SCALE_BITS) if self.n else 0.0

    @property
    def variance(self) -> float:
        return self.spread / (self.n * self.n << 2 * _SCALE_BITS) if self.n else 0.0

    @property
    def spread(self) -> int:
        """The variance, times n squared and the scale squared."""
        return self.n * self.squares - self.total * self.total


_NONE = Sums()


class Moments(RowTable):
    """The `Sums` of each class. This table has a fixed size, so it never reaches a limit."""

    def __init__(self) -> None:
        super().__init__()
        self._sums: dict[Label, Sums] = {}

    def __len__(self) -> int:
        return len(_NONE) if self._sums else 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Moments) and self._sums == other._sums

    def of(self, label: Label) -> Sums:
        return self._sums.get(label, _NONE)

    def events_by_class(self) -> Mapping[Label, int]:
        return {label: sums.n for label, sums in self._sums.items()}

    def items(self) -> Iterable[tuple[Label, Sums]]:
        return self._sums.items()

    def increase(self, label: Label, n: int, total: int, squares: int) -> None:
        before = self.of(label)
        after = Sums(before.n + n, before.total + total, before.squares + squares)
        if any(after):
            self._sums[label] = after
        else:
            self._sums.pop(label, None)

    def add(self, value: float, label: Label) -> None:
        scaled = int(value * _SCALE)
        self.increase(label, 1, scaled, scaled * scaled)

    def tally(self, values: Sequence[Any], labels: Sequence[Label]) -> Self:
        by_class: dict[Label, list[int]] = {label: [] for label in labels}
        for value, label in zip(values, labels):
            if value is not None:
                by_class[label].append(int(value * _SCALE))
        change = type(self)()
        for label, scaled in by_class.items():
            change.increase(label, len(scaled), sum(scaled), sum(x * x for x in scaled))
        return change

    def merge(self, other: Self, factor: int = 1) -> None:
        for label, (n, total, squares) in other._sums.items():
            self.increase(label, factor * n, factor * total, factor * squares)

    def is_possible(self, change: Self, label: Label, events: int) -> bool:
        sums = self.of(label)
        if sums.n == 0:
            return sums == _NONE
        return 0 < sums.n <= events and (sums.spread >= 0 if sums.n > 1 else sums.spread == 0)

    def weigh(self, values: Sequence[Any], labels: Sequence[Label], weights: Sequence[int]) -> Self:
        by_class: dict[Label, list[int]] = {label: [0, 0, 0] for label in labels}
        for value, label, weight in zip(values, labels, weights):
            if value is not None:
                sums, scaled = by_class[label], int(value * _SCALE)
                sums[0] += weight
                sums[1] += (weighted := weight * scaled)
                sums[2] += weighted * scaled
        change = type(self)()
        for label, sums in by_class.items():
            change.increase(label, *sums)
        return change

    def named_rows(self) -> Iterable[tuple[str, ByClass]]:
        rows = ({c: sums[at] for c, sums in self._sums.items() if sums[at]} for at in range(3))
        return ((name, row) for name, row in zip(_ROW_NAMES, rows) if row)

    def add_rows(self, rows: Mapping[str, ByClass]) -> None:
        for name, row in rows.items():
            for label, amount in row.items():
                self.increase(label, *(amount if name == part else 0 for part in _ROW_NAMES))
