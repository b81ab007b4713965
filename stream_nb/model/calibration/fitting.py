"""Fitting the weights: Newton's method on the log loss, one slice of events at a time.

A slice is kept only as a quadratic: the curvature C and the gradient g of its log likelihood at
the weights w that it led to. These add, so that trainers need no coordinator:

    H = sum of C        b = sum of (C w + g)        weights = (H + r I)^-1 (b + r w_start)

Earlier slices fade, because their evidence came from smaller counts than today's.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import exp, log
from typing import Any

import numpy as np

from stream_nb.common.arrays import Floats, Indices
from stream_nb.model.calibration.terms import Evidence, Term
from stream_nb.model.calibration.weights import Weights
from stream_nb.model.tables import Label

MEMORY = 50_000
"""Events. A few hundred weights gain little from more, and could then no longer follow a change."""
_RIDGE = 20.0  # r: how firmly the weights are held to their start
_MOST_BIASES = 100  # with more classes than this, none has a bias
_MOST_STEPS = 8
_NEAR = 1.0  # in squared standard errors


@dataclass(frozen=True, eq=False)
class Fit:
    """H and b. Their rows are for the `terms`, and then for the biases of the `classes`."""

    terms: Sequence[str] = ()
    classes: Sequence[Label] = ()
    curvature: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    target: Floats = field(default_factory=lambda: np.zeros(0))
    events: int = 0
    clock: int = 0
    """How many events all trainers together had fitted when this was last faded."""

    def aligned(self, terms: Sequence[str], classes: Sequence[Label], clock: int) -> "Fit":
        """The same with rows for these terms and classes, and faded up to `clock`."""
        curvature, target = self.curvature, self.target
        if (terms, classes) != (self.terms, self.classes):
            old = {key: row for row, key in enumerate(_rows(self.terms, self.classes))}
            rows = np.array([old.get(key, -1) for key in _rows(terms, classes)], np.intp)
            curvature = np.pad(curvature, (0, 1))[np.ix_(rows, rows)]  # row -1 is zeros
            target = np.pad(target, (0, 1))[rows]
        kept = exp(min(0.0, _log_importance(self.clock) - _log_importance(clock)))
        return Fit(terms, classes, kept * curvature, kept * target, self.events, clock)

    def weights(self, terms: Sequence[Term]) -> Weights:
        fit = self.aligned([term.name for term in terms], self.classes, self.clock)
        solution: Any = np.linalg.solve(*fit._with_ridge(terms))
        return fit._named(solution)

    def __add__(self, other: "Fit") -> "Fit":
        """For two that are aligned."""
        curvature, target = self.curvature + other.curvature, self.target + other.target
        return replace(self, curvature=curvature, target=target, events=self.events + other.events)

    def _with_ridge(self, terms: Sequence[Term]) -> tuple[Floats, Floats]:
        start = np.array([term.start for term in terms] + [0.0] * len(self.classes))
        return self.curvature + _RIDGE * np.eye(len(start)), self.target + _RIDGE * start

    def _named(self, vector: Floats) -> Weights:
        numbers = vector.tolist()
        biases = dict(zip(self.classes, numbers[len(self.terms) :]))
        return Weights(f"fitted-{self.events}", self.events, dict(zip(self.terms, numbers)), biases)


def combine(fits: Iterable[Fit]) -> Fit:
    """The sum of several trainers' fits."""
    fits = list(fits)
    terms = list(dict.fromkeys(term for fit in fits for term in fit.terms))
    classes = list(dict.fromkeys(label for fit in fits for label in fit.classes))
    clock = max((fit.clock for fit in fits), default=0)
    return sum(
        (f.aligned(terms, classes, clock) for f in fits), Fit().aligned(terms, classes, clock)
    )


def fit_slice(
    own: Fit, others: Sequence[Fit], evidence: Evidence, truths: Indices, weights: Weights
) -> tuple[Fit, Weights]:
    """Add a slice to `own`, and find the weights of all fits together, starting from `weights`.

    `truths` has the index of each event's class.
    """
    names = [term.name for term in evidence.terms]
    classes = list(evidence.classes) if len(evidence.classes) <= _MOST_BIASES else []
    clock = own.events + sum(fit.events for fit in others) + len(truths)
    own = own.aligned(names, classes, clock)
    past = sum((fit.aligned(names, classes, clock) for fit in others), own)
    precision, pull = past._with_ridge(evidence.terms)
    likelihood = _Likelihood(evidence.logs, truths)

    def objective(w: Floats) -> float:
        return likelihood.value(w) + float(w @ (pull - 0.5 * precision @ w))

    w = np.concatenate([weights.of_terms(evidence.terms), weights.of_classes(classes)])
    for steps_left in reversed(range(_MOST_STEPS)):
        gradient, curvature = likelihood.derivatives(w)
        slope = gradient + pull - precision @ w
        step = np.linalg.solve(precision + curvature, slope)
        # Over a step that is small beside the slice's own uncertainty, the quadratic holds.
        if step @ curvature @ step < _NEAR or not steps_left:
            break
        before = objective(w)
        while objective(w + step) < before and step @ slope > 1e-6:
            step /= 2  # evidence that is far too sure makes Newton's method overshoot
        w = w + step
    added = Fit(names, classes, curvature, curvature @ w + gradient, len(truths), clock)
    return own + added, replace(past, events=clock)._named(w + step)


class _Likelihood:
    """The log likelihood of a slice's labels, as a function of the weights and biases."""

    def __init__(self, logs: Floats, truths: Indices) -> None:
        self._logs, self._truths = logs, (truths, np.arange(len(truths)))

    def value(self, w: Floats) -> float:
        return float(self._log_probabilities(w)[self._truths].sum())

    def derivatives(self, w: Floats) -> tuple[Floats, Floats]:
        """The gradient and the curvature, which is the Hessian with its sign turned."""
        p = np.exp(self._log_probabilities(w))
        centred = self._logs - (self._logs * p).sum(axis=1, keepdims=True)
        weighted, flat = centred * p, (len(centred), -1)
        gradient = centred[:, *self._truths].sum(axis=1)
        curvature = weighted.reshape(flat) @ centred.reshape(flat).T
        if len(w) == len(centred):
            return gradient, curvature
        expected, mixed = p.sum(axis=1), weighted.sum(axis=2)
        surplus = np.bincount(self._truths[0], minlength=len(p)) - expected
        blocks = [[curvature, mixed], [mixed.T, np.diag(expected) - p @ p.T]]
        return np.concatenate([gradient, surplus]), np.vstack(list(map(np.hstack, blocks)))

    def _log_probabilities(self, w: Floats) -> Floats:
        terms = len(self._logs)
        scores = np.tensordot(w[:terms], self._logs, 1)
        if len(w) > terms:
            scores += w[terms:, None]
        scores -= scores.max(axis=0)
        normalized: Floats = scores - np.log(np.exp(scores).sum(axis=0))
        return normalized


def _rows(terms: Sequence[str], classes: Sequence[Label]) -> list[tuple[bool, Label]]:
    return [*((True, term) for term in terms), *((False, label) for label in classes)]


def _log_importance(clock: int) -> float:
    """The nth event counts in proportion to n. Past `MEMORY`, importance grows exponentially."""
    return log(max(1, min(clock, MEMORY))) + max(0, clock - MEMORY) / MEMORY
