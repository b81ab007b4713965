"""Whether two models differ by more than noise, from their grades on the same events."""

from typing import Literal, TypedDict

import numpy as np

from stream_nb.common.arrays import Floats

FEWEST_EVENTS = 100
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
    mean = float(gaps.mean())
    ahead: Side = "other" if (mean > 0) == higher_is_better else "this"
    return {
        "this": float(this.mean()),
        "other": float(other.mean()),
        "difference": mean,
        "margin": margin,
        "better": ahead if abs(mean) > margin + _ROUNDING else None,
    }


def verdict(*differences: Difference) -> Verdict:
    sides = {side for found in differences if (side := found["better"])}
    return "mixed" if len(sides) > 1 else sides.pop() if sides else "noise"
