"""The figures. They share no code with stream-nb's grader, which is a contender's."""

import math
from collections import Counter
from typing import NamedTuple

from sklearn.metrics import average_precision_score

SMALLEST_PROBABILITY = 1e-15  # as in River and `evaluate`, so that a surprise costs a finite loss
BINS = 10


class Run(NamedTuple):
    """What a contender returns for a stream."""

    answers: list[dict[str, float]]
    """For each row, the probabilities that were given before it was learned."""
    choice: str = ""
    seconds_to_choose: float | None = None


class Figures(NamedTuple):
    accuracy: float
    log_loss: float
    calibration_error: float
    average_precision: float
    """For the rarest class."""


def log_loss(answer, label):
    return -math.log(max(answer.get(label, 0.0), SMALLEST_PROBABILITY))


def grade(answers, labels):
    """Over the last three quarters. An empty answer is wrong, with no confidence."""
    graded = list(zip(answers, labels, strict=True))[len(labels) // 4 :]
    right, loss, gaps = 0, 0.0, [0.0] * BINS
    for answer, label in graded:
        prediction = max(sorted(answer), key=answer.get, default=None)
        confidence = answer.get(prediction, 0.0)
        right += prediction == label
        loss += log_loss(answer, label)
        gaps[min(int(confidence * BINS), BINS - 1)] += confidence - (prediction == label)
    rarest = Counter(label for _, label in graded).most_common()[-1][0]
    ranked = [(label == rarest, answer.get(rarest, 0.0)) for answer, label in graded]
    means = (total / len(graded) for total in (right, loss, sum(map(abs, gaps))))
    return Figures(*means, average_precision_score(*zip(*ranked)))
