"""The grader: compares predictions with labels, for the trainer, `evaluate` and the joiner."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import eq
from typing import Any, Self

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices, factorize
from stream_nb.model.batch import Label
from stream_nb.model.scores import NO_CLASS, Scores
from stream_nb.model.scoring import Scoring
from stream_nb.quality.quality import CALIBRATION_BINS, Quality
from stream_nb.quality.trend import Sums, Tally, ratio

SMALLEST_PROBABILITY = 1e-15  # as in River, so that one surprise costs a finite loss


@dataclass(frozen=True)
class Answers:
    """What was predicted for some events, beside their true labels."""

    labels: Sequence[Any]
    predictions: Sequence[Any]
    label_probabilities: Floats
    confidences: Floats
    """The probability of each prediction."""
    right: Flags

    @classmethod
    def of(cls, answers: Sequence[tuple[Any, Any, float, float]]) -> Self:
        """Each answer is the label, the prediction, and the probabilities of those two."""
        labels, predictions, of_labels, confidences = zip(*answers) if answers else [()] * 4
        right = np.fromiter(map(eq, labels, predictions), bool, len(labels))
        return cls(labels, predictions, np.array(of_labels), np.array(confidences), right)

    @property
    def losses(self) -> Floats:
        return -np.log(np.maximum(self.label_probabilities, SMALLEST_PROBABILITY))

    @property
    def loss(self) -> float:
        return float(self.losses.sum())


def answers_of(
    scores: Scores, labels: Sequence[Label], scoring: Scoring
) -> tuple[Answers, Answers]:
    """The answers to a scored batch: the model's, and those of the classes' shares alone.

    A model that may abstain is graded on the answer that it held back.
    """
    shares = np.broadcast_to(scores.shares, scores.probabilities.shape)
    rows, truths = np.arange(len(labels)), scores.places_of(labels)

    def answers(matrix: Floats, winners: Indices) -> Answers:
        of_labels = np.where(truths == NO_CLASS, 0.0, matrix[rows, truths])
        predictions, confidences = scores.labels_at(winners), matrix[rows, winners]
        return Answers(labels, predictions, of_labels, confidences, truths == winners)

    ours = answers(scores.probabilities, scoring.decide(scores))
    return ours, answers(shares, shares.argmax(axis=1))


def tally(answers: Answers, baseline: Answers | None = None, now: int = 0) -> Tally:
    """`baseline` has the majority class's answers to the same events."""
    total = Tally(
        graded=len(answers.labels), correct=int(answers.right.sum()), loss=answers.loss, time=now
    )
    if baseline:
        total.majority_correct, total.majority_loss = int(baseline.right.sum()), baseline.loss
    return total


def sums_by_tenant(answers: Answers, baseline: Answers, tenants: Sequence[str]) -> dict[str, Sums]:
    names, owners = factorize(tenants)

    def sums(figures: Any, kind: type) -> Any:
        return np.bincount(owners, figures).astype(kind).tolist()

    ours = sums(answers.right, int), sums(answers.losses, float)
    theirs = sums(baseline.right, int), sums(baseline.losses, float)
    return dict(zip(names, zip(sums(None, int), *ours, *theirs)))


def grade(
    answers: Answers, baseline: Answers, now: int = 0, tenants: Sequence[str] = ()
) -> Quality:
    """The `tally`, with which classes were confused and how well the confidence was calibrated.

    Tenants' classes make no table together, so a tenant's own sums take the place of that.
    """
    total = tally(answers, baseline, now)
    quality = Quality(total=total, periods=[total.model_copy()])
    if tenants:
        quality.tenants = sums_by_tenant(answers, baseline, tenants)
    else:
        for (label, prediction), n in Counter(zip(answers.labels, answers.predictions)).items():
            quality.confusion.setdefault(label, {})[prediction] = n
    confidences = answers.confidences
    bins = np.minimum((confidences * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    sums = (np.bincount(bins, weights).tolist() for weights in (None, confidences, answers.right))
    quality.calibration = {
        index: (n, confidence, int(correct))
        for index, (n, confidence, correct) in enumerate(zip(*sums))
        if n
    }
    return quality


_STEPS = 100  # per unit of log odds; scores within one step count as tied


class Ranking:
    """Counts events by their odds. It keeps both classes' figures, so either can be positive."""

    def __init__(self) -> None:
        self._reference: str | None = None
        self._by_odds: Counter[tuple[int, bool]] = Counter()

    def update(self, labels: Sequence[Any], classes: Sequence[Any], probabilities: Floats) -> None:
        self._reference = self._reference or labels[0]
        column = np.array([label == self._reference for label in classes])
        reference, others = (probabilities[:, side].sum(axis=1) for side in (column, ~column))
        odds = np.maximum(reference, SMALLEST_PROBABILITY) / np.maximum(
            others, SMALLEST_PROBABILITY
        )
        is_reference = np.array([label == self._reference for label in labels])
        steps = np.rint(np.log(odds) * _STEPS).astype(int)
        self._by_odds.update(zip(steps.tolist(), is_reference.tolist()))

    def roc_auc(self) -> float | None:
        """The chance that an event of one class outranks one of the other; ties count half."""
        below, references, wins = 0, 0, 0.0
        for step in sorted({step for step, _ in self._by_odds}):
            ours, theirs = self._by_odds[step, True], self._by_odds[step, False]
            wins += ours * (below + theirs / 2)
            below, references = below + theirs, references + ours
        return wins / (below * references) if below and references else None

    def average_precision(self, positive: str) -> float | None:
        """The precision among all events down to each positive one, averaged over those."""
        side, flagged, hits, total = positive == self._reference, 0, 0, 0.0
        for step in sorted({step for step, _ in self._by_odds}, reverse=side):
            hits += (found := self._by_odds[step, side])
            flagged += found + self._by_odds[step, not side]
            total += found * hits / flagged
        return ratio(total, hits)
