"""Scoring each event of a batch as if those before it had been learned. `past.py` says why."""

from math import inf
from typing import Any

import numpy as np

from stream_nb.model.batch import Batch
from stream_nb.model.forgetting.counts import FadingCounts
from stream_nb.model.model import Model
from stream_nb.model.past import Past, RunningEvidence
from stream_nb.model.scoring import Scores, Scoring, normalize_rows
from stream_nb.model.tables import as_matrix

_LEAST_SHARE = 1e-30  # as in the counts, a class that has faded away is not ruled out


def reach_in_turn(model: Model, scoring: Scoring, batch: Batch, start: int) -> int:
    """How many events from `start` on `score_in_turn` can take. It stops at any other change."""
    known = model.counts.classes
    if not (
        isinstance(model.counts, FadingCounts)
        and scoring.alpha > 0
        and not (scoring.calibrate or model.learner.paired)
        and all(isinstance(kind, RunningEvidence) for kind in model.attributes.values())
    ):
        return 0
    for row in range(start, batch.size):
        if batch.labels[row] not in known or (batch.retractions and batch.retractions[row]):
            return row - start
    return batch.size - start


def score_in_turn(model: Model, scoring: Scoring, batch: Batch) -> Scores:
    """The classes' `shares` have a row for each event. The model stays as it is."""
    fading = model.counts
    assert isinstance(fading, FadingCounts)
    (counts, unit), classes = fading.current(), model.classes()
    columns = {label: column for column, label in enumerate(classes)}
    truths = np.fromiter(map(columns.__getitem__, batch.labels), np.intp, batch.size)
    ages = (np.array(batch.times) - (fading.now or 0.0)) / fading.half_life
    past = Past(classes, truths, ages, unit)

    events = past.sums(as_matrix([counts.classes], classes), np.ones(batch.size))
    shares = events / events.sum(axis=1, keepdims=True)
    seen = [label in counts.classes for label in classes]
    scores = np.where(seen, np.log(np.maximum(shares, _LEAST_SHARE)), -inf)
    prior = scores[0].tolist()
    for name, column in batch.columns.items():
        kind: Any = model.attributes[name]
        scores += kind.running_evidence(counts.tables[name], column, past, scoring.alpha)
    return Scores(classes, shares, prior, scores, normalize_rows(scores, prior), {}, {})
