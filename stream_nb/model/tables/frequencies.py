"""Tables of frequencies: a row for each value or word, and a count by class."""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from operator import is_not
from typing import Any, Self

import numpy as np

from stream_nb.common.arrays import Flags, Floats
from stream_nb.model.tables.base import ByClass, Label, RowTable, add_to

Key = Any
Occurrences = Mapping[tuple[Key, Label], int]


_UNKNOWN: ByClass = {}
_FEW_CLASSES = 4  # with more, most of a row's counts are zero, and it is quicker to skip those
_LARGE_TABLE, _MOST_SHARED = 2000, 5000  # rows
_RARE, _RARE_CLASSES = 8, 3


class SharedRow(dict[Label, int]):
    """A row that many rare values with equal counts share. It is copied before it is changed.

    Most values of a large table were seen once or twice. A dict for each would triple its memory.
    """


def as_matrix(rows: Sequence[Mapping[Label, int]], classes: Sequence[Label]) -> Floats:
    """Rows of counts as floats, with a column for each class."""
    if len(classes) <= _FEW_CLASSES:
        columns = [[row.get(label, 0) for row in rows] for label in classes]
        return np.array(columns, float).reshape(len(classes), len(rows)).T
    indices = {label: index for index, label in enumerate(classes)}
    labels = map(indices.get, chain.from_iterable(rows), repeat(len(classes)))
    cells = np.arange(len(rows)).repeat(list(map(len, rows))), np.fromiter(labels, np.intp)
    matrix = np.zeros((len(rows), len(classes) + 1))  # the last column takes any other class
    matrix[cells] = np.array([count for row in rows for count in row.values()], float)
    return matrix[:, :-1]


class Frequencies(RowTable):
    """A row of counts by class for each key. Iterating over the table gives the keys."""

    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[Hashable, ByClass] = {}
        self.totals: ByClass = {}
        """The sum of all rows, for each class."""
        self._shared: dict[tuple[Any, ...], SharedRow] = {}

    @abstractmethod
    def _keys(self, value: Any) -> Iterable[Key]:
        """The rows that one event's value counts in."""

    @abstractmethod
    def _occurrences(self, values: Sequence[Any], labels: Sequence[Label]) -> Occurrences:
        """Counts a column's keys by class, in the order in which they first appear."""

    @abstractmethod
    def _weighted_cells(
        self, values: Sequence[Any], labels: Sequence[Label], weights: Sequence[int]
    ) -> Iterable[tuple[tuple[Key, Label], int]]:
        """Yields each key of a column, with its event's class and weight."""

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._rows)

    def __contains__(self, key: Key) -> bool:
        return key in self._rows

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Frequencies)
            and self._rows == other._rows
            and self.over_limit == other.over_limit
        )

    def row(self, key: Key) -> Mapping[Label, int] | None:
        """A key's counts by class, without zeros; None if it was never seen."""
        return self._rows.get(key)

    def items(self) -> Iterable[tuple[Key, Mapping[Label, int]]]:
        return self._rows.items()

    def count(self, key: Key, label: Label) -> int:
        return self._rows.get(key, {}).get(label, 0)

    def rows(self, keys: Iterable[Key]) -> list[Mapping[Label, int]]:
        """The row of each key. That of an unknown key is empty."""
        return list(map(self._rows.get, keys, repeat(_UNKNOWN)))

    def matrix(self, keys: Iterable[Key], classes: Sequence[Label]) -> Floats:
        """A row for each key and a column for each class. An unknown key has zeros."""
        return as_matrix(self.rows(keys), classes)

    def lookup(self, keys: Sequence[Key], classes: Sequence[Label]) -> tuple[Floats, Flags]:
        """The `matrix`, and which of the keys are known."""
        rows = self.rows(keys)
        return as_matrix(rows, classes), np.fromiter(map(is_not, rows, repeat(_UNKNOWN)), bool)

    def increase(self, key: Key, label: Label, amount: int) -> None:
        """Changes one count, whatever the limit."""
        row = self._rows.get(key)
        if type(row) is dict and amount > 0 and row.get(label, 0) > _RARE:  # This is usual.
            row[label] += amount
        elif amount:
            self._change_rows({key: {label: amount}}, 1)
        add_to(self.totals, label, amount)

    def add(self, value: Any, label: Label) -> None:
        for key in self._keys(value):
            if key in self._rows or len(self._rows) < self.limit:
                self.increase(key, label, 1)
            else:
                self.over_limit += 1

    def tally(self, values: Sequence[Any], labels: Sequence[Label]) -> Self:
        change, room = self._holding(self._occurrences(values, labels)), self.limit - len(self)
        new = [key for key in change if key not in self._rows] if len(change) > room else []
        for key in new[max(0, room) :]:
            change.over_limit += change._drop(key)
        return change

    def undoing(self, value: Any, label: Label) -> Self:
        change = type(self)()
        for (key, _), amount in self._occurrences([value], [label]).items():
            if self.over_limit and self.count(key, label) < amount:
                change.over_limit -= amount
            else:
                change.increase(key, label, -amount)
        return change

    def merge(self, other: Self, factor: int = 1) -> None:
        self.over_limit += factor * other.over_limit
        self._change_rows(other._rows, factor)
        for label, amount in other.totals.items():
            add_to(self.totals, label, factor * amount)

    def is_possible(self, change: Self, label: Label, events: int) -> bool:
        return (
            self.over_limit >= 0
            and all(self.count(key, label) >= 0 for key in change)
            and (events > 0 or label not in self.totals)
        )

    def weigh(self, values: Sequence[Any], labels: Sequence[Label], weights: Sequence[int]) -> Self:
        sums: defaultdict[tuple[Key, Label], int] = defaultdict(int)
        for cell, weight in self._weighted_cells(values, labels, weights):
            sums[cell] += weight
        return self._holding({cell: n for cell, n in sums.items() if cell[0] in self._rows})

    def weighted(self, weights: Self) -> Self:
        view = type(self)()
        rows: Any = _WeightedRows(self._rows, weights._rows)
        view._rows, view.totals, view.over_limit = rows, weights.totals, self.over_limit
        return view

    def named_rows(self) -> Iterable[tuple[str, Mapping[Label, int]]]:
        return self.items()

    def add_rows(self, rows: Mapping[Any, ByClass]) -> None:
        for key, row in rows.items():
            for label, amount in row.items():
                self.increase(key, label, amount)

    def _share(self, row: ByClass) -> ByClass:
        counts = tuple(row.items())
        if counts not in self._shared and len(self._shared) < _MOST_SHARED:
            self._shared[counts] = SharedRow(row)
        return self._shared.get(counts, row)

    def _holding(self, cells: Occurrences) -> Self:
        """A new table with these counts, which are all above zero."""
        table = type(self)()
        rows, totals = table._rows, table.totals
        for (key, label), amount in cells.items():
            rows.setdefault(key, {})[label] = amount
            totals[label] = totals.get(label, 0) + amount
        return table

    def _drop(self, key: Key) -> int:
        """Removes a row, and returns its sum."""
        for label, amount in (row := self._rows.pop(key)).items():
            add_to(self.totals, label, -amount)
        return sum(row.values())

    def _change_rows(self, changes: Mapping[Key, ByClass], factor: int) -> None:
        """Learning spends much of its time here. Zeros and empty rows are dropped."""
        rows = self._rows
        for key, change in changes.items():
            row, count = rows.get(key), 0
            if row is None and factor == 1 and len(rows) <= _LARGE_TABLE:
                rows[key] = dict(change)
                continue
            if type(row) is not dict:
                row = rows[key] = dict(row) if row else {}
            for label, amount in change.items():
                if count := row.get(label, 0) + factor * amount:
                    row[label] = count
                else:
                    row.pop(label, None)
            if not row:
                del rows[key]
            elif count <= _RARE and len(rows) > _LARGE_TABLE and len(row) <= _RARE_CLASSES:
                rows[key] = self._share(row)


class ValueCounts(Frequencies):
    """An event has one value, such as a category or a bin."""

    def events_by_class(self) -> Mapping[Label, int]:
        return self.totals

    def _keys(self, value: str) -> Iterable[Key]:
        return (value,)

    def _occurrences(self, values: Sequence[Any], labels: Sequence[Label]) -> Occurrences:
        return {cell: n for cell, n in Counter(zip(values, labels)).items() if cell[0] is not None}

    def _weighted_cells(
        self, values: Sequence[Any], labels: Sequence[Label], weights: Sequence[int]
    ) -> Iterable[tuple[tuple[Key, Label], int]]:
        return zip(zip(values, labels), weights)

    def is_possible(self, change: Self, label: Label, events: int) -> bool:
        return self.totals.get(label, 0) <= events and super().is_possible(change, label, events)


class WordCounts(Frequencies):
    """An event has a list of words, and a word that is repeated counts again."""

    def _keys(self, value: list[str]) -> Iterable[Key]:
        return value

    def _occurrences(self, values: Sequence[Any], labels: Sequence[Label]) -> Occurrences:
        cells = (zip(words, repeat(label)) for words, label in zip(values, labels) if words)
        return Counter(chain.from_iterable(cells))

    def _weighted_cells(
        self, values: Sequence[Any], labels: Sequence[Label], weights: Sequence[int]
    ) -> Iterable[tuple[tuple[Key, Label], int]]:
        events = zip(values, labels, weights)
        return (((word, c), weight) for words, c, weight in events for word in words or ())


class _WeightedRows(Mapping[Key, ByClass]):
    """Weighted rows. A value stays known when its weight is gone, so smoothing does not jump."""

    def __init__(self, known: Mapping[Key, ByClass], weighted: Mapping[Key, ByClass]) -> None:
        self._known, self._weighted = known, weighted

    def get(self, key: Key, default: Any = None) -> Any:
        return self._weighted.get(key) or ({} if key in self._known else default)

    def __getitem__(self, key: Key) -> ByClass:
        return self._weighted.get(key) or dict.fromkeys(self._known[key], 0)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._known)

    def __len__(self) -> int:
        return len(self._known)


class HistogramCounts(ValueCounts):
    """Counts of rounded numbers, called cells, which can be read in order."""

    def __init__(self) -> None:
        super().__init__()
        self._classes: Sequence[Label] | None = None
        self._cells, self._matrix = np.empty(0), np.empty((0, 0))
        self._changed: set[float] = set()

    def increase(self, key: Key, label: Label, amount: int) -> None:
        super().increase(key, label, amount)
        if self._classes is not None:
            self._changed.add(key)

    def merge(self, other: Self, factor: int = 1) -> None:
        super().merge(other, factor)
        if self._classes is not None:
            self._changed.update(other)

    def weighted(self, weights: Self) -> Self:
        return weights  # any number can be scored, so it does not matter which cells are known

    def named_rows(self) -> Iterable[tuple[str, Mapping[Label, int]]]:
        return ((repr(cell), row) for cell, row in self.items())

    def add_rows(self, rows: Mapping[Any, ByClass]) -> None:
        super().add_rows({float(name): row for name, row in rows.items()})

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
