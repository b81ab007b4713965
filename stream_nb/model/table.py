"""The table: exact integers under integer keys, held sparsely. All counts are kept in tables."""

from typing import NamedTuple

import numpy as np

from stream_nb.common.arrays import Flags, Indices, Integers, all_of, any_of

_SMALL_TABLE = 20_000  # Up to so many cells, an insert into one sorted run is cheap.
_LARGEST_INT64 = 2**61  # It leaves room for one more addition.


class Cells(NamedTuple):
    keys: Indices
    amounts: Integers

    def where(self, chosen: Flags | Indices) -> "Cells":
        return Cells(self.keys[chosen], self.amounts[chosen])

    def without_zeros(self) -> "Cells":
        return self.where(self.amounts != 0)


NO_CELLS = Cells(np.zeros(0, np.int64), np.zeros(0, np.int64))


def summed(keys: Indices, amounts: Integers | None = None) -> Cells:
    """Each distinct key once and in order, with the sum of its amounts, or how often it came.

    >>> summed(np.array([7, 3, 7]))
    Cells(keys=array([3, 7]), amounts=array([1, 2]))
    """
    if not len(keys):
        return NO_CELLS if amounts is None else Cells(keys, amounts)
    if amounts is None:
        keys = np.sort(keys)
        bounds = _run_bounds(keys).nonzero()[0]
        return Cells(keys[bounds[:-1]], bounds[1:] - bounds[:-1])
    order = keys.argsort()
    keys = keys[order]
    starts = run_starts(keys).nonzero()[0]
    return Cells(keys[starts], np.add.reduceat(amounts[order], starts))


def run_starts(keys: Indices) -> Flags:
    """Whether each key differs from the one before it."""
    return _run_bounds(keys)[:-1]


def _run_bounds(keys: Indices) -> Flags:
    bounds = np.empty(len(keys) + 1, bool)
    bounds[0] = bounds[-1] = True
    np.not_equal(keys[1:], keys[:-1], out=bounds[1:-1])
    return bounds


class Table:
    """Cells in up to two sorted runs. New ones go into the small run, so inserts stay cheap.

    Amounts are 64-bit integers while they fit, and Python's own after that.
    """

    def __init__(self) -> None:
        self._runs: list[Cells] = []

    def get(self, keys: Indices) -> Integers:
        """The amount under each key, which is 0 if there is none. Keys may have any shape."""
        found = None
        for run in self._runs:
            places = run.keys.searchsorted(keys)
            is_held = run.keys.take(places, mode="clip") == keys
            amounts = run.amounts.take(places, mode="clip") * is_held
            found = amounts if found is None else found + amounts
        return np.zeros(keys.shape, np.int64) if found is None else found

    def spans(self, starts: Indices, length: int) -> tuple[Indices, Cells]:
        """The cells from each start up to `length` further, and the place of each one's start."""
        parts = [_spans(run, starts, length) for run in self._runs or [NO_CELLS]]
        spans, keys, amounts = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts))
        if all_of(amounts):
            return spans, Cells(keys, amounts)
        return spans[amounts != 0], Cells(keys, amounts).without_zeros()

    def cells(self) -> Cells:
        """All cells that are not 0, in the order of their keys."""
        if not self._runs:
            return NO_CELLS
        cells = self._runs[0] if len(self._runs) == 1 else _merged(*self._runs)
        return cells if all_of(cells.amounts) else cells.without_zeros()

    def add(self, cells: Cells) -> Cells | None:
        """Adds cells, whose keys must be distinct and in order, and whose amounts are not 0.

        If any came or went, it returns their keys, with 1 for each that came and else -1.
        """
        changes = []
        for number, run in enumerate(self._runs):
            places = run.keys.searchsorted(cells.keys)
            is_held = run.keys.take(places, mode="clip") == cells.keys
            if all_of(is_held):
                changes += self._add_to_run(number, places, cells.amounts)
                break
            changes += self._add_to_run(number, places[is_held], cells.amounts[is_held])
            cells = cells.where(~is_held)
        else:
            self._insert(Cells(cells.keys, cells.amounts.copy()))
            changes.append(Cells(cells.keys, np.ones(len(cells.keys), np.int64)))
        if len(changes) > 1:
            return Cells(*map(np.concatenate, zip(*changes)))
        return changes[0] if changes else None

    def keep(self, cells: Cells) -> None:
        """Makes these the only cells. Their keys must be distinct and in order."""
        self._runs = [Cells(cells.keys, cells.amounts.copy())] if len(cells.keys) else []

    def _add_to_run(self, number: int, places: Indices, amounts: Integers) -> list[Cells]:
        keys, held = self._runs[number]
        before = held[places]
        after = before + amounts
        if held.dtype != object and (after.dtype == object or any_of(abs(after) > _LARGEST_INT64)):
            held = held.astype(object)
            self._runs[number] = Cells(keys, held)
        held[places] = after
        if all_of(before) and all_of(after):
            return []
        came = np.subtract(before == 0, after == 0, dtype=np.int64)
        return [Cells(keys[places], came).without_zeros()]

    def _insert(self, cells: Cells) -> None:
        if len(self._runs) == 2:
            cells = _merged(self._runs.pop(), cells)
        if self._runs:
            large, small = len(self._runs[0].keys), len(cells.keys)
            if large < _SMALL_TABLE or small**2 > _SMALL_TABLE * large:
                cells = _merged(self._runs.pop(), cells).without_zeros()
        if len(cells.keys):
            self._runs.append(cells)


def _spans(run: Cells, starts: Indices, length: int) -> tuple[Indices, Indices, Integers]:
    firsts = run.keys.searchsorted(starts)
    sizes = run.keys.searchsorted(starts + length) - firsts
    spans = np.arange(len(starts)).repeat(sizes)
    places = np.arange(len(spans)) + (firsts + sizes - sizes.cumsum())[spans]
    return spans, run.keys[places], run.amounts[places]


def _merged(one: Cells, other: Cells) -> Cells:
    keys = np.concatenate([one.keys, other.keys])
    order = keys.argsort(kind="stable")  # This sort takes two runs in one pass.
    return Cells(keys[order], np.concatenate([one.amounts, other.amounts])[order])
