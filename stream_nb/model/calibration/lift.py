"""Lift: how much likelier a class is given some evidence, P(c | evidence) / P(c).

A calibrated model weighs the logarithms of lifts. A lift of 1, whose logarithm is 0, says nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.model.scoring import normalize_rows
from stream_nb.model.tables import Label

SHRINKAGE = 4.0
"""A value's classes are estimated as if it had this many more events, spread like the prior."""
_CURVE_EVENTS = 200


@dataclass(frozen=True, slots=True)
class Prior:
    """The classes' shares, which evidence is measured against, and the scale of the counts."""

    classes: Sequence[Label]
    """The classes that have events."""
    shares: Floats
    """P(c). For recent evidence it has a row for each event."""
    unit: float
    """What one event adds to the counts."""
    alpha: float
    """The smoothing, on the scale of the counts."""

    def log_lift(self, counts: Floats) -> Floats:
        """The log lifts of rows of counts n(v,c), with P(c | v) = (n(v,c) + m P(c)) / (n(v) + m).

        >>> prior = Prior("ab", np.array([0.75, 0.25]), unit=1, alpha=1)
        >>> np.exp(prior.log_lift(np.array([[0, 4], [0, 0]])))
        array([[0.5, 2.5],
               [1. , 1. ]])
        """
        return log_ratio(counts, self.shares, SHRINKAGE * self.unit)

    def log_lift_of_presence(self, present: Floats, events: Floats) -> Floats:
        """The evidence in that an attribute has a value, less the evidence in that it has none.

        A missing value thus needs no evidence of its own, and is skipped as in a plain model.
        """
        return self.log_lift(present) - self.log_lift(np.maximum(0, events - present))

    def bounded(self, log_likelihoods: Floats) -> Floats:
        """The log lift of rows of log P(value | c), as if only a few events stood behind each.

        A fitted curve is far too sure in its tails, where one outlier would outweigh all else.
        """
        scores = log_likelihoods + np.log(self.shares)
        posterior = normalize_rows(scores, [0.0] * len(self.classes))
        return log_ratio(_CURVE_EVENTS * posterior, self.shares, SHRINKAGE)

    def centred(self, log_likelihoods: Floats) -> Floats:
        """Shifts each row to a mean of 0 under the prior, which changes no probability."""
        centred: Floats = log_likelihoods - (log_likelihoods * self.shares).sum(axis=1)[:, None]
        return centred


def log_ratio(counts: Floats, expected: Floats, shrinkage: float) -> Floats:
    """log (share / expected share) for rows of counts, with the shares shrunk to the expected."""
    totals = counts.sum(axis=-1, keepdims=True)
    logs: Floats = np.log((counts / expected + shrinkage) / (totals + shrinkage))
    return logs
