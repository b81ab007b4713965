"""Learning the weights from events that were scored before they were counted."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat

import numpy as np

from stream_nb.common.arrays import Floats, Indices
from stream_nb.model.calibration.fitting import Fit, combine, fit_slice
from stream_nb.model.calibration.terms import Evidence, Term
from stream_nb.model.calibration.weights import Weights
from stream_nb.model.tables import Label

_SLICE_SHARE, _LONGEST_SLICE = 1 / 16, 256


def slice_size(events: float) -> int:
    """How many events may be scored at once before a model of `events` has to learn them."""
    return max(1, min(_LONGEST_SLICE, int(events * _SLICE_SHARE)))


class Calibration:
    """A model's weights, and the fit that they come from."""

    def __init__(self, weights: Weights | None = None, fit: Fit | None = None) -> None:
        self.weights, self.fit = weights or Weights(), fit or Fit()
        self.others: Sequence[Fit] = ()
        """What was fitted on other events of the same model, which counts toward the weights."""
        self._latest: Evidence | None = None
        self._waiting: list[tuple[Floats, Indices]] = []
        self._waiting_events = 0

    def observe(self, evidence: Evidence, labels: Sequence[Label]) -> None:
        """Gather events until there is a slice of them to fit. `evidence` is of the first ones."""
        indices = {label: index for index, label in enumerate(evidence.classes)}
        truths = np.fromiter(map(indices.get, labels, repeat(-1)), np.intp, evidence.logs.shape[2])
        known = truths >= 0  # nothing can have predicted a class's first event
        if len(indices) < 2 or not known.any():
            return
        latest = self._latest
        if latest and (latest.terms, latest.classes) != (evidence.terms, evidence.classes):
            self.flush()
        self._latest = evidence
        self._waiting.append((evidence.logs.compress(known, axis=2), truths[known]))
        self._waiting_events += int(known.sum())
        if self._waiting_events >= slice_size(self.weights.events):
            self.flush()

    def flush(self) -> None:
        """Fit the events that wait."""
        if latest := self._latest:
            logs, truths = (np.concatenate(part, axis=-1) for part in zip(*self._waiting))
            evidence = Evidence(latest.terms, latest.classes, logs)
            self.fit, self.weights = fit_slice(
                self.fit, self.others, evidence, truths, self.weights
            )
            self._latest, self._waiting, self._waiting_events = None, [], 0

    def merge(self, other: "Calibration", terms: Sequence[Term]) -> None:
        """Pool the fit of a model that learned other events. Neither of the two fades."""
        clock = self.fit.events + other.fit.events
        if clock:
            self.fit = combine(replace(fit, clock=clock) for fit in (self.fit, other.fit))
            self.weights = self.fit.weights(terms)
