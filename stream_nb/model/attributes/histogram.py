"""`histogram`: numbers of any shape, counted on a fixed grid and smoothed by their rank.

The grid is a number of significant digits, so it needs no edges and counts add exactly. To score,
the cells are put into groups of equal mass, and each group borrows counts from its neighbours.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from stream_nb.common.arrays import Flags, Floats, Indices
from stream_nb.model.attributes.base import AsCategory, Learned
from stream_nb.model.attributes.binned import Binned
from stream_nb.model.attributes.frequencies import frequency_table, log_shares
from stream_nb.model.attributes.number import Numeric
from stream_nb.model.attributes.shift import Baseline, Shift, in_order, shift_of_cells
from stream_nb.model.gathered import Gathered
from stream_nb.model.lift import SHRINKAGE, Prior

GROUPS = 64
DIGITS = 3
_WIDTHS = {"wide": 8.0, "medium": 2.5, "narrow": 0.7}  # of the Gaussian kernels, in groups
_DISTANCES = np.subtract.outer(np.arange(GROUPS), np.arange(GROUPS))
_KERNELS = np.array([np.exp(-0.5 * (_DISTANCES / width) ** 2) for width in _WIDTHS.values()])
_JOINED = 4  # Recent counts are few, so they take this many groups as one.
_MEDIUM = 1  # the place of that kernel
_NORMAL_SCORES = np.array([NormalDist().inv_cdf((g + 0.5) / GROUPS) for g in range(GROUPS)])
_LEAST_SPREAD = 0.01  # so that rounding errors are not blown up into a direction
_TINY, _FAR = 1e-4, 2.0  # The least recent variance, and the most deviations that count.
_DESCRIBED_BINS = 8


class Ranks:
    """Each column's cells in `GROUPS` groups of equal mass.

    A cell is never split. It goes where its middle is, so a heap of zeros leaves groups empty.
    """

    def __init__(self, counts: Gathered) -> None:
        columns, numbers, amounts = counts.contents
        self.numbers: Floats = numbers.astype(float)
        # Complex numbers are ordered by their real part first, which is the column here.
        cells = columns + 1j * self.numbers
        order = self.numbers.argsort()
        order = order[columns[order].astype(np.min_scalar_type(counts.size)).argsort(kind="stable")]
        self._cells = cells[order]
        self._firsts = columns[order].searchsorted(np.arange(counts.size))
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        places -= self._firsts[columns]
        masses = np.zeros((counts.size, places.max(initial=0) + 2))
        masses[columns, places + 1] = amounts.sum(axis=0)
        self._below = masses.cumsum(axis=1)
        self._totals = self._below[:, -1]
        doubled = self._below[columns, places] + self._below[columns, places + 1]
        self.by_group = counts.pooled(self.groups(columns, doubled), GROUPS)
        self.smoothed = self.by_group @ _KERNELS[:, None]
        """The counts by kernel, class, column and group."""

    def doubled(self, columns: Indices, numbers: Floats) -> Floats:
        """Twice each number's rank: the mass below it, plus the mass up to it."""
        cells = columns + 1j * np.where(np.isnan(numbers), 0, numbers)
        firsts = self._firsts[columns]
        below = self._below[columns, self._cells.searchsorted(cells, "left") - firsts]
        up_to = self._below[columns, self._cells.searchsorted(cells, "right") - firsts]
        return np.asarray(below + up_to)

    def groups(self, columns: Indices, doubled: Floats) -> Indices:
        scales = GROUPS / (2 * np.maximum(1, self._totals[columns]))
        return np.asarray(np.minimum((doubled * scales).astype(np.intp), GROUPS - 1))

    def log_odds(self, columns: Indices, doubled: Floats) -> Floats:
        """Those of the share of the counted numbers that is below each. It is never 0 or 1."""
        shares = (doubled + 1) / (2 * self._totals[columns] + 2)
        return np.asarray(np.log(shares / (1 - shares)))

    def of_events(self, counts: Gathered) -> tuple[Floats, Flags]:
        """The `doubled` rank of each event's number, and whether it is evidence."""
        numbers = np.array(counts.values, float)
        used = ~np.isnan(numbers) & (self._totals[counts.columns] > 0)
        return self.doubled(counts.columns, numbers), used


@dataclass(frozen=True)
class Histogram(Numeric):
    kind: Literal["histogram"] = "histogram"
    digits: Annotated[int, Field(ge=1, le=15)] | None = None
    """How many significant digits tell numbers apart, if not three."""
    bins: tuple[float, ...] | None = None
    """Edges through which it takes part in pairs."""

    depends_on_ranks = True
    breadth = 4 * GROUPS
    terms = {**dict.fromkeys(_WIDTHS, 1 / len(_WIDTHS)), "cell": 0.0, "trend": 0.0, "fall": 0.0}
    recent_terms = {"group": 0.5, "curve": 0.5, "trend": 0.0, "fall": 0.0}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bins is not None:
            Binned(bins=self.bins)  # which checks them

    def read(self, raw: Any) -> float | None:
        number = self.number(raw)
        return None if number is None else float(self._format % number) + 0.0  # no -0.0

    def read_column(self, raws: Sequence[Any]) -> list[Any]:
        distinct, codes = np.unique(self.numbers(raws), return_inverse=True)
        form = self._format
        cells = [float(form % x) + 0.0 if x == x else None for x in distinct.tolist()]
        return list(map(cells.__getitem__, codes.tolist()))

    def likelihoods(self, counts: Gathered, alpha: float) -> tuple[Floats, Flags]:
        """Treats a number's group as a category, whose counts the medium kernel has smoothed."""
        ranks = counts.cached(Ranks)
        doubled, used = ranks.of_events(counts)
        own = ranks.smoothed[_MEDIUM][:, counts.columns, ranks.groups(counts.columns, doubled)]
        totals = counts.totals() * _KERNELS[_MEDIUM, GROUPS // 2].sum()
        return log_shares(own, totals, GROUPS, alpha), used

    def lifts(self, counts: Gathered, prior: Prior) -> tuple[Sequence[Floats], Flags]:
        ranks, columns = counts.cached(Ranks), counts.columns
        doubled, used = ranks.of_events(counts)
        groups = ranks.groups(columns, doubled)
        smoothed = map(prior.log_lift, ranks.smoothed[:, :, columns, groups])
        events = counts.totals() + SHRINKAGE
        means = (ranks.by_group @ _NORMAL_SCORES)[:, columns] / events
        overall = (means * events).sum(axis=0) / (events * prior.seen).sum(axis=0)
        trends = _trends(_NORMAL_SCORES[groups] - overall, means - overall, prior.seen)
        return [*smoothed, prior.log_lift(counts.own), *trends], used

    def recent_lifts(self, lifetime: Gathered, recent: Gathered, prior: Prior) -> Sequence[Floats]:
        """Ranks are taken among the lifetime counts, so they hold still while events come and go.

        The curve is a Gaussian for each class on the log odds of the rank.
        """
        ranks, (columns, cells, _) = lifetime.cached(Ranks), recent.contents
        of_cells = ranks.doubled(columns, cells.astype(float))
        of_events, used = ranks.of_events(lifetime)
        stored = recent.pooled(ranks.groups(columns, of_cells) // _JOINED, GROUPS // _JOINED)
        groups = ranks.groups(recent.columns, of_events) // _JOINED
        by_group = prior.log_lift(recent.each(stored, used, groups))

        x, stored_x = ranks.log_odds(recent.columns, of_events), ranks.log_odds(columns, of_cells)
        n, sums, squares = (
            recent.each(recent.pooled(0, 1, stored_x**power), x**power * used) for power in range(3)
        )
        events = n.sum(axis=0) + _TINY
        mean = sums.sum(axis=0) / events
        deviation = np.sqrt(np.maximum(squares.sum(axis=0) / events - mean**2, _TINY))
        distances = np.clip((x - mean) / deviation, -_FAR, _FAR)
        means = (sums - n * mean) / (n + 1) / deviation
        within = 1 - (n * means**2).sum(axis=0) / (events + 1)
        curve = prior.bounded(-0.5 * (distances - means) ** 2 / within)
        return [by_group, curve, *_trends(distances, means, prior.seen)]

    @property
    def joins_pairs(self) -> bool:
        return self.bins is not None

    def pair_values(self, values: Sequence[Any]) -> Sequence[Any]:
        edges, names = self._binned.bins, self._binned.names
        return [None if value is None else names[bisect_right(edges, value)] for value in values]

    def as_category(self, counts: Gathered, kinds: Sequence[Any]) -> AsCategory:
        numbers, cells = np.array(counts.values, float), counts.cached(Ranks).numbers
        attributes = counts.attributes_of(counts.contents.columns)
        bins, of_cells = np.empty(numbers.shape, np.intp), np.empty(len(cells), np.intp)
        for place, kind in enumerate(kinds):
            edges, are_its = np.array(kind.bins), attributes == place
            bins[place] = edges.searchsorted(numbers[place], "right")
            of_cells[are_its] = edges.searchsorted(cells[are_its], "right")
        stored = counts.pooled(of_cells, 1 + max(len(kind.bins) for kind in kinds))
        own = counts.each(stored, counts.present, bins) * counts.present
        distinct = stored.any(axis=0).sum(axis=1)[counts.columns]
        symbols = counts.symbols_of(map(Histogram.pair_values, kinds, counts.values))
        return AsCategory(symbols, own, own.sum(axis=0) > 0, counts.totals(), distinct)

    def shift(self, baseline: Baseline, values: Sequence[Any], learned: float) -> Shift:
        return shift_of_cells(baseline, values, (learned, len(values)))

    def describe(self, baseline: Baseline, alpha: float) -> Learned:
        """Describes the histogram as a few bins with about as many events in each."""
        cells, masses = in_order(baseline.counts)
        if not len(cells):
            return {"counts": {}, "probabilities": {}}
        shares = np.arange(1, _DESCRIBED_BINS) / _DESCRIBED_BINS
        # The edge is above the quantile's cell, so a heap of zeros gets a bin of its own.
        quantiles = np.searchsorted(masses.cumsum(), shares * masses.sum())
        binned = Binned(bins=tuple(np.unique(cells.take(quantiles + 1, mode="clip")).tolist()))
        counts, current = (_in_bins(c, binned)[:, 0] for c in (baseline.counts, baseline.current))
        filled = current.sum(axis=0) > 0
        logs = log_shares(current[:, filled], current.sum(axis=1)[:, None], filled.sum(), alpha)
        names = [name for name, is_filled in zip(binned.names, filled) if is_filled]
        return frequency_table(names, counts[:, filled], logs, baseline.classes)

    @cached_property
    def _format(self) -> str:
        return f"%.{self.digits or DIGITS}g"

    @cached_property
    def _binned(self) -> Binned:
        return Binned(bins=self.bins or ())


def _trends(distances: Floats, means: Floats, seen: Flags) -> list[Floats]:
    """Evidence in proportion to a number's distance from the middle, as in logistic regression.

    It finds effects that other attributes hide: a price may say nothing alone, and much beside the
    loan that pays it. `means` has the mean distance of each class.
    """
    spread = np.where(seen, means, -np.inf).max(axis=0) - np.where(seen, means, np.inf).min(axis=0)
    trend = distances * 2 * means / np.maximum(spread, _LEAST_SPREAD)
    # No weight is below zero, so with two classes each direction has a term.
    has_two, rising = seen.sum(axis=0) == 2, distances * (2 * seen.cumsum(axis=0) - 3)
    return [np.where(has_two, rising, trend), np.where(has_two, -rising, 0.0)]


def _in_bins(counts: Gathered, binned: Binned) -> Floats:
    bins = np.searchsorted(binned.bins, counts.contents.values.astype(float), "right")
    return counts.pooled(bins, len(binned.names))
