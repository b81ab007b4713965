"""How good the predictions were: their trend, confusion and calibration."""

import heapq
from collections.abc import Callable, Sequence
from typing import Any, Self

from typing_extensions import TypedDict

from stream_nb.common.arrays import add_to
from stream_nb.model.batch import Batch
from stream_nb.quality.trend import Figures, Sums, Trend, add_sums, ratio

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
    ungraded: int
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
    ungraded: int = 0
    """How many events a trainer learned without grading them, because it was behind."""
    drifts: int = 0
    last_drift: Drift | None = None
    tenants: dict[str, Sums] = {}
    """Each tenant's share of the total."""
    shut_out: int = 0
    """How many events were skipped, because an erasure covers them."""
    missing: dict[str, int] = {}
    """For each attribute that is new in this model: the events without it, less those with it."""

    def count_missing(self, batch: Batch, names: Sequence[str]) -> None:
        for name in names:
            for row, value in enumerate(batch.columns[name]):
                sign = -1 if batch.retracts(row) else 1
                add_to(self.missing, name, sign if value is None else -sign)

    def merge(self, later: Self) -> None:
        super().merge(later)
        self.drifts += later.drifts
        self.ungraded += later.ungraded
        self.shut_out += later.shut_out
        for name, events in later.missing.items():
            add_to(self.missing, name, events)
        for tenant, sums in later.tenants.items():
            self.tenants[tenant] = add_sums(self.tenants.get(tenant), sums)
        drifts = filter(None, (later.last_drift, self.last_drift))
        self.last_drift = max(drifts, key=lambda drift: drift["time"], default=None)
        for truth, row in later.confusion.items():
            ours = self.confusion.setdefault(truth, {})
            for prediction, n in row.items():
                ours[prediction] = ours.get(prediction, 0) + n
        for tenth, (n, confidence, correct) in later.calibration.items():
            before = self.calibration.get(tenth, (0, 0.0, 0))
            self.calibration[tenth] = (before[0] + n, before[1] + confidence, before[2] + correct)

    def renamed(self, class_of: Callable[[str], Any]) -> Self:
        """With the confusion under today's names. A retired class keeps its own."""
        confusion: dict[str, dict[str, int]] = {}
        for truth, row in self.confusion.items():
            renamed = confusion.setdefault(class_of(truth) or truth, {})
            for prediction, n in row.items():
                add_to(renamed, class_of(prediction) or prediction, n)
        return self.model_copy(update={"confusion": confusion})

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
            "ungraded": self.ungraded,
            "recent": self.recent().figures(),
            "confusion": self.confusion,
            "calibration": [
                {"from": at / CALIBRATION_BINS, "events": n, "confidence": c / n, "accuracy": k / n}
                for at, (n, c, k) in sorted(self.calibration.items())
            ],
            "drift": {"alerts": self.drifts, "last": last and last.copy()},
        }


_FIRST_LOOK = 200  # events; River's detectors take a second to import, so a small model waits
_MOST_OF_A_BATCH = 1000  # an even sample serves as well, and keeps a backlog quick


class DriftWatch:
    """Watches one partition's errors, in order. It starts afresh with its process."""

    def __init__(self) -> None:
        self._unread: list[bool] = []
        self._adwin: Any = None
        self._seen = self._wrong = 0

    def update(self, errors: Sequence[bool], now: int) -> list[Drift]:
        """The rises in the error that these events reveal. A fall is only the model learning."""
        self._unread += errors[:: 1 + len(errors) // _MOST_OF_A_BATCH]
        if self._adwin is None:
            if len(self._unread) < _FIRST_LOOK:
                return []
            from river.drift import ADWIN

            self._adwin = ADWIN()
        drifts = []
        for error in self._unread:
            self._adwin.update(error)
            self._seen, self._wrong = self._seen + 1, self._wrong + error
            if self._adwin.drift_detected:
                drifts += self._rise(now)
        self._unread = []
        return drifts

    def _rise(self, now: int) -> list[Drift]:
        """The detector has just dropped its older events. They are what the rest is set against."""
        adwin = self._adwin
        before = (self._wrong - adwin.total) / (self._seen - adwin.width)
        self._adwin, self._seen, self._wrong = type(adwin)(), 0, 0
        drift = Drift(time=now, error_before=before, error_after=adwin.estimation)
        return [drift] if adwin.estimation > before else []
