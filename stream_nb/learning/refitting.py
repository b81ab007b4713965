"""Knowing when a calibrated model's weights are due to be fitted again."""

import logging
from dataclasses import replace
from math import inf

from stream_nb.common.times import seconds_of
from stream_nb.learning.delay import counts_events
from stream_nb.learning.fit import Fit
from stream_nb.model.batch import Batch
from stream_nb.model.model import Model
from stream_nb.model.sample import (
    MOST_LATEST_EVENTS,
    Coverage,
    Sample,
)
from stream_nb.model.scoring import Scoring
from stream_nb.model.weights import Weights

log = logging.getLogger(__name__)

_GROWTH, _RETRACTED = 1 / 4, 1 / 100  # Either share of the fitted events makes a new fit due.
_ENOUGH_EVENTS = 1000  # A sample of so many may replace weights that came from elsewhere.
_BLUR = 8  # The sample of a fast stream thins out over this many label delays.


def learn_sample(sample: Sample, scoring: Scoring, batch: Batch) -> Sample:
    """Gives a sample the events that the counts have learned, and returns the change."""
    delay = scoring.label_delay if sample.schema.is_timed else None
    by_time = delay and not counts_events(sample.schema, scoring)
    sample.blur = _BLUR * seconds_of(delay) if delay and by_time else 0.0
    return sample.learn(batch)


def overdue(model: Model, now: Coverage) -> float:
    """How much has changed since the weights were fitted. From 1 on, a new fit is due."""
    weights = model.weights
    if weights.coverage is None:
        return inf if any(now) and (not weights.events or _is_large_enough(model, now)) else 0.0
    then, fitted = weights.coverage.classes, max(1, weights.events)
    changes = {c: abs(now.classes.get(c, 0) - then.get(c, 0)) for c in {*now.classes, *then}}
    shares = [min(1.0, change / max(1, then.get(c, 0))) for c, change in changes.items()]
    growth = max(sum(changes.values()) / fitted, sum(shares) / max(1, len(shares)))
    retracted = (now.retractions - weights.coverage.retractions) / fitted
    return max(growth / _GROWTH, abs(retracted) / _RETRACTED)


def refit(model: Model, scoring: Scoring, from_overdue: float = 1.0) -> None:
    """Gives the model new weights if they are so far `overdue`. With 0, any change is enough."""
    if (found := overdue(model, model.sample.coverage)) and found >= from_overdue:
        try:
            model.weights = fitted_weights(model.copy(), scoring)
        except Exception as error:
            model.weights = kept_after(error, model.weights, model.sample.coverage)


def kept_after(failure: BaseException, weights: Weights, coverage: Coverage) -> Weights:
    """The old weights, marked so that the next fit is due only when the events have changed."""
    log.warning("A fit of the weights failed, so the earlier ones stay (%r).", failure)
    events = min(MOST_LATEST_EVENTS, sum(coverage.classes.values()))
    return replace(weights, events=max(weights.events, events), coverage=coverage)


def fitted_weights(model: Model, scoring: Scoring) -> Weights:
    """This changes the model's counts, so it must be given a copy."""
    classes, coverage = model.counts.classes, model.sample.coverage
    chosen = [item for item in model.sample.chosen() if item[0][3] in classes]
    events = sum(max(0, n) for n in coverage.classes.values())
    fitted = Weights()
    if len({event[3] for event, _ in chosen}) > 1:
        fitted = Fit(model, scoring).weights(chosen)
    if model.schema.is_timed:
        events = min(MOST_LATEST_EVENTS, sum(copies for _, copies in chosen))
    return replace(fitted, id=f"fitted-{events}", events=events, coverage=coverage)


def _is_large_enough(model: Model, now: Coverage) -> bool:
    """Whether the sample can stand for a model that learned events before it had a sample."""
    counts, sampled = model.sample.grouped(model.counts.classes), now.classes
    covered = [n for label, n in counts.items() if sampled.get(label, 0) >= min(10, n / 2)]
    events = sum(counts.values())
    enough = sum(max(0, n) for n in sampled.values()) >= min(_ENOUGH_EVENTS, events / 2)
    return enough and len(covered) >= min(2, len(counts)) and sum(covered) >= 0.9 * events
