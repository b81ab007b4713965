"""The counts of all pairs of attributes, in one table."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, Self

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices, Numbering, factorize_numbers
from stream_nb.common.errors import StreamNBError
from stream_nb.model.pairs.combinations import Cells, Combinations, Pair, Value, in_parts
from stream_nb.model.pairs.sparse import SparseCounts
from stream_nb.model.tables.base import Label, Table, add_to

PAIRS = '["*", "*"]'
"""The name of the table."""

# A cell's key is three numbers in one integer: its first value, its second value and its class.
_VALUES, _CLASSES = 2**22, 2**18
_NO_VALUE, _NO_CLASS = _VALUES - 1, _CLASSES - 1
Event = Sequence[Any]


class PairCounts(Table):
    """Counts an event, given as its values of `attributes`, in each pair that has both values.

    The row (v, w) counts two values together, and (v, blank) and (blank, w) are the marginals.
    Each pair of attributes may have `limit` rows.
    """

    def __init__(self) -> None:
        super().__init__()
        self.attributes: Sequence[str] = ()
        self.refused: dict[Pair, int] = {}
        """How many values each pair has refused. Their sum is `over_limit`."""
        self._clear()

    def __len__(self) -> int:
        return sum(self._rows.values())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PairCounts):
            return False
        (difference := PairCounts()).merge(self)
        difference.merge(other, -1)
        return difference.is_empty

    @property
    def is_empty(self) -> bool:
        return not (self._counts or self.refused)

    def over_limit_by_name(self, name: str) -> Mapping[str, int]:
        return {pair.name: values for pair, values in self.refused.items()}

    def clear_over_limit(self) -> None:
        self.refused, self.over_limit = {}, 0

    def cells(self) -> Cells:
        """List each cell once. The cells of a row are next to each other."""
        keys, amounts = self._counts.items()
        rows, classes = np.divmod(keys, _CLASSES)
        values = np.divmod(rows, _VALUES)
        return Cells(list(self._values), list(self._labels), *values, classes, amounts)

    def matrix(
        self, values: Sequence[Value], firsts: Indices, seconds: Indices, classes: Sequence[Label]
    ) -> Floats:
        """Return the counts, with a row for each (first, second) and a column for each class."""
        labels = _look_up(self._labels, classes, _NO_CLASS)
        keys = self._row_keys(values, firsts, seconds)[:, None] + labels
        return self._counts.get(keys).astype(float)

    def are_full(self, found: Combinations) -> Flags:
        """Whether each combination's pair has passed its limit, so that its counts are partial."""
        places = {name: place for place, name in enumerate(self.attributes)}
        full = np.zeros((len(places), len(places)), bool)
        for first, second in self.refused:
            full[places[first], places[second]] = True
        return np.asarray(full[found.owners[found.firsts], found.owners[found.seconds]])

    def increase(self, cells: Cells) -> None:
        """Change counts, whatever the limit."""
        if not len(cells.amounts):
            return
        _admit(self._values, cells.values, (cells.firsts, cells.seconds), _NO_VALUE)
        _admit(self._labels, cells.labels, (cells.classes,), _NO_CLASS)
        keys = self._keys(cells)
        keys = keys[order := keys.argsort()]
        starts = _run_starts(keys)
        row_starts = _run_starts(rows := keys // _CLASSES * _CLASSES)
        had = self._counts.has_any(rows[row_starts], _CLASSES)
        self._counts.add(keys[starts], np.add.reduceat(cells.amounts[order], starts))
        gained = self._counts.has_any(rows[row_starts], _CLASSES).astype(int) - had
        if gained.any():
            changed = cells.select(order[row_starts])._replace(amounts=gained)
            for pair, number in changed.sum_by_pair().items():
                add_to(self._rows, pair, number)
        if len(self._values) > 4 * len(self._counts) + 100:  # most have been taken back
            held = self.cells()
            self._clear()
            self.increase(held)

    def drop(self, name: str) -> None:
        """Takes out every pair of this attribute."""
        cells = self.cells()
        is_its = np.array([owner == name for owner, _ in cells.values], bool)
        self.increase(cells.select(is_its[cells.firsts] | is_its[cells.seconds]).times(-1))
        self.refuse({pair: values for pair, values in self.refused.items() if name in pair}, -1)

    def refuse(self, amounts: Mapping[Pair, int], factor: int = 1) -> None:
        for pair, amount in amounts.items():
            add_to(self.refused, pair, factor * amount)
            self.over_limit += factor * amount

    def add(self, value: Event, label: Label) -> None:
        if self._add_to_held(cells := Cells.of_one(self.attributes, value, label, 1)):
            return
        if max(self._rows.values(), default=0) + 3 <= self.limit:  # a row and its two marginals
            self.increase(cells)
        else:
            self.merge(self.tally([value], [label]))

    def tally(self, values: Sequence[Event], labels: Sequence[Label]) -> Self:
        change = type(self)()
        for part in in_parts(len(values), len(self.attributes) ** 2):
            change.increase(self._combinations(values[part]).cells(labels[part]))
        if not any(self._rows.get(p, 0) + n > self.limit for p, n in change._rows.items()):
            return change
        cells, change = change.cells(), type(self)()
        fits = self._fitting(cells, values)
        change.increase(cells.select(fits))
        change.refuse(cells.select(~fits).sum_by_pair())
        return change

    def undoing(self, value: Event, label: Label) -> Self:
        cells, change = self._combinations([value]).cells([label]).times(-1), type(self)()
        if self.refused:
            pairs, indices = cells.pairs()
            is_full = np.array([pair in self.refused for pair in pairs], bool)[indices]
            refused = is_full & (self._counts.get(self._keys(cells)) < 1)
            change.refuse(cells.select(refused).sum_by_pair())
            cells = cells.select(~refused)
        change.increase(cells)
        return change

    def merge(self, other: Self, factor: int = 1) -> None:
        self.refuse(other.refused, factor)
        self.increase(other.cells().times(factor))

    def is_possible(self, change: Self, label: Label, events: int) -> bool:
        return (
            min(self.refused.values(), default=0) >= 0
            and bool((self._counts.get(self._keys(change.cells())) >= 0).all())
            and (events > 0 or self._labels.get(label, _NO_CLASS) not in self.cells().classes)
        )

    def weigh(
        self, values: Sequence[Event], labels: Sequence[Label], weights: Sequence[int]
    ) -> Self:
        change = type(self)()
        for part in in_parts(len(values), len(self.attributes) ** 2):
            cells = self._combinations(values[part]).cells(labels[part], weights[part])
            change.increase(cells.select(self._has_rows(cells)))
        return change

    def weighted(self, weights: Self) -> Self:
        view = copy.copy(weights)
        view.attributes, view.refused = self.attributes, self.refused
        return view

    def _clear(self) -> None:
        self._values, self._labels, self._counts = Numbering(), Numbering(), SparseCounts()
        self._rows: dict[Pair, int] = {}
        """How many rows each pair of attributes has."""

    def _combinations(self, events: Sequence[Event]) -> Combinations:
        columns = list(zip(*events)) or [()] * len(self.attributes)
        return Combinations(dict(zip(self.attributes, columns)))

    def _row_keys(self, values: Iterable[Value], firsts: Indices, seconds: Indices) -> Indices:
        numbers = _look_up(self._values, values, _NO_VALUE) * _CLASSES
        return numbers[firsts] * _VALUES + numbers[seconds]

    def _keys(self, cells: Cells) -> Indices:
        classes: Indices = _look_up(self._labels, cells.labels, _NO_CLASS)[cells.classes]
        return self._row_keys(cells.values, cells.firsts, cells.seconds) + classes

    def _has_rows(self, cells: Cells) -> Flags:
        keys = self._row_keys(cells.values, cells.firsts, cells.seconds)
        return self._counts.has_any(keys, _CLASSES)

    def _add_to_held(self, one: Cells) -> bool:
        keys = self._row_keys(one.values, one.firsts, one.seconds)
        keys += self._labels.get(one.labels[0], _NO_CLASS)
        return self._counts.add_to_held(keys, one.amounts)

    def _fitting(self, cells: Cells, events: Sequence[Event]) -> Flags:
        """Which cells there is room for. Of a pair's new rows, the first to occur are taken."""
        fits, (pairs, of_cell) = self._has_rows(cells), cells.pairs()
        is_new_row = ~fits
        is_new_row[1:] &= np.diff(cells.firsts * _VALUES + cells.seconds) != 0
        wanted = np.bincount(of_cell, is_new_row)
        room = self.limit - np.array([self._rows.get(pair, 0) for pair in pairs])
        fits |= (wanted <= room)[of_cell]
        for index in np.flatnonzero((room > 0) & (wanted > room)).tolist():
            waiting: dict[tuple[Any, Any], list[int]] = {}
            for cell in np.flatnonzero(~fits & (of_cell == index)).tolist():
                row = cells.values[cells.firsts[cell]][1], cells.values[cells.seconds[cell]][1]
                waiting.setdefault(row, []).append(cell)
            first, second = map(self.attributes.index, pairs[index])
            both = ((e[first], e[second]) for e in events if None not in (e[first], e[second]))
            rows = dict.fromkeys(r for v, w in both for r in ((v, w), (v, None), (None, w)))
            for row in [row for row in rows if row in waiting][: room[index]]:
                fits[waiting[row]] = True
        return fits


def _look_up(numbers: Numbering, keys: Iterable[Any], unknown: int) -> Indices:
    return np.fromiter(map(numbers.get, keys, repeat(unknown)), np.int64)


def _admit(numbers: Numbering, keys: Sequence[Any], used: Sequence[Indices], most: int) -> None:
    """Give a number to each of the keys that is used."""
    if not all(map(numbers.__contains__, keys)):
        for index in factorize_numbers(np.concatenate(used), len(keys))[0].tolist():
            numbers.setdefault(keys[index], len(numbers))
    if len(numbers) > most:
        raise StreamNBError(f"Pairs take up to {most:,} values or classes. Lower the [limits].")


def _run_starts(keys: Indices) -> Indices:
    return np.concatenate([[True], keys[1:] != keys[:-1]]).nonzero()[0]
