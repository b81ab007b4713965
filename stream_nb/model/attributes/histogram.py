"""`histogram`: numbers of any shape, counted on a fixed grid and smoothed by their rank.

The grid is a number of significant digits, so it needs no edges and counts add exactly. To score,
the cells are put into groups of equal mass, and each group borrows counts from its neighbours.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from stream_nb.common.arrays import Flags, Floats, Indices
from stream_nb.model.attributes.base import Learned
from stream_nb.model.attributes.binned import Binned
from stream_nb.model.attributes.frequencies import describe_frequencies, log_shares_matrix
from stream_nb.model.attributes.number import Numeric
from stream_nb.model.attributes.shift import Baseline, Shift, shift_of_cells
from stream_nb.model.calibration.lift import SHRINKAGE, Prior
from stream_nb.model.running import Past
from stream_nb.model.tables import HistogramCounts, Label, ValueCounts

GROUPS = 64


class Ranks:
    """The cells in `GROUPS` groups of equal mass, and the group of each of some numbers.

    A cell is never split. It goes where its middle is, so a heap of zeros leaves groups empty.
    """

    def __init__(self, table: HistogramCounts, classes: Sequence[Label], values: Sequence[Any]):
        cells, self._counts = table.in_order(classes)
        below = np.concatenate([[0.0], np.cumsum(self._counts.sum(axis=1))])
        scale = GROUPS / (2 * below[-1]) if below[-1] else 0.0

        def group(twice_the_rank: Floats) -> Indices:
            return np.minimum((twice_the_rank * scale).astype(np.intp), GROUPS - 1)

        firsts = np.searchsorted(group(below[:-1] + below[1:]), np.arange(GROUPS + 1))
        filled = firsts[:-1] < firsts[1:]
        self.by_group = np.zeros((GROUPS, len(classes)))
        self.by_group[filled] = np.add.reduceat(self._counts, firsts[:-1][filled])

        numbers = np.array(values, float)
        self._from, self._to = (
            np.searchsorted(cells, numbers),
            np.searchsorted(cells, numbers, "right"),
        )
        self.groups = group(below[self._from] + below[self._to])
        self.shares: Floats = (below[self._from] + below[self._to] + 1) / (2 * below[-1] + 2)
        """The share of the counted numbers that is below each number. It is never 0 or 1."""
        self.used: Flags = ~np.isnan(numbers) & (scale > 0)

    def own_cells(self) -> Floats:
        """The counts of each number's own cell."""
        counts, seen = np.zeros((len(self._from), self._counts.shape[1])), self._from < self._to
        counts[seen] = self._counts[self._from[seen]]
        return counts


DIGITS = 3
_WIDTHS = {"wide": 8.0, "medium": 2.5, "narrow": 0.7}  # of the Gaussian kernels, in groups
_DISTANCES = np.subtract.outer(np.arange(GROUPS), np.arange(GROUPS))
_KERNELS = np.array([np.exp(-0.5 * (_DISTANCES / width) ** 2) for width in _WIDTHS.values()])
_JOINED = 4  # Recent counts are few, so they take this many groups as one.
_MEDIUM = _KERNELS[1]
_NORMAL_SCORES = np.array([NormalDist().inv_cdf((g + 0.5) / GROUPS) for g in range(GROUPS)])
_LEAST_SPREAD = 0.01  # so that rounding errors are not blown up into a direction
_TINY, _FAR = 1e-4, 2.0  # The least recent variance, and the most deviations that count.
_DESCRIBED_BINS = 8


@dataclass(frozen=True)
class Histogram(Numeric):
    kind: Literal["histogram"] = "histogram"
    digits: Annotated[int, Field(ge=1, le=15)] | None = None
    """How many significant digits tell numbers apart, if not three."""
    bins: tuple[float, ...] | None = None
    """Edges through which it takes part in pairs."""

    table = HistogramCounts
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

    def evidence_column(
        self, table: HistogramCounts, values: Sequence[Any], classes: Sequence[Label], alpha: float
    ) -> tuple[Floats, Flags]:
        """Treats a number's group as a category, whose counts the medium kernel has smoothed."""
        ranks = Ranks(table, classes, values)
        totals = ranks.by_group.sum(axis=0) * _MEDIUM[GROUPS // 2].sum()
        logs = log_shares_matrix(_MEDIUM @ ranks.by_group, totals, GROUPS, alpha)
        return np.where(ranks.used[:, None], logs[ranks.groups], 0.0), ranks.used

    def log_lifts(
        self, table: HistogramCounts, values: Sequence[Any], prior: Prior
    ) -> tuple[Sequence[Floats], Flags]:
        ranks = Ranks(table, prior.classes, values)
        smoothed = prior.log_lift(_KERNELS @ ranks.by_group).take(ranks.groups, axis=1)
        smoothed *= ranks.used[:, None]
        events = ranks.by_group.sum(axis=0) + SHRINKAGE * prior.unit
        means = _NORMAL_SCORES @ ranks.by_group / events
        overall = means @ events / events.sum()
        distances = (_NORMAL_SCORES[ranks.groups] - overall) * ranks.used
        trends = _trends(distances[:, None], means - overall)
        return [*smoothed, prior.log_lift(ranks.own_cells()), *trends], ranks.used

    def recent_lifts(
        self, table: Any, recent: HistogramCounts, values: Sequence[Any], prior: Prior, past: Past
    ) -> Sequence[Floats]:
        """Ranks are taken among the lifetime counts, so they hold still while events come and go.

        The curve is a Gaussian for each class on the log odds of the rank.
        """
        (cells, counts), size = recent.in_order(past.classes), len(values)
        ranks = Ranks(table, past.classes, [*values, *cells.tolist()])
        (groups, of_cells), used = np.split(ranks.groups // _JOINED, [size]), ranks.used[:size]
        stored = np.zeros((GROUPS // _JOINED, len(past.classes)))
        np.add.at(stored, of_cells, counts)
        by_group = prior.log_lift(past.sums(stored[groups], used, groups))

        x, of_cells = np.split(np.log(ranks.shares / (1 - ranks.shares)), [size])
        n, sums, squares = (past.sums(of_cells**k @ counts, x**k * used) for k in range(3))
        events = n.sum(axis=1, keepdims=True) + _TINY
        mean = sums.sum(axis=1, keepdims=True) / events
        variance = np.maximum(squares.sum(axis=1, keepdims=True) / events - mean**2, _TINY)
        distances = np.clip((x[:, None] - mean) / np.sqrt(variance), -_FAR, _FAR)
        means = (sums - n * mean) / (n + 1) / np.sqrt(variance)
        within = 1 - (n * means**2).sum(axis=1, keepdims=True) / (events + 1)
        curve = prior.bounded(-0.5 * (distances - means) ** 2 / within)
        return [logs * used[:, None] for logs in (by_group, curve, *_trends(distances, means))]

    @property
    def joins_pairs(self) -> bool:
        return self.bins is not None

    def pair_values(self, values: Sequence[Any]) -> Sequence[Any]:
        return self._binned.read_column(values)

    def pair_table(self, table: HistogramCounts, classes: Sequence[Label]) -> ValueCounts:
        return _in_bins(table, self._binned, classes)

    def shift(self, baseline: Baseline, values: Sequence[Any], learned: float) -> Shift:
        return shift_of_cells(baseline, values, (learned, len(values)))

    def describe(
        self,
        counts: HistogramCounts,
        table: HistogramCounts,
        classes: Sequence[Label],
        alpha: float,
    ) -> Learned:
        """Describes the histogram as a few bins with about as many events in each."""
        cells, matrix = counts.in_order(classes)
        mass = matrix.sum(axis=1)
        if not mass.any():
            return {"counts": {}, "probabilities": {}}
        shares = np.arange(1, _DESCRIBED_BINS) / _DESCRIBED_BINS
        # The edge is above the quantile's cell, so a heap of zeros gets a bin of its own.
        quantiles = np.searchsorted(np.cumsum(mass[mass > 0]), shares * mass.sum())
        edges = np.unique(cells[mass > 0].take(quantiles + 1, mode="clip"))
        binned = Binned(bins=tuple(edges.tolist()))
        counted, scored = (_in_bins(either, binned, classes) for either in (counts, table))
        return describe_frequencies(counted, scored, binned.names, classes, alpha)

    @cached_property
    def _format(self) -> str:
        return f"%.{self.digits or DIGITS}g"

    @cached_property
    def _binned(self) -> Binned:
        return Binned(bins=self.bins or ())


def _trends(distances: Floats, means: Floats) -> list[Floats]:
    """Evidence in proportion to a number's distance from the middle, as in logistic regression.

    It finds effects that other attributes hide: a price may say nothing alone, and much beside the
    loan that pays it. `means` has the mean distance of each class.
    """
    if means.shape[-1] == 2:  # No weight is below zero, so each direction has a term.
        return [distances * [-1.0, 1.0], distances * [1.0, -1.0]]
    trend = distances * 2 * means / np.maximum(np.ptp(means, axis=-1, keepdims=True), _LEAST_SPREAD)
    return [trend, np.zeros_like(trend)]


def _in_bins(table: HistogramCounts, binned: Binned, classes: Sequence[Label]) -> ValueCounts:
    cells, counts = table.in_order(classes)
    edges = [0, *np.searchsorted(cells, binned.bins).tolist(), len(cells)]
    in_bins = ValueCounts()
    for name, start, stop in zip(binned.names, edges, edges[1:]):
        for label, amount in zip(classes, counts[start:stop].sum(axis=0).tolist()):
            in_bins.increase(name, label, int(amount))
    return in_bins
