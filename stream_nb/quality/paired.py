"""Whether two models differ by more than noise, from their grades on the same events."""

from typing import Literal, TypedDict

import numpy as np

from stream_nb.common.arrays import Flags, Floats

FEWEST_EVENTS, _FEWEST_HITS = 100, 10
_BLOCKS, _T_99 = 20, 2.861  # Student's t, two-sided, with 19 degrees of freedom
_ROUNDING = 1e-9

Side = Literal["this", "other"]
Verdict = Literal["this", "other", "mixed", "noise", "too-few"]


class Difference(TypedDict):
    this: float
    other: float
    difference: float
    """The other's figure less this one's."""
    margin: float
    """Half the width of the difference's 99% confidence interval."""
    better: Side | None
    """The model that did better, or None if the difference is within the margin."""


def difference(this: Floats, other: Floats, higher_is_better: bool) -> Difference:
    """Compare two models' figures for each event, given in the order of the stream.

    Neighbours in a stream are often alike, which makes them worth fewer independent events. So the
    error is also estimated from the means of consecutive blocks, and the larger estimate counts.
    """
    gaps = other - this
    blocks = np.array([block.mean() for block in np.array_split(gaps, _BLOCKS)])
    margin = _T_99 * max(float(v.std(ddof=1) / np.sqrt(len(v))) for v in (gaps, blocks))
    return _judged(float(this.mean()), float(other.mean()), margin, higher_is_better)


def precision_difference(this: Floats, other: Floats, hits: Flags) -> Difference | None:
    """Compare the average precision of two models' probabilities of the class that `hits` marks.

    It is no mean over events, so its error comes from the jackknife: each block is left out in
    turn. That takes events of the class in several blocks, and without them this gives None.
    """
    blocks = np.arange(len(hits)) * _BLOCKS // len(hits)
    if hits.sum() < _FEWEST_HITS or len(set(blocks[hits])) < 2:
        return None
    gaps = [
        _average_precision(other[kept], hits[kept]) - _average_precision(this[kept], hits[kept])
        for kept in (blocks != block for block in range(_BLOCKS))
    ]
    margin = _T_99 * float(np.sqrt((_BLOCKS - 1) * np.var(gaps)))
    ours, theirs = _average_precision(this, hits), _average_precision(other, hits)
    return _judged(ours, theirs, margin, higher_is_better=True)


def _average_precision(probabilities: Floats, hits: Flags) -> float:
    """The precision among the events that are at least as likely as a hit, averaged over hits."""
    of_hits = np.sort(probabilities[hits])
    flagged = len(probabilities) - np.sort(probabilities).searchsorted(of_hits)
    found = len(of_hits) - of_hits.searchsorted(of_hits)
    return float((found / flagged).mean())


def _judged(this: float, other: float, margin: float, higher_is_better: bool) -> Difference:
    gap = other - this
    ahead: Side = "other" if (gap > 0) == higher_is_better else "this"
    return {
        "this": this,
        "other": other,
        "difference": gap,
        "margin": margin,
        "better": ahead if abs(gap) > margin + _ROUNDING else None,
    }


def verdict(*differences: Difference | None) -> Verdict:
    sides = {side for found in differences if found and (side := found["better"])}
    return "mixed" if len(sides) > 1 else sides.pop() if sides else "noise"
