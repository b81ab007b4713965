"""How far an attribute's recent values are from the learned ones, and whether chance explains it.

Both sides are samples, so each test takes both sizes: a small model proves little.
"""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import NormalDist
from typing import Any, NamedTuple, TypedDict

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.model.gathered import Gathered

_SURPRISE = 18.0  # chance passes a test about once in e ** 18, or 65 million, looks
_OWN_GROUPS = 20  # the most common values; the rest are pooled, or their noise would add up
_TENTHS = np.arange(1, 11) / 10
_DEVIATIONS = (1.5, 2, 3, 5, 10)


class Move(TypedDict):
    """The share of a value or of a group of values. For a `number`, its mean or deviation."""

    value: str
    learned: float
    recent: float
    is_share: bool


class Shift(NamedTuple):
    distance: float = 0.0
    beyond_chance: bool = False
    moves: Sequence[Move] = ()
    """The changes that make up the distance, largest first."""


class Baseline(NamedTuple):
    """What one attribute has learned for one tenant."""

    counts: Gathered
    current: Gathered
    """The counts that are scored with. Forgetting makes them differ from the others."""
    classes: Sequence[Any]
    events: int
    remembered: float
    """The number of events, less what has been forgotten of them."""
    over_limit: int

    @property
    def values_each(self) -> float:
        """How many values or words an event has had, on average."""
        return float(self.current.totals().sum()) / self.remembered + self.over_limit / self.events


def in_order(counts: Gathered) -> tuple[Floats, Floats]:
    """A histogram's cells from the lowest up, and their counts in all classes together."""
    cells, masses = counts.by_value()
    order = cells.astype(float).argsort()
    return cells[order].astype(float), masses[order]


def shift_of_shares(
    names: Sequence[str], learned: Floats, recent: Floats, sizes: tuple[float, float]
) -> Shift:
    """The total variation distance between two rows of shares, with a G-test."""
    pooled = (sizes[0] * learned + sizes[1] * recent) / sum(sizes)
    g = 0.0
    for size, shares in zip(sizes, (learned, recent)):
        seen = (shares > 0) & (pooled > 0)
        g += 2 * size * float(shares[seen] @ np.log(shares[seen] / pooled[seen]))
    freedom = max(1, int(np.count_nonzero(pooled)) - 1)
    limit = freedom + 2 * math.sqrt(freedom * _SURPRISE) + 2 * _SURPRISE  # Laurent and Massart
    gaps = abs(recent - learned)
    moves = [
        Move(value=names[i], learned=float(learned[i]), recent=float(recent[i]), is_share=True)
        for i in np.argsort(-gaps, kind="stable")
        if gaps[i] > 1e-9
    ]
    return Shift(float(gaps.sum() / 2), bool(g > limit), moves)


def shift_of_share(name: str, learned: float, recent: float, sizes: tuple[float, float]) -> Shift:
    """`shift_of_shares` for one group against the rest."""
    rows = np.array([[learned, 1 - learned], [recent, 1 - recent]])
    shift = shift_of_shares([name, ""], rows[0], rows[1], sizes)
    return shift._replace(moves=[move for move in shift.moves if move["value"]])


def shift_of_frequencies(
    baseline: Baseline, recent: Counter[str], sizes: tuple[float, float], rare: int
) -> Shift:
    """Compare the shares of the most common values, the other known ones, and the unseen ones.

    As Good and Turing found, unseen values are to be expected about as often as those that were
    learned once, or up to `rare` times. Fewer are no news: the recent events may be learned by now.
    """
    weights = plain = _by_value(baseline.counts)
    if baseline.current is not baseline.counts:
        weights = dict.fromkeys(plain, 0.0) | _by_value(baseline.current)
    counted, found = sum(plain.values()) + baseline.over_limit, recent.total()
    if not (weight := sum(weights.values())):
        return Shift()
    scale = (1 - baseline.over_limit / counted) / weight

    known = [value for value in recent if value in plain]
    unseen = 1 - sum(map(recent.__getitem__, known)) / found
    seldom = (sum(n for n in plain.values() if n <= rare) + baseline.over_limit) / counted
    expected = min(unseen, seldom)

    def shares(value: str) -> tuple[float, float]:
        kept = 1 - expected / seldom if plain[value] <= rare else 1.0  # the rest stands for unseen
        return weights[value] * scale * kept, recent[value] / found

    candidates = sorted({*known, *heapq.nlargest(_OWN_GROUPS, weights, weights.__getitem__)})
    common = heapq.nlargest(_OWN_GROUPS, candidates, lambda value: sum(shares(value)))
    rows = np.array(list(map(shares, common)))
    rest = np.maximum(0.0, 1 - rows.sum(axis=0))
    new = np.array([min(expected, rest[0]), unseen])
    rows = np.vstack([rows, np.maximum(0.0, rest - new), new])
    example = max((v for v in recent if v not in plain), key=recent.__getitem__, default="")
    names = [*map(_quoted, common), "other values", f"unseen values such as {_quoted(example)}"]
    return shift_of_shares(names, rows[:, 0], rows[:, 1], sizes)


def shift_of_cells(
    baseline: Baseline, values: Sequence[float], sizes: tuple[float, float]
) -> Shift:
    """Compare the shares of a histogram's learned tenths, and of what lies beyond either end."""
    cells, mass = in_order(baseline.current)
    if not len(cells):
        return Shift()
    mass = mass / mass.sum()
    tops = np.unique(cells.take(np.searchsorted(mass.cumsum(), _TENTHS), mode="clip"))

    def grouped(numbers: Floats, shares: Floats) -> Floats:
        groups = np.searchsorted(tops, numbers) + (numbers >= cells[0])
        return np.append(np.bincount(groups, shares, len(tops) + 2), max(0.0, 1 - shares.sum()))

    # A full table does not know where the numbers that it turned away were.
    counted, over_limit = _by_value(baseline.counts), baseline.over_limit
    kept = [value for value in values if value in counted] if over_limit else values
    turned_away = over_limit / (over_limit + sum(counted.values()))
    learned = grouped(cells, mass * (1 - min(turned_away, 1 - len(kept) / len(values))))
    recent = grouped(np.array(kept, float), np.full(len(kept), 1 / len(values)))
    edges = [f"{edge:.15g}" for edge in (cells[0], *tops)]
    inner = [f"{low} to {high}" for low, high in pairwise(edges)]
    names = [f"below {edges[0]}", *inner, f"above {edges[-1]}", "values over the limit"]
    return shift_of_shares(names, learned, recent, sizes)


def shift_of_moments(mean: float, sd: float, recent: Floats, sizes: tuple[float, float]) -> Shift:
    """Compare numbers by mean and variance alone, without trusting them to be Gaussian.

    One outlier on either side changes a variance at will. So the means are compared by the wider
    deviation, and the deviations count only once the means differ. A spread that grows shows as
    more numbers far from the mean than Chebyshev's inequality allows.
    """
    offsets = recent - mean
    gap, recent_sd = float(offsets.mean()), float(offsets.std())
    wider = max(sd, recent_sd, 1e-9 * abs(mean), 1e-100)
    moved = abs(gap) / wider > math.sqrt(2 * _SURPRISE * (1 / sizes[0] + 1 / sizes[1]))
    before, after = (max(s / wider, 1e-6) for s in (sd, recent_sd)) if moved else (1.0, 1.0)
    if math.isclose(before, after, rel_tol=1e-3):  # or `overlap` loses its precision
        before = after
    distance = 1 - NormalDist(0, before).overlap(NormalDist(gap / wider, after))
    for deviations in _DEVIATIONS:
        far = float(np.mean(abs(offsets) > deviations * sd + 1e-9 * abs(mean)))
        if far > (allowed := deviations**-2):
            excess = shift_of_share("far", allowed, far, sizes)
            distance, moved = max(distance, excess.distance), moved or excess.beyond_chance
    moves = [
        Move(value="mean", learned=mean, recent=mean + gap, is_share=False),
        Move(value="standard deviation", learned=sd, recent=recent_sd, is_share=False),
    ]
    return Shift(distance, moved, moves)


def shift_of_vectors(
    mean: Floats, squared_length: float, recent: Floats, sizes: tuple[float, float]
) -> Shift:
    """Compares vectors by how far their mean has moved, in units of their spread around it."""
    centred = recent - (recent_mean := recent.mean(axis=0))
    products = centred @ centred.T / len(recent)
    spreads = max(0.0, squared_length - float(mean @ mean)), float(products.trace())
    wider = max(*spreads, 1e-12 * squared_length, 1e-100)
    gap = float(np.square(recent_mean - mean).sum()) / wider
    # The more the numbers of a vector go together, the farther chance alone can move a mean.
    together = float(np.linalg.norm(products)) / spreads[1] if spreads[1] else 1.0
    chance = 1 / sizes[0] + 1 / sizes[1]
    limit = chance * (1 + 2 * together * (math.sqrt(_SURPRISE) + _SURPRISE))  # Laurent and Massart
    distance = math.erf(math.sqrt(max(0.0, gap - chance) / 8))  # as for two Gaussians so far apart
    before, after = map(math.sqrt, spreads)
    moves = [
        Move(value="the mean's offset", learned=0, recent=math.sqrt(gap * wider), is_share=False),
        Move(value="the spread", learned=before, recent=after, is_share=False),
    ]
    return Shift(distance, bool(gap > limit), moves)


def _by_value(counts: Gathered) -> dict[Any, float]:
    values, totals = counts.by_value()
    return dict(zip(values.tolist(), totals.tolist()))


def _quoted(value: str) -> str:
    return repr(value if len(value) <= 40 else value[:39] + "…")
