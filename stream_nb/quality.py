"""How good the predictions were. Like counts, the totals add across partitions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from operator import eq
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from stream_nb.attributes.base import Floats

CALIBRATION_BINS = 10
SMALLEST_PROBABILITY = 1e-15  # as in River, so that one surprise costs a finite loss
RECENT_EVENTS = 1000
_PERIOD_EVENTS = 50
_PERIODS_KEPT = 100


class Tally(BaseModel):
    graded: int = 0
    correct: int = 0
    loss: float = 0.0
    majority_correct: int = 0
    time: int = 0
    """Of the latest grading, in epoch milliseconds."""

    def add(self, other: "Tally") -> None:
        self.graded += other.graded
        self.correct += other.correct
        self.loss += other.loss
        self.majority_correct += other.majority_correct
        self.time = max(self.time, other.time)

    def figures(self) -> dict[str, Any]:
        sums = {"accuracy": self.correct, "log_loss": self.loss, "majority": self.majority_correct}
        means = {name: total / self.graded if self.graded else None for name, total in sums.items()}
        return {"graded": self.graded, **means}


class Quality(BaseModel):
    total: Tally = Field(default_factory=Tally)
    periods: list[Tally] = []
    """The latest stretches of grading, oldest first."""
    confusion: dict[str, dict[str, int]] = {}
    """Events by true class, then by predicted class."""
    calibration: dict[int, tuple[int, float, int]] = {}
    """For each tenth of confidence: events, summed confidence, correct events."""

    @classmethod
    def of(
        cls,
        truths: Sequence[Any],
        predictions: Sequence[Any],
        truth_probabilities: Floats,
        confidences: Floats,
        majority_correct: int,
        time: int,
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
            loss=float(-np.log(np.maximum(truth_probabilities, SMALLEST_PROBABILITY)).sum()),
            majority_correct=majority_correct,
            time=time,
        )
        quality.periods = [quality.total.model_copy()]
        return quality

    @classmethod
    def combine(cls, parts: Iterable["Quality"]) -> "Quality":
        """The whole of several partitions, with their periods in order of time."""
        whole, periods = cls(), []
        for part in parts:
            whole.merge(part)
            periods += part.periods
        whole.periods = sorted(periods, key=lambda period: period.time)
        return whole

    def merge(self, later: "Quality") -> None:
        self.total.add(later.total)
        for period in later.periods:
            if not self.periods or self.periods[-1].graded >= _PERIOD_EVENTS:
                self.periods.append(Tally())
            self.periods[-1].add(period)
        del self.periods[:-_PERIODS_KEPT]
        for truth, row in later.confusion.items():
            ours = self.confusion.setdefault(truth, {})
            for prediction, n in row.items():
                ours[prediction] = ours.get(prediction, 0) + n
        for tenth, (n, confidence, correct) in later.calibration.items():
            before = self.calibration.get(tenth, (0, 0.0, 0))
            self.calibration[tenth] = (before[0] + n, before[1] + confidence, before[2] + correct)

    def recent(self) -> Tally:
        """The latest whole periods that hold `RECENT_EVENTS` between them."""
        recent = Tally()
        for period in reversed(self.periods):
            if recent.graded < RECENT_EVENTS:
                recent.add(period)
        return recent

    def report(self) -> dict[str, Any]:
        calibration = [
            {"from": tenth / CALIBRATION_BINS, "events": n, "confidence": c / n, "accuracy": k / n}
            for tenth, (n, c, k) in sorted(self.calibration.items())
        ]
        details = {"confusion": self.confusion, "calibration": calibration}
        return self.total.figures() | {"recent": self.recent().figures()} | details
