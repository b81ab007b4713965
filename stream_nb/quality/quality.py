"""How good the predictions were: their trend, confusion and calibration."""

from collections import Counter
from collections.abc import Sequence
from operator import eq
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from stream_nb.model.attributes.base import Floats
from stream_nb.quality.trend import Tally, Trend

CALIBRATION_BINS = 10
SMALLEST_PROBABILITY = 1e-15  # as in River, so that one surprise costs a finite loss


def log_loss(probabilities: Floats) -> float:
    """Summed over the probabilities that were given to true classes."""
    return float(-np.log(np.maximum(probabilities, SMALLEST_PROBABILITY)).sum())


class Drift(BaseModel):
    """A rise in the share of wrong predictions."""

    time: int
    error_before: float
    error_after: float


class Quality(Trend):
    confusion: dict[str, dict[str, int]] = {}
    """Events by true class, then by predicted class."""
    calibration: dict[int, tuple[int, float, int]] = {}
    """For each tenth of confidence: events, summed confidence, correct events."""
    drifts: int = 0
    last_drift: Drift | None = None

    @classmethod
    def of(
        cls,
        truths: Sequence[Any],
        predictions: Sequence[Any],
        truth_probabilities: Floats,
        confidences: Floats,
        baseline: Tally,
    ) -> "Quality":
        """Grade predictions, given the probability of the true and of the predicted class."""
        quality = cls()
        for (truth, prediction), n in Counter(zip(truths, predictions)).items():
            quality.confusion.setdefault(truth, {})[prediction] = n
        right = np.fromiter(map(eq, truths, predictions), bool, len(truths))
        tenths = np.minimum((confidences * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
        sums = (np.bincount(tenths, weights).tolist() for weights in (None, confidences, right))
        quality.calibration = {
            tenth: (n, confidence, int(correct))
            for tenth, (n, confidence, correct) in enumerate(zip(*sums))
            if n
        }
        quality.total = Tally(
            graded=len(truths),
            correct=int(right.sum()),
            loss=log_loss(truth_probabilities),
        )
        quality.total.add(baseline)
        quality.periods = [quality.total.model_copy()]
        return quality

    def merge(self, later: Self) -> None:
        super().merge(later)
        self.drifts += later.drifts
        drifts = filter(None, (later.last_drift, self.last_drift))
        self.last_drift = max(drifts, key=lambda drift: drift.time, default=None)
        for truth, row in later.confusion.items():
            ours = self.confusion.setdefault(truth, {})
            for prediction, n in row.items():
                ours[prediction] = ours.get(prediction, 0) + n
        for tenth, (n, confidence, correct) in later.calibration.items():
            before = self.calibration.get(tenth, (0, 0.0, 0))
            self.calibration[tenth] = (before[0] + n, before[1] + confidence, before[2] + correct)

    def report(self) -> dict[str, Any]:
        calibration = [
            {"from": tenth / CALIBRATION_BINS, "events": n, "confidence": c / n, "accuracy": k / n}
            for tenth, (n, c, k) in sorted(self.calibration.items())
        ]
        drift = {"alerts": self.drifts, "last": self.last_drift and self.last_drift.model_dump()}
        details = {"confusion": self.confusion, "calibration": calibration, "drift": drift}
        return self.total.figures() | {"recent": self.recent().figures()} | details
