"""Test-then-train: each event is graded by the model of the events before it, then learned."""

from collections import Counter
from typing import TypedDict

from stream_nb.model.batch import Values
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.quality.grader import Answer, Answers, grade
from stream_nb.quality.quality import CalibrationBin, Quality
from stream_nb.quality.ranking import AtThreshold, HitRates, Ranking
from stream_nb.quality.trend import Means, ratio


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


class EvaluationReport(Means, TwoClassReport):
    events: int
    baselines: Baselines
    classes: dict[str, ClassReport]
    confusion: dict[str, dict[str, int]]
    calibration: list[CalibrationBin]


class Evaluation:
    def __init__(self, schema: Schema, scoring: Scoring) -> None:
        self.model = Model(schema)
        self._scoring = scoring
        self._quality, self._ranking = Quality(), Ranking()
        self._ungraded: list[tuple[Answer, Answer]] = []
        self._labels: Counter[str] = Counter()
        self._last_label: str | None = None
        self._repeats = 0

    def update(self, values: Values, label: str, time: float = 0.0) -> None:
        probabilities = self.model.probabilities(values, self._scoring.alpha)
        self.model.learner.learn_one(values, label, time)  # first, as it may refuse the event
        if probabilities:
            classes = list(probabilities)
            winner = classes[self._scoring.decide(classes, list(probabilities.values()))]
            self._ungraded.append((Answer.of(label, winner, probabilities), self._majority(label)))
            self._ranking.update(label, probabilities)
            self._repeats += label == self._last_label
        self._labels[label] += 1
        self._last_label = label
        if len(self._ungraded) >= 1000:
            self._grade()

    def report(self) -> EvaluationReport:
        self._grade()
        figures, confusion = self._quality.report(), self._quality.confusion
        classes: dict[str, ClassReport] = {}
        for label, events in sorted(self._labels.items()):
            hits = confusion.get(label, {}).get(label, 0)
            classes[label] = {
                "events": events,
                "precision": ratio(hits, sum(row.get(label, 0) for row in confusion.values())),
                "recall": ratio(hits, sum(confusion.get(label, {}).values())),
            }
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

    def _majority(self, label: str) -> Answer:
        seen, total = self._labels, self._labels.total()
        commonest = min(seen, key=lambda name: (-seen[name], name))
        return Answer(label, commonest, seen[label] / total, seen[commonest] / total)

    def _grade(self) -> None:
        if self._ungraded:
            ours, baseline = map(Answers.of, zip(*self._ungraded))
            self._quality.merge(grade(ours, baseline))
            self._ungraded = []


def looks_sorted(report: EvaluationReport) -> bool:
    """Whether the label changes far less often than it would in random order."""
    events, sizes = report["events"], [found["events"] for found in report["classes"].values()]
    expected = events - sum(size * size for size in sizes) / events
    changes = report["graded"] * (1 - (report["baselines"]["last_label"]["accuracy"] or 0))
    return bool(expected >= 5 and changes <= expected / 5)
