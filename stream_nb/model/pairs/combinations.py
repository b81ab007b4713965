"""Pairs of values as arrays of numbers, so that all pairs of attributes are worked on at once."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np

from stream_nb.common.arrays import Flags, Indices, factorize, factorize_numbers
from stream_nb.model.pairs.sparse import Amounts, as_amounts
from stream_nb.model.tables.base import Label

Value = tuple[str, Any]
"""An attribute and one of its values. With None for the value, it is the attribute's blank."""

_MOST_NUMBERS = 2_000_000


class Pair(NamedTuple):
    """Two attributes, in the order of their names."""

    first: str
    second: str

    @property
    def name(self) -> str:
        """The key under which the pair is stored."""
        return _as_json(self)

    @property
    def title(self) -> str:
        """The pair's name in an explanation."""
        return f"{self.first} × {self.second}"


@lru_cache(maxsize=4096)
def _as_json(pair: Pair) -> str:
    return json.dumps(pair, ensure_ascii=False)


@cache
def pair_places(attributes: int) -> tuple[Indices, Indices]:
    """For each pair, in the order of `itertools.combinations`, the places of its attributes."""
    return np.triu_indices(attributes, 1)


@cache
def _rows_of_one(values: int) -> tuple[Indices, Indices]:
    """The rows that one event counts in, as places among its values followed by their blanks."""
    firsts, seconds = pair_places(values)
    return (
        np.concatenate([firsts, firsts, firsts + values]),
        np.concatenate([seconds, seconds + values, seconds]),
    )


def in_parts(events: int, numbers_each: int) -> Iterator[slice]:
    """Split the events into slices that are short enough to work on at once."""
    step = max(1, _MOST_NUMBERS // max(1, numbers_each))
    return (slice(start, start + step) for start in range(0, max(1, events), step))


class Cells(NamedTuple):
    """Counts of two values in a class. A cell may be listed more than once."""

    values: Sequence[Value]
    labels: Sequence[Label]
    firsts: Indices
    seconds: Indices
    """`firsts` and `seconds` give each cell's two values, as indices into `values`."""
    classes: Indices
    """Each cell's class, as an index into `labels`."""
    amounts: Amounts

    @classmethod
    def of_one(cls, names: Sequence[str], event: Sequence[Any], label: Label, amount: int) -> Self:
        """What `Combinations.cells` gives for one event, with less work."""
        values = [(name, value) for name, value in zip(names, event) if value is not None]
        firsts, seconds = _rows_of_one(len(values))
        values += [(name, None) for name, _ in values]
        classes, amounts = np.zeros(len(firsts), np.intp), as_amounts([amount]).repeat(len(firsts))
        return cls(values, [label], firsts, seconds, classes, amounts)

    def select(self, which: Flags | Indices) -> Self:
        columns = self.firsts, self.seconds, self.classes, self.amounts
        return type(self)(self.values, self.labels, *(column[which] for column in columns))

    def times(self, factor: int) -> Self:
        amounts = self.amounts if abs(factor) == 1 else self.amounts.astype(object)
        return self._replace(amounts=amounts * factor)

    def pairs(self) -> tuple[list[Pair], Indices]:
        """The pairs of attributes that have cells, and the index of each cell's pair."""
        names, owners = factorize([name for name, _ in self.values])
        both = owners[self.firsts] * len(names) + owners[self.seconds]
        distinct, indices = factorize_numbers(both, len(names) ** 2)
        places = map(divmod, distinct.tolist(), repeat(len(names)))
        return [Pair(names[first], names[second]) for first, second in places], indices

    def sum_by_pair(self) -> dict[Pair, int]:
        pairs, indices = self.pairs()
        return dict(zip(pairs, np.bincount(indices, self.amounts).astype(int).tolist()))


class Combinations:
    """The distinct pairs of values in some events. A missing value is its attribute's blank."""

    def __init__(self, columns: Mapping[str, Sequence[Any]]) -> None:
        self.values: list[Value] = []
        owners: list[int] = []
        blanks, codes = [], []
        for place, (name, column) in enumerate(columns.items()):
            numbers = {v: n for n, v in enumerate(dict.fromkeys([None, *column]), len(owners))}
            blanks.append(len(owners))
            owners += [place] * len(numbers)
            codes.append(list(map(numbers.__getitem__, column)))
            self.values += zip(repeat(name), numbers)
        self.owners = np.array(owners)
        """The place of each value's attribute."""
        self.blanks = np.array(blanks)[self.owners]
        """The index of the blank of each value's attribute."""
        self.present = self.blanks != np.arange(len(owners))
        self.codes = np.array(codes, np.intp)
        """By attribute and event, the index of the value."""

        (lefts, rights), size = pair_places(len(columns)), len(owners)
        both = self.codes[lefts] * size + self.codes[rights]
        distinct, self.of_events = factorize_numbers(both, size * size)
        """By pair of attributes and event, an index into `firsts` and `seconds`."""
        self.firsts, self.seconds = np.divmod(distinct, size)
        self.complete = self.present[self.firsts] & self.present[self.seconds]

    def with_marginals(self, firsts: Indices, seconds: Indices) -> tuple[Indices, Indices]:
        """List the rows (v, w), then their marginals: all (v, blank), then all (blank, w)."""
        return (
            np.concatenate([firsts, firsts, self.blanks[firsts]]),
            np.concatenate([seconds, self.blanks[seconds], seconds]),
        )

    def cells(self, labels: Sequence[Label], weights: Sequence[int] | None = None) -> Cells:
        """What the events add to the counts, or with `weights` to the weighted counts."""
        names, classes = factorize(labels)
        span = len(self.firsts) * len(names)
        distinct, indices = factorize_numbers(self.of_events * len(names) + classes, span)
        if weights is None:
            amounts = np.bincount(indices.ravel(), minlength=len(distinct))
        else:
            amounts = np.zeros(len(distinct), object)
            np.add.at(amounts, indices, np.broadcast_to(as_amounts(weights), indices.shape))
        rows, classes = np.divmod(distinct, len(names))
        counted = self.complete[rows]
        both = self.with_marginals(self.firsts[rows[counted]], self.seconds[rows[counted]])
        thrice = (np.tile(column[counted], 3) for column in (classes, amounts))
        return Cells(self.values, names, *both, *thrice)
