"""Fitting the weights: the lowest log loss on some evidence, with no weight below zero.

It minimises this convex function by Newton's method, so the result has no trace of any order:

    sum over events of  importance × -log P(label | evidence)  +  ridge / 2 × |w - w_start|²
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices
from stream_nb.model.batch import Label
from stream_nb.model.terms import Term

MOST_NUMBERS = 12_000_000
"""The most evidence that one fit takes, as terms times classes times events."""
_RIDGE = 20.0  # How firmly the weights are held to their start.
_MOST_BIASES = 100  # With more classes than this, none has a bias.
_LOWEST_BIAS = -100.0  # The solver wants a bound for every variable. No bias comes near this one.
_MOST_STEPS = 50
_NUMBERS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Graded:
    """Evidence about some events, from counts that did not include them, with their labels."""

    logs: Floats
    """It is indexed by term, class and event."""
    offsets: Floats
    """What is added to each class's score for each event. It is -inf for an impossible class."""
    truths: Indices
    importances: Floats
    inputs: Floats
    """What trees are given, by input and event. Without trees it has no rows."""

    @classmethod
    def joined(cls, parts: Sequence["Graded"]) -> "Graded":
        """Joins events that have different classes. Each gets impossible ones to fill up."""
        width = max(len(part.offsets) for part in parts)
        gaps = [((0, width - len(part.offsets)), (0, 0)) for part in parts]
        logs = [np.pad(part.logs, ((0, 0), *gap)) for part, gap in zip(parts, gaps)]
        offsets = [np.pad(p.offsets, gap, constant_values=-np.inf) for p, gap in zip(parts, gaps)]
        return cls(
            np.concatenate(logs, axis=2),
            np.concatenate(offsets, axis=1),
            np.concatenate([part.truths for part in parts]),
            np.concatenate([part.importances for part in parts]),
            np.concatenate([part.inputs for part in parts], axis=1),
        )

    def __getitem__(self, rows: slice | Indices) -> "Graded":
        picked = self.logs[:, :, rows], self.offsets[:, rows]
        return Graded(*picked, self.truths[rows], self.importances[rows], self.inputs[:, rows])


def fit(
    graded: Graded, terms: Sequence[Term], classes: Sequence[Label]
) -> tuple[dict[str, float], dict[Label, float]]:
    """The weight of each term, and the bias of each of these classes."""
    from scipy.linalg import cholesky, solve_triangular  # SciPy is slow to import.
    from scipy.optimize import nnls

    biased = list(classes) if len(classes) <= _MOST_BIASES else []
    # A term that never says anything keeps its starting weight.
    active = np.array([logs.any() for logs in graded.logs])
    weights = np.array([term.start for term in terms])
    start = np.concatenate([weights[active], np.zeros(len(biased))])
    if not len(start):  # SciPy's solver aborts the whole process on an empty problem.
        return {}, {}
    lowest = np.where(np.arange(len(start)) < active.sum(), 0.0, _LOWEST_BIAS)
    loss = _Loss(graded, active, start)
    w = np.zeros(len(start))  # Evidence that is far too sure would be a poor place to begin.
    value = loss.value(w)
    for _ in range(_MOST_STEPS):
        gradient, hessian = loss.derivatives(w)
        # The Newton step within the bounds is a non-negative least-squares problem.
        root = cholesky(hessian)
        target = root @ (w - lowest) - solve_triangular(root, gradient, trans="T")
        step = nnls(root, target, maxiter=30 * len(w))[0] + lowest - w
        while (after := loss.value(w + step)) > value and -gradient @ step > 1e-9:
            step /= 2
        w, value, gain = w + step, after, value - after
        if gain < 1e-3:
            break
    weights[active] = np.maximum(0.0, w[: active.sum()])
    named = dict(zip((term.name for term in terms), weights.tolist()))
    return named, dict(zip(biased, w[active.sum() :].tolist()))


class _Loss:
    """The function to minimise. Its variables are the active terms' weights, then the biases."""

    def __init__(self, graded: Graded, active: Flags, start: Floats) -> None:
        self._terms, self._start, self._parts = int(active.sum()), start, []
        size = max(100, _NUMBERS_AT_ONCE // (len(active) * len(graded.offsets)))
        for first in range(0, len(graded.truths), size):
            part = graded[first : first + size]
            self._parts.append(replace(part, logs=part.logs[active]))

    def value(self, w: Floats) -> float:
        total = _RIDGE / 2 * (w - self._start) @ (w - self._start)
        for part, logs in self._log_probabilities(w):
            total -= logs[part.truths, np.arange(len(part.truths))] @ part.importances
        return float(total)

    def derivatives(self, w: Floats) -> tuple[Floats, Floats]:
        """The gradient and the Hessian."""
        gradient, hessian, terms = _RIDGE * (w - self._start), _RIDGE * np.eye(len(w)), self._terms
        for part, logs in self._log_probabilities(w):
            p, events = np.exp(logs), np.arange(len(part.truths))
            mass = p * part.importances
            centred = part.logs - np.einsum("tce,ce->te", part.logs, p)[:, None]
            gradient[:terms] -= centred[:, part.truths, events] @ part.importances
            scaled = (centred * np.sqrt(mass)).reshape(terms, p.size)
            hessian[:terms, :terms] += scaled @ scaled.T
            if len(w) > terms:
                expected, mixed = mass.sum(axis=1), np.einsum("tce,ce->tc", centred, mass)
                gradient[terms:] += expected - np.bincount(part.truths, part.importances, len(p))
                hessian[:terms, terms:] += mixed
                hessian[terms:, :terms] += mixed.T
                hessian[terms:, terms:] += np.diag(expected) - mass @ p.T
        return gradient, hessian

    def _log_probabilities(self, w: Floats) -> Iterator[tuple[Graded, Floats]]:
        biases = w[self._terms :, None] if len(w) > self._terms else 0.0
        for part in self._parts:
            scores = np.tensordot(w[: self._terms], part.logs, 1) + part.offsets + biases
            scores -= scores.max(axis=0)
            yield part, scores - np.log(np.exp(scores).sum(axis=0))
