"""Scoring each event of a batch as if those before it had been learned, from running sums."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat, takewhile
from math import inf
from typing import Any

import numpy as np

from stream_nb.model.batch import Batch
from stream_nb.model.calibration.weights import MOST_NUMBERS, score_calibrated
from stream_nb.model.model import Model
from stream_nb.model.running import Past, RunningEvidence
from stream_nb.model.scoring import Scores, Scoring, normalize_rows
from stream_nb.model.tables import Label, WordCounts, as_matrix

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
    if model.schema.tenant:  # The chance of an unmet class has no running sum.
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
    (counts, _), classes = model.counts.current(), model.classes(batch.labels)
    past = past_of(model, batch, classes)
    stored = as_matrix([counts.classes], classes)
    events = past.sums(stored, np.ones(batch.size))
    first_rows = np.full(len(classes), batch.size)
    np.minimum.at(first_rows, past.truths[past.truths >= 0], np.flatnonzero(past.truths >= 0))
    seen = (stored > 0) | (np.arange(batch.size)[:, None] > first_rows)
    shares = np.maximum(events / events.sum(axis=1, keepdims=True), _LEAST_SHARE) * seen
    scores = np.log(shares, out=np.full(shares.shape, -inf), where=seen)
    prior = scores[0].tolist()
    for name, column in batch.columns.items():
        kind: Any = model.attributes[name]
        scores += kind.running_evidence(counts.tables[name], column, past, scoring.alpha)
    return Scores(classes, shares, prior, scores, normalize_rows(scores, prior), {}, {})


def calibrated_slice(model: Model) -> int:
    """How many events a calibrated model can be tested on before it has to learn them.

    Their lifetime evidence all comes from the same counts, so they must be few beside those.
    """
    if not model.counts.classes:
        return 1
    numbers = (10 * len(model.attributes) + 2 * len(model.learner.pairs) + 2) * len(
        model.counts.classes
    )
    events = model.counts.remembered_events() if model.weights.legacy else model.counts.events
    words = sum(map(_words_each, repeat(model), model.attributes)) * len(model.counts.classes)
    return max(1, int(min(events / 16, MOST_NUMBERS / (numbers + 4 * words))))


def score_calibrated_in_turn(model: Model, scoring: Scoring, batch: Batch) -> Scores:
    """Scores a `calibrated_slice`. Each event's recent evidence includes the events before it."""
    reader = model.term_reader(scoring.alpha)
    past = past_of(model, batch, reader.prior.classes) if reader.has_recent else None
    return replace(score_calibrated(reader, model.weights, batch, False, past), unmet=model.unmet)


def past_of(model: Model, batch: Batch, classes: Sequence[Label]) -> Past:
    columns = {label: column for column, label in enumerate(classes)}
    truths = np.fromiter(map(columns.get, batch.labels, repeat(-1)), np.intp, batch.size)
    truths[[*np.flatnonzero(batch.pending), *np.flatnonzero(batch.retractions)]] = -1
    return Past(classes, truths, model.counts.ages(batch), model.counts.current()[1])


def _words_each(model: Model, name: str) -> float:
    table = model.counts.tables[name]
    return sum(table.totals.values()) / model.counts.events if isinstance(table, WordCounts) else 0
