"""Chooses a numeric attribute's bins and digits from a sample of its numbers."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import ROUND_FLOOR, Context
from math import ceil, floor, isqrt, log10

import numpy as np

from stream_nb.model.attributes import Histogram
from stream_nb.model.attributes.histogram import DIGITS
from stream_nb.model.attributes.number import Numeric

BINS = 8
_FEWEST_IN_A_TAIL, _LEAST_TAIL = 20, 1 / 128  # as a count of the numbers, and as their share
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
        present = [cell for cell in cells if cell is not None] or numbers
        edges = _quantile_edges(present, [place / bins for place in range(1, bins)])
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


def bin_edges(numbers: Sequence[float]) -> tuple[float, ...]:
    """Choose even bins, and halve the outer ones again and again, as rare classes lie far out.

    >>> bin_edges(range(400))
    (25.0, 50.0, 100.0, 150.0, 200.0, 250.0, 300.0, 350.0, 375.0)
    """
    shares, tail = [place / BINS for place in range(1, BINS)], 1 / BINS / 2
    while tail * len(numbers) >= _FEWEST_IN_A_TAIL and tail >= _LEAST_TAIL:
        shares += [tail, 1 - tail]
        tail /= 2
    return _quantile_edges(numbers, shares)


def _quantile_edges(numbers: Sequence[float], shares: Sequence[float]) -> tuple[float, ...]:
    """Choose edges with these shares of the numbers below them, rounded as far as keeps that."""
    ordered = np.sort(numbers)
    exact = np.quantile(ordered, shares, method="higher")
    # A value that fills several bins, such as zero, gets an edge above it too.
    values, fills = np.unique(exact, return_counts=True)
    heavy = values[(fills > 1) | (values == ordered[0])]
    above = ordered[np.minimum(np.searchsorted(ordered, heavy, "right"), len(ordered) - 1)]
    edges = [edge for edge in np.union1d(values, above).tolist() if edge > ordered[0]]
    most_moved = len(ordered) * min(0.01, min(shares) / 2)
    for digits in range(3, 17):
        rounded = [_round_down(edge, digits) for edge in edges]
        moved = np.searchsorted(ordered, edges) - np.searchsorted(ordered, rounded)
        if len(set(rounded)) == len(edges) and moved.max(initial=0) <= most_moved:
            return tuple(rounded)
    return tuple(edges)


def _round_down(number: float, digits: int) -> float:
    return float(Context(digits, ROUND_FLOOR).create_decimal(repr(number)))
