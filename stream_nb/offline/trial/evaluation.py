"""Test-then-train: each event is graded by the model of the events before it, then learned."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any, TypedDict, cast

import numpy as np

from stream_nb.learning.loop import Prequential, Tested
from stream_nb.model.batch import Batch
from stream_nb.model.learner import Refusals
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scores, Scoring
from stream_nb.offline.trial.trials import changes_rarely
from stream_nb.quality.grader import Answers, AtThreshold, HitRates, Ranking, answers_of, grade
from stream_nb.quality.quality import CalibrationBin, Confusion, Quality
from stream_nb.quality.trend import Means, Tally, ratio

_MOST_CONFUSED = 10


class Baseline(TypedDict):
    accuracy: float | None
    log_loss: float | None


class Baselines(TypedDict):
    majority: Baseline
    last_label: Baseline


class ClassReport(HitRates):
    events: int


class TwoClassReport(TypedDict, total=False):
    positive: str
    roc_auc: float | None
    thresholds: list[AtThreshold]


class Answered(TypedDict):
    share: float | None
    accuracy: float | None


class EvaluationReport(Means, TwoClassReport):
    events: int
    baselines: Baselines
    classes: dict[str, ClassReport]
    confusion: dict[str, dict[str, int]]
    calibration: list[CalibrationBin]
    calibration_error: float | None
    most_confused: list[Confusion]
    answered: Answered | None
    """This needs `abstain_below`. The other figures include answers that were held back."""


class Predicted(TypedDict):
    """A line of `evaluate --predictions`."""

    row: int
    label: str
    prediction: str | None
    probabilities: dict[Any, float]


class Evaluation:
    """Learns batches test-then-train, and gathers the figures that `evaluate` reports."""

    def __init__(
        self,
        schema: Schema,
        scoring: Scoring,
        on_prediction: Callable[[Predicted], object] | None = None,
    ) -> None:
        self.model = Model(schema)
        self._scoring, self._on_prediction = scoring, on_prediction
        self._loop = Prequential(self.model, scoring, self._grade, exact=not scoring.calibrate)
        self._row_numbers: Sequence[int] = ()
        self._quality, self._ranking, self._answered = Quality(), Ranking(), Tally()
        self._labels: Counter[Any] = Counter()
        self._commonest: Any = None
        self._last_label: Any = None
        self._events = self._repeats = 0

    def run(self, batch: Batch, row_numbers: Sequence[int]) -> Refusals:
        """As in a trainer, a retraction leaves the grades as they are."""
        self._row_numbers = row_numbers
        return self._loop.run(batch)

    def report(self) -> EvaluationReport:
        figures, confusion = self._quality.report(), self._quality.confusion
        classes: dict[str, ClassReport] = {}
        for label, events in sorted(self._labels.items()):
            hits = confusion.get(label, {}).get(label, 0)
            classes[label] = {
                "events": events,
                "precision": ratio(hits, sum(row.get(label, 0) for row in confusion.values())),
                "recall": ratio(hits, sum(confusion.get(label, {}).values())),
            }
        answered = Answered(
            share=ratio(self._answered.graded, figures["graded"]),
            accuracy=self._answered.means()["accuracy"],
        )
        two_classes: TwoClassReport = self._two_classes() if len(classes) == 2 else {}
        return {
            "events": self._labels.total(),
            **self._quality.total.means(),
            "baselines": {
                "majority": {
                    "accuracy": figures["majority"],
                    "log_loss": figures["majority_log_loss"],
                },
                "last_label": {
                    "accuracy": ratio(self._repeats, figures["graded"]),
                    "log_loss": None,
                },
            },
            "classes": classes,
            "confusion": confusion,
            "calibration": figures["calibration"],
            "calibration_error": self._quality.calibration_error(),
            "most_confused": self._quality.most_confused(_MOST_CONFUSED),
            "answered": None if self._scoring.abstain_below is None else answered,
            **two_classes,
        }

    def _two_classes(self) -> TwoClassReport:
        rarer_first = sorted(self._labels, key=lambda label: (self._labels[label], label))
        positive = rarer_first[self._scoring.positive_place(rarer_first) or 0]
        return {
            "positive": positive,
            "roc_auc": self._ranking.roc_auc(),
            "thresholds": self._ranking.thresholds(positive),
        }

    def _grade(self, tested: Tested) -> None:
        _, labels, scores = tested
        majority = list(map(self._count_label, labels))
        predictions: list[Any] = [None] * len(labels)
        if scores.classes:
            answers, _ = answers_of(scores, labels, self._scoring)
            self._quality.merge(grade(answers, Answers.of(majority)))
            if len(self._labels) <= 2:
                self._ranking.update(labels, scores.classes, scores.probabilities)
            answered = ~self._scoring.abstains(scores.probabilities.max(axis=1))
            self._answered.graded += int(answered.sum())
            self._answered.correct += int(answers.right[answered].sum())
            predictions = [p if sure else None for p, sure in zip(answers.predictions, answered)]
        if self._on_prediction:
            for row, label, prediction, shares in zip(
                *tested[:2], predictions, self._listed(scores)
            ):
                found = {"label": label, "prediction": prediction, "probabilities": shares}
                self._on_prediction(cast(Predicted, {"row": self._row_numbers[row], **found}))

    def _count_label(self, label: Any) -> tuple[Any, Any, float, float]:
        """Counts the next label, and returns how the commonest class so far does on it."""
        seen, commonest, events = self._labels, self._commonest, max(1, self._events)
        answer = label, commonest, seen[label] / events, seen[commonest] / events
        seen[label] += 1
        if commonest is None or (-seen[label], label) < (-seen[commonest], commonest):
            self._commonest = label
        self._repeats += label == self._last_label
        self._last_label, self._events = label, self._events + 1
        return answer

    def _listed(self, scores: Scores) -> Iterator[dict[Any, float]]:
        """Each event's probabilities, of the classes that the model knew at its turn."""
        declared = np.array([label in self.model.declared for label in scores.classes], bool)
        known = np.broadcast_to((scores.shares > 0) | declared, scores.probabilities.shape)
        for row, flags in zip(scores.probabilities.tolist(), known.tolist()):
            yield dict(compress(zip(scores.classes, row), flags))


def looks_sorted(report: EvaluationReport) -> bool:
    changes = report["graded"] * (1 - (report["baselines"]["last_label"]["accuracy"] or 0))
    sizes = [found["events"] for found in report["classes"].values()]
    return changes_rarely(sizes, changes)
