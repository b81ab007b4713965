"""Scoring each event of a batch as if those before it had been learned, from running sums."""

from itertools import takewhile
from math import inf
from typing import Any

import numpy as np

from stream_nb.model.batch import Batch
from stream_nb.model.model import Model
from stream_nb.model.running import Past, RunningEvidence
from stream_nb.model.scoring import Scores, Scoring, normalize_rows
from stream_nb.model.tables import as_matrix

_LEAST_SHARE = 1e-30  # As in the counts, a class that has faded away is not ruled out.
_MOST_NUMBERS = 250_000  # Running sums of this size stay in the processor's cache.


def reach_in_turn(model: Model, scoring: Scoring, batch: Batch) -> int:
    """How many of the batch's first events `score_in_turn` can take, which may be none.

    It stops at a retraction, and before any of the model's limits could be reached.
    """
    kinds, counts = model.attributes, model.counts
    running = {name: kind for name, kind in kinds.items() if isinstance(kind, RunningEvidence)}
    if len(running) < len(kinds) or model.learner.paired or scoring.calibrate or not scoring.alpha:
        return 0
    reach = [*batch.retractions, True].index(True) if batch.retractions else batch.size
    classes = len({*model.classes(), *batch.labels[:reach]})
    if classes > model.schema.limits.classes:
        reach = len(list(takewhile(counts.classes.__contains__, batch.labels[:reach])))
    for name, column in batch.columns.items():
        rows, table = np.cumsum(running[name].rows_needed(column[:reach])), counts.tables[name]
        most = min(table.limit - len(table), _MOST_NUMBERS // classes)
        reach = int(rows.searchsorted(most, "right"))
    return reach


def score_in_turn(model: Model, scoring: Scoring, batch: Batch) -> Scores:
    """The scores' `shares` have a row for each event, with 0 for a class that is yet to come."""
    (counts, unit), classes = model.counts.current(), model.classes(batch.labels)
    columns = {label: column for column, label in enumerate(classes)}
    truths = np.fromiter(map(columns.__getitem__, batch.labels), np.intp, batch.size)
    past = Past(classes, truths, model.counts.ages(batch), unit)
    stored = as_matrix([counts.classes], classes)
    events = past.sums(stored, np.ones(batch.size))
    first_rows = np.full(len(classes), batch.size)
    np.minimum.at(first_rows, truths, np.arange(batch.size))
    seen = (stored > 0) | (np.arange(batch.size)[:, None] > first_rows)
    shares = np.maximum(events / events.sum(axis=1, keepdims=True), _LEAST_SHARE) * seen
    scores = np.log(shares, out=np.full(shares.shape, -inf), where=seen)
    prior = scores[0].tolist()
    for name, column in batch.columns.items():
        kind: Any = model.attributes[name]
        scores += kind.running_evidence(counts.tables[name], column, past, scoring.alpha)
    return Scores(classes, shares, prior, scores, normalize_rows(scores, prior), {}, {})
