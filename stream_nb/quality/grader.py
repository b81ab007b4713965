"""Grading a model on labelled events that it has not learned yet."""

from itertools import repeat

import numpy as np

from stream_nb.model.batch import Batch
from stream_nb.model.model import Model
from stream_nb.model.scoring import Scoring
from stream_nb.quality.drift import DriftWatch
from stream_nb.quality.quality import Quality, log_loss
from stream_nb.quality.trend import Tally


def grade(
    model: Model, batch: Batch, scoring: Scoring, now: int, watch: DriftWatch | None = None
) -> Quality:
    scores = model.score(batch, scoring.alpha)
    classes, rows = scores.classes, np.arange(batch.size)
    places = {label: place for place, label in enumerate(classes)}
    truths = np.fromiter(map(places.get, batch.labels, repeat(-1)), np.intp, batch.size)
    winners = scoring.decide_rows(classes, scores.probabilities)
    quality = Quality.of(
        truths=batch.labels,
        predictions=list(map(classes.__getitem__, winners.tolist())),
        truth_probabilities=np.where(truths < 0, 0.0, scores.probabilities[rows, truths]),
        confidences=scores.probabilities[rows, winners],
        baseline=Tally(
            majority_correct=int((truths == np.argmax(scores.prior)).sum()),
            majority_loss=log_loss(np.where(truths < 0, 0.0, np.exp(scores.prior)[truths])),
            time=now,
        ),
    )
    if watch and (drifts := watch.update(truths != winners, now)):
        quality.drifts, quality.last_drift = len(drifts), drifts[-1]
    return quality
