"""Test-then-train: each event is graded by the model of the events before it, then learned."""

import math
from collections import Counter
from typing import Any

import numpy as np

from stream_nb.model.batch import Values
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.quality.quality import SMALLEST_PROBABILITY, Quality
from stream_nb.quality.ranking import Ranking, ratio
from stream_nb.quality.trend import Tally


class Evaluation:
    def __init__(self, schema: Schema, scoring: Scoring) -> None:
        self.model = Model(schema)
        self._scoring = scoring
        self._quality, self._ranking = Quality(), Ranking()
        self._ungraded: list[tuple[str, Any, float, float]] = []
        self._labels: Counter[str] = Counter()
        self._last_label: str | None = None
        self._repeats = self._majority_correct = 0
        self._majority_loss = 0.0

    def update(self, values: Values, label: str, time: float = 0.0) -> None:
        probabilities = self.model.probabilities(values, self._scoring.alpha)
        self.model.learn_one(values, label, time)  # it may refuse the event, so grading comes after
        if probabilities:
            classes, shares = list(probabilities), list(probabilities.values())
            winner = self._scoring.decide(classes, shares)
            row = (label, classes[winner], probabilities.get(label, 0.0), shares[winner])
            self._ungraded.append(row)
            self._ranking.update(label, probabilities)
            self._grade_baselines(label)
        self._labels[label] += 1
        self._last_label = label
        if len(self._ungraded) >= 1000:
            self._grade()

    def report(self) -> dict[str, Any]:
        self._grade()
        graded, confusion = self._quality.total.graded, self._quality.confusion
        classes = {}
        for label, events in sorted(self._labels.items()):
            hits = confusion.get(label, {}).get(label, 0)
            classes[label] = {
                "events": events,
                "precision": ratio(hits, sum(row.get(label, 0) for row in confusion.values())),
                "recall": ratio(hits, sum(confusion.get(label, {}).values())),
            }
        figures = self._quality.report()
        return {
            "events": self._labels.total(),
            **{key: figures[key] for key in ("graded", "accuracy", "log_loss")},
            "baselines": {
                "majority": {
                    "accuracy": ratio(self._majority_correct, graded),
                    "log_loss": ratio(self._majority_loss, graded),
                },
                "last_label": {"accuracy": ratio(self._repeats, graded), "log_loss": None},
            },
            "classes": classes,
            **{key: figures[key] for key in ("confusion", "calibration")},
            **(self._two_classes() if len(classes) == 2 else {}),
        }

    def _two_classes(self) -> dict[str, Any]:
        rarer_first = sorted(self._labels, key=lambda label: (self._labels[label], label))
        positive = rarer_first[self._scoring.positive_place(rarer_first) or 0]
        return {
            "positive": positive,
            "roc_auc": self._ranking.roc_auc(),
            "thresholds": self._ranking.thresholds(positive),
        }

    def _grade_baselines(self, label: str) -> None:
        seen = self._labels
        self._repeats += label == self._last_label
        self._majority_correct += label == min(seen, key=lambda name: (-seen[name], name))
        self._majority_loss -= math.log(max(seen[label] / seen.total(), SMALLEST_PROBABILITY))

    def _grade(self) -> None:
        if self._ungraded:
            truths, predictions, of_truth, of_winner = zip(*self._ungraded)
            part = Quality.of(truths, predictions, np.array(of_truth), np.array(of_winner), Tally())
            self._quality.merge(part)
            self._ungraded = []


def looks_sorted(report: dict[str, Any]) -> bool:
    """Whether the label changes far less often than it would in random order."""
    events, sizes = report["events"], [found["events"] for found in report["classes"].values()]
    expected = events - sum(size * size for size in sizes) / events
    changes = report["graded"] * (1 - (report["baselines"]["last_label"]["accuracy"] or 0))
    return bool(expected >= 5 and changes <= expected / 5)
