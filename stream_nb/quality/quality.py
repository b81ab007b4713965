"""How good the predictions were: their trend, confusion and calibration."""

import heapq
from typing import Self

from typing_extensions import TypedDict

from stream_nb.quality.trend import Figures, Trend, ratio

CALIBRATION_BINS = 10


class Drift(TypedDict):
    """A rise in the share of wrong predictions."""

    time: int
    error_before: float
    error_after: float


CalibrationBin = TypedDict(
    "CalibrationBin", {"from": float, "events": int, "confidence": float, "accuracy": float}
)


class Confusion(TypedDict):
    label: str
    prediction: str
    events: int


class DriftReport(TypedDict):
    alerts: int
    last: Drift | None


class QualityReport(Figures):
    recent: Figures
    confusion: dict[str, dict[str, int]]
    calibration: list[CalibrationBin]
    drift: DriftReport


class Quality(Trend):
    """The grader's sums. They add across partitions, and are stored beside the counts."""

    confusion: dict[str, dict[str, int]] = {}
    """Events by true class, then by predicted class."""
    calibration: dict[int, tuple[int, float, int]] = {}
    """For each tenth of confidence: events, summed confidence, correct events."""
    drifts: int = 0
    last_drift: Drift | None = None

    def merge(self, later: Self) -> None:
        super().merge(later)
        self.drifts += later.drifts
        drifts = filter(None, (later.last_drift, self.last_drift))
        self.last_drift = max(drifts, key=lambda drift: drift["time"], default=None)
        for truth, row in later.confusion.items():
            ours = self.confusion.setdefault(truth, {})
            for prediction, n in row.items():
                ours[prediction] = ours.get(prediction, 0) + n
        for tenth, (n, confidence, correct) in later.calibration.items():
            before = self.calibration.get(tenth, (0, 0.0, 0))
            self.calibration[tenth] = (before[0] + n, before[1] + confidence, before[2] + correct)

    def calibration_error(self) -> float | None:
        """The gap between confidence and accuracy in each bin, averaged over the events."""
        gaps = sum(
            abs(confidence - correct) for _, confidence, correct in self.calibration.values()
        )
        return ratio(gaps, self.total.graded)

    def most_confused(self, most: int) -> list[Confusion]:
        mistakes = (
            Confusion(label=label, prediction=prediction, events=events)
            for label, row in sorted(self.confusion.items())
            for prediction, events in sorted(row.items())
            if prediction != label
        )
        return heapq.nlargest(most, mistakes, key=lambda mistake: mistake["events"])

    def report(self) -> QualityReport:
        last = self.last_drift
        return {
            **self.total.figures(),
            "recent": self.recent().figures(),
            "confusion": self.confusion,
            "calibration": [
                {"from": at / CALIBRATION_BINS, "events": n, "confidence": c / n, "accuracy": k / n}
                for at, (n, c, k) in sorted(self.calibration.items())
            ],
            "drift": {"alerts": self.drifts, "last": last and last.copy()},
        }
