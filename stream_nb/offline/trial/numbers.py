"""Chooses a numeric attribute's bins, digits and range from a sample of its numbers."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from math import ceil, floor, isqrt, log10

import numpy as np

from stream_nb.model.attributes import Histogram
from stream_nb.model.attributes.histogram import DIGITS
from stream_nb.model.attributes.number import Numeric

BINS = 8
_RANGE_MARGIN = 10  # times the spread of the middle 98%, on either side
_FEWEST_CELLS = 30  # of a histogram, across the middle 80% of its numbers
_MOST_DIGITS = 15
_EVENTS_IN_A_PAIR, _MOST_PAIR_BINS = 16, 16  # two attributes of b bins make b * b pairs


def histogram_for(kind: Numeric, numbers: Sequence[float], for_pairs: bool) -> Histogram:
    """Make a histogram to replace another kind. It goes by rank, so outliers need no `range`."""
    if isinstance(kind, Histogram):
        histogram = kind
    else:
        histogram = Histogram(digits=_digits(numbers), notes=kind.notes)
    if for_pairs and numbers and not histogram.bins:
        bins = min(_MOST_PAIR_BINS, max(2, isqrt(len(numbers) // _EVENTS_IN_A_PAIR)))
        bins -= bins % 2  # so that the median is an edge
        cells = histogram.read_column(numbers)
        edges = quantile_edges([cell for cell in cells if cell is not None] or numbers, bins)
        return replace(histogram, bins=edges or None)
    return histogram


def _digits(numbers: Sequence[float]) -> int | None:
    """Choose more digits than usual for numbers that are close for their size, or else None.

    >>> _digits([3.5, 80, 1200]), _digits(range(1990, 2030)), _digits([40.7012, 40.7395, 40.7788])
    (None, 4, 5)
    """
    low, high = np.quantile(numbers, [0.1, 0.9]).tolist() if len(numbers) else (0, 0)
    if low == high:
        return None
    largest = max(abs(low), abs(high))
    digits = ceil(log10(largest)) - floor(log10((high - low) / _FEWEST_CELLS))
    usual = Histogram().read_column(numbers)
    loses_much = len(set(usual)) < min(_FEWEST_CELLS, len(set(numbers)))
    return min(digits, _MOST_DIGITS) if digits > DIGITS and loses_much else None


def quantile_edges(numbers: Sequence[float], bins: int = BINS) -> tuple[float, ...]:
    """Choose edges that fill the bins about evenly, rounded as far as keeps the bins even."""
    ordered = np.sort(numbers)
    exact = np.quantile(ordered, np.arange(1, bins) / bins, method="higher")
    # A value that fills several bins, such as zero, gets an edge above it too.
    values, fills = np.unique(exact, return_counts=True)
    heavy = values[(fills > 1) | (values == ordered[0])]
    above = ordered[np.minimum(np.searchsorted(ordered, heavy, "right"), len(ordered) - 1)]
    edges = [edge for edge in np.union1d(values, above).tolist() if edge > ordered[0]]
    for digits in range(3, 17):
        rounded = [_round(edge, digits, ROUND_FLOOR) for edge in edges]
        moved = np.searchsorted(ordered, edges) - np.searchsorted(ordered, rounded)
        if len(set(rounded)) == len(edges) and moved.max(initial=0) <= len(ordered) / 100:
            return tuple(rounded)
    return tuple(edges)


def generous_range(numbers: Sequence[float]) -> tuple[float, float] | None:
    low, high = np.quantile(numbers, [0.01, 0.99], method="nearest").tolist()
    if low == high:
        return None
    margin = _RANGE_MARGIN * (high - low)
    return _round(low - margin, 2, ROUND_FLOOR), _round(high + margin, 2, ROUND_CEILING)


def _round(number: float, digits: int, direction: str) -> float:
    return float(Context(digits, direction).create_decimal(repr(number)))
