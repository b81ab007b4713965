"""Lift: how much likelier a class is given some evidence, P(c | evidence) / P(c).

A calibrated model weighs the logarithms of lifts. A lift of 1, whose logarithm is 0, says nothing.
Arrays are indexed by class, attribute and event.
"""

from dataclasses import dataclass

import numpy as np

from stream_nb.common.arrays import Flags, Floats, all_of, softmax

SHRINKAGE = 4.0
"""A value's classes are estimated as if it had this many more events, spread like the prior."""
_CURVE_EVENTS = 200


@dataclass(frozen=True, slots=True)
class Prior:
    """The classes' shares, which evidence is measured against."""

    shares: Floats
    """P(c). A class without events has next to nothing, so that one can divide by it."""
    seen: Flags
    """Whether each class has events."""
    alpha: float
    """The smoothing."""

    def log_lift(self, counts: Floats) -> Floats:
        """The log lifts of counts n(v,c), with P(c | v) = (n(v,c) + m P(c)) / (n(v) + m).

        >>> prior = Prior(np.array([0.75, 0.25]), np.array([True, True]), alpha=1)
        >>> np.exp(prior.log_lift(np.array([0, 4])))
        array([0.5, 2.5])
        """
        return log_ratio(counts, self.shares, SHRINKAGE)

    def log_lift_of_presence(self, present: Floats, events: Floats) -> Floats:
        """The evidence in that an attribute has a value, less the evidence in that it has none.

        A missing value thus needs no evidence of its own, and is skipped as in a plain model.
        """
        if all_of(present == events):  # Rounding errors must not pass for evidence.
            return np.zeros(present.shape)
        return self.log_lift(present) - self.log_lift(np.maximum(0, events - present))

    def bounded(self, log_likelihoods: Floats) -> Floats:
        """The log lift of log P(value | c), as if only a few events stood behind each value.

        A fitted curve is far too sure in its tails, where one outlier would outweigh all else.
        """
        possible = np.where(self.seen, 0.0, -np.inf)
        posterior = softmax(log_likelihoods + np.log(self.shares) + possible, possible)
        return self.log_lift(_CURVE_EVENTS * posterior)

    def centred(self, log_likelihoods: Floats) -> Floats:
        """Shifts evidence to a mean of 0 under the prior, which changes no probability."""
        centred: Floats = log_likelihoods - (log_likelihoods * self.shares).sum(axis=0)
        return centred


def log_ratio(counts: Floats, expected: Floats, shrinkage: float) -> Floats:
    """log (share / expected share) for counts by class, with the shares shrunk to the expected."""
    logs: Floats = np.log((counts / expected + shrinkage) / (counts.sum(axis=0) + shrinkage))
    return logs
