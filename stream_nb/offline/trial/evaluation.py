"""Test-then-train: each event is graded by the model of the events before it, then learned."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypedDict

from stream_nb.model.batch import Batch, Values
from stream_nb.model.calibration.calibration import slice_size
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.trial.examples import changes_rarely
from stream_nb.quality.grader import Answer, Answers, grade
from stream_nb.quality.quality import CalibrationBin, Confusion, Quality
from stream_nb.quality.ranking import AtThreshold, HitRates, Ranking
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
    """With `abstain_below`. The other figures include the answers that were held back."""


class Predicted(TypedDict):
    """A line of `evaluate --predictions`."""

    row: int
    label: str
    prediction: str | None
    probabilities: dict[Any, float]


class Example(NamedTuple):
    row: int
    values: Values
    label: str
    time: float = 0.0


class Evaluation:
    """A plain model takes one event at a time. A calibrated one takes slices, as a trainer does."""

    def __init__(
        self,
        schema: Schema,
        scoring: Scoring,
        on_prediction: Callable[[Predicted], object] | None = None,
    ) -> None:
        self.model = Model(schema)
        self._scoring, self._on_prediction = scoring, on_prediction
        self._slice: list[Example] = []
        self._slice_size = 1
        self._quality, self._ranking, self._answered = Quality(), Ranking(), Tally()
        self._ungraded: list[tuple[Answer, Answer]] = []
        self._labels: Counter[str] = Counter()
        self._last_label: str | None = None
        self._repeats = 0

    def update(self, example: Example) -> None:
        """Raises `BadEvent` if the model has no room for the example's class."""
        model, learner = self.model, self.model.learner
        if example.label not in model.counts.classes:
            self._test_and_learn_slice()
            learner.admit_class(example.label)
        if not self._scoring.calibrate:
            self._note(example, model.probabilities(example.values, self._scoring))
            learner.learn_one(example.values, example.label, example.time)
            return
        self._slice.append(example)
        if len(self._slice) >= self._slice_size:
            self._test_and_learn_slice()

    def retract(self, example: Example) -> None:
        """As in a trainer, the grades stay. Raises `BadEvent` if it was not learned."""
        self._test_and_learn_slice()
        self.model.learner.unlearn_one(example.values, example.label, example.time)

    def report(self) -> EvaluationReport:
        self._test_and_learn_slice()
        self.model.calibration.flush()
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

    def _test_and_learn_slice(self) -> None:
        if not self._slice:
            return
        model, examples, self._slice = self.model, self._slice, []
        _, values, labels, times = zip(*examples)
        batch = replace(Batch.of(values, model.attributes), labels=labels, times=times)
        scores = model.test(batch, self._scoring)
        for example, row in zip(examples, scores.probabilities.tolist()):
            self._note(example, dict(zip(scores.classes, row)))
        model.learner.learn(batch)
        self._slice_size = slice_size(model.remembered_events())

    def _note(self, example: Example, probabilities: dict[Any, float]) -> None:
        label, prediction = example.label, None
        if probabilities:
            classes, shares = list(probabilities), list(probabilities.values())
            winner = classes[self._scoring.decide(classes, shares)]
            self._ungraded.append((Answer.of(label, winner, probabilities), self._majority(label)))
            if len(self._labels) <= 2:
                self._ranking.update(label, probabilities)
            self._repeats += label == self._last_label
            if not self._scoring.abstains(max(shares)):
                prediction = winner
                self._answered.graded += 1
                self._answered.correct += winner == label
        if self._on_prediction:
            self._on_prediction(
                Predicted(
                    row=example.row, label=label, prediction=prediction, probabilities=probabilities
                )
            )
        self._labels[label] += 1
        self._last_label = label
        if len(self._ungraded) >= 1000:
            self._grade()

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
    changes = report["graded"] * (1 - (report["baselines"]["last_label"]["accuracy"] or 0))
    sizes = [found["events"] for found in report["classes"].values()]
    return changes_rarely(sizes, changes)
