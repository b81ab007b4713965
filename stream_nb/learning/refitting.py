"""Fitting a calibrated model's weights from its counts and its sample, and knowing when to.

An event's evidence must come from counts that do not include it, or it would seem far better than
it is. Without a half-life, a fold of the sample at a time is taken out of the counts. With one, the
counts are turned back to before the sample, which is then learned again in the order of time.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats
from stream_nb.common.times import seconds_of
from stream_nb.learning.delay import LabelDelay, counts_events
from stream_nb.learning.slices import calibrated_slices
from stream_nb.model.batch import Batch, Label
from stream_nb.model.fitting import MOST_NUMBERS, Graded, fit
from stream_nb.model.model import Model
from stream_nb.model.sample import (
    HASHES,
    MOST_LATEST_EVENTS,
    Coverage,
    Event,
    Sample,
    decode_events,
)
from stream_nb.model.scores import NO_CLASS, places_among
from stream_nb.model.scoring import Scoring
from stream_nb.model.terms import fitted_families, terms_of
from stream_nb.model.weights import Weights

log = logging.getLogger(__name__)

FOLDS = 8
_GROWTH, _RETRACTED = 1 / 4, 1 / 100  # Either share of the fitted events makes a new fit due.
_ENOUGH_EVENTS = 1000  # A sample of so many may replace weights that came from elsewhere.
_YOUNG = 1 / 8  # Evidence from before this share of all events says too little about today's.
_BLUR = 8  # The sample of a fast stream thins out over this many label delays.
_GOLDEN = 0.6180339887498949
_UNFITTED = Weights()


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
    terms, biases = dict[str, float](), dict[Label, float]()
    if len({event[3] for event, _ in chosen}) > 1:
        listed = terms_of(model.features.layout(), fitted_families(model.schema))
        most = max(1, MOST_NUMBERS // (len(listed) * model.counts.vocabulary.most_classes))
        biased = model.of(None).classes  # A class means something else to each tenant.
        grade = _in_order if model.schema.is_timed else _cross_validated
        if parts := [part for part in grade(model, chosen, scoring, most) if len(part.truths)]:
            with np.errstate(over="raise", invalid="raise"):
                terms, biases = fit(Graded.joined(parts), listed, biased)
            biases = {label: bias for label, bias in biases.items() if label in classes}
    if model.schema.is_timed:
        events = min(MOST_LATEST_EVENTS, sum(copies for _, copies in chosen))
    return Weights(f"fitted-{events}", events, terms, biases, coverage=coverage)


def _is_large_enough(model: Model, now: Coverage) -> bool:
    """Whether the sample can stand for a model that learned events before it had a sample."""
    counts, sampled = model.sample.grouped(model.counts.classes), now.classes
    covered = [n for label, n in counts.items() if sampled.get(label, 0) >= min(10, n / 2)]
    events = sum(counts.values())
    enough = sum(max(0, n) for n in sampled.values()) >= min(_ENOUGH_EVENTS, events / 2)
    return enough and len(covered) >= min(2, len(counts)) and sum(covered) >= 0.9 * events


def _cross_validated(
    model: Model, chosen: list[tuple[Event, int]], scoring: Scoring, most: int
) -> Iterator[Graded]:
    importances, offsets = _as_sampled(model, chosen)
    kept = np.unique(np.linspace(0, len(chosen) - 1, min(most, len(chosen))).astype(int))
    batch = decode_events(model.schema, model.attributes, [chosen[row][0] for row in kept])
    step = model.reach(batch, _UNFITTED)
    for fold in range(min(FOLDS, batch.size)):
        rows = np.arange(fold, batch.size, FOLDS)
        change = model.learner.tally(batch.select(rows.tolist()))
        model.counts.merge(change, -1)
        for some in np.split(rows, range(step, len(rows), step)):
            part = batch.select(some.tolist())
            yield _graded(model, part, scoring, importances[kept[some]], offsets)
        model.counts.merge(change)


def _as_sampled(model: Model, chosen: list[tuple[Event, int]]) -> tuple[Floats, Any]:
    """How much each event stands for, and what makes up for how each class was sampled."""
    importances = np.array([copies for _, copies in chosen], float)
    if model.schema.tenant:
        return _importances(importances, model.counts.events), 0.0
    own = model.of(None)
    places = places_among(own.gathers()[0].names, [event[3] for event, _ in chosen])
    offsets = np.full((len(own.classes), 1), -inf)
    for place in np.unique(places).tolist():
        rows, label = places == place, own.classes[place]
        importances[rows] = _importances(importances[rows], model.sample.classes.get(label, 0))
        # Classes are sampled evenly, so an event of a common class stands for many.
        offsets[place] = -np.log(own.class_counts[label] / importances[rows].sum())
    return importances, offsets


def _graded(
    model: Model,
    batch: Batch,
    scoring: Scoring,
    importances: Floats,
    offsets: Any = 0.0,
    learned: Flags | None = None,
) -> Graded:
    """The evidence about the events that are to be tested, and whose class has counts."""
    evidence = model.evidence(batch, scoring.alpha, _UNFITTED, learned)
    seen = np.broadcast_to(evidence.prior.seen[:, 0], (len(evidence.logs), batch.size))
    truths = places_among(evidence.names, batch.labels, seen.T)
    # A table at its limit may lack counts that a fold takes out. That evidence is dropped.
    logs = np.nan_to_num(evidence.logs, copy=False, posinf=0, neginf=0).swapaxes(0, 1)
    is_usable = (truths != NO_CLASS) & np.array(batch.pending or True)
    return Graded(logs, np.where(seen, offsets, -inf), truths, importances)[is_usable.nonzero()[0]]


def _importances(copies: Floats, offered: int) -> Floats:
    """A rare event that was kept stands for others that were not, and a common one for its copies.

    The result is in units of the least that any event stands for.
    """
    if copies.sum() >= offered:
        return copies
    ordered = np.sort(copies)
    above = np.append(ordered[::-1].cumsum()[::-1][1:], 0)
    least = max(1.0, float(((offered - above) / np.arange(1, len(ordered) + 1)).min()))
    return np.maximum(1.0, copies / least)


def _in_order(
    model: Model, chosen: list[tuple[Event, int]], scoring: Scoring, most: int
) -> Iterator[Graded]:
    # Where the sample is whole for most of its events, the thinner part before those is left out.
    whole_from = model.sample.whole_from(chosen)
    if len(whole := [item for item in chosen if item[0][0] >= whole_from]) >= len(chosen) / 2:
        chosen = whole
    batch = decode_events(model.schema, model.attributes, _in_time_order(chosen)[-most:])
    young = int(model.counts.events * _YOUNG)
    model.learner.turn_back(batch)
    steps, _ = LabelDelay(model.schema, scoring).steps(batch, range(batch.size))
    while steps.size and (missing := young - model.counts.events) > 0:
        model.learner.learn(steps[:missing].arrived())
        steps = steps[missing:]
    for _, part in calibrated_slices(model, steps, _UNFITTED):
        learned = ~np.array(part.pending or [False] * part.size)
        yield _graded(model, part, scoring, np.ones(part.size), learned=learned)
        model.learner.learn(part.arrived())


def _in_time_order(chosen: list[tuple[Event, int]]) -> list[Event]:
    """Each copy of the latest events. Copies are spread among the other events of their time."""
    by_time = Counter[float]()
    for event, copies in chosen:
        by_time[event[0]] += copies
    share = min(1.0, MOST_LATEST_EVENTS / max(by_time.values()))
    order: list[tuple[float, float, Event]] = []
    for event, copies in chosen:
        if len(order) >= MOST_LATEST_EVENTS and event[0] < order[-1][0]:
            break
        turns = range(max(1, round(copies * share)))
        order += [(event[0], (event[1] / HASHES + k * _GOLDEN) % 1, event) for k in turns]
    return [event for *_, event in sorted(order, key=lambda entry: entry[:2])]
