"""Fitting a calibrated model's weights from its counts and its sample, and knowing when to.

An event's evidence must come from counts that do not include it, or it would seem far better than
it is. Without a half-life, a fold of the sample at a time is taken out of the counts. With one, the
counts are turned back to before the sample, which is then learned again in the order of time.
"""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import inf

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.common.times import seconds_of
from stream_nb.learning.delay import LabelDelay, counts_events
from stream_nb.model.batch import Batch
from stream_nb.model.calibration.fitting import MOST_NUMBERS, Graded, fit
from stream_nb.model.calibration.sample import (
    HASHES,
    MOST_LATEST_EVENTS,
    Coverage,
    Event,
    Sample,
    decode_events,
)
from stream_nb.model.calibration.terms import TermReader
from stream_nb.model.calibration.weights import Weights
from stream_nb.model.in_turn import calibrated_slice, past_of
from stream_nb.model.model import Model
from stream_nb.model.scoring import Scoring
from stream_nb.model.tables import Label

log = logging.getLogger(__name__)

FOLDS = 8
_GROWTH, _RETRACTED = 1 / 4, 1 / 100  # Either share of the fitted events makes a new fit due.
_ENOUGH_EVENTS = 1000  # A sample of so many may replace weights that came from elsewhere.
_YOUNG = 1 / 8  # Evidence from before this share of all events says too little about today's.
_BLUR = 8  # The sample of a fast stream thins out over this many label delays.
# Each tenant's evidence is read apart, a fold or a slice at a time. These bound the readings.
_MOST_TENANT_FOLDS, _MOST_TENANT_SLICES, _SLICES_OF_A_TENANT = 800, 1500, 60
_GOLDEN = 0.6180339887498949

Read = tuple[Sequence[int], TermReader, Floats]
"""Some rows of the sample, the reader of their evidence, and that evidence."""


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
    classes, coverage = sorted(model.counts.classes, key=str), model.sample.coverage
    chosen = [item for item in model.sample.chosen() if item[0][3] in model.counts.classes]
    events = sum(max(0, n) for n in coverage.classes.values())
    terms, biases = dict[str, float](), dict[Label, float]()
    if len({event[3] for event, _ in chosen}) > 1:
        one = model.of(decode_events(model.schema, (), [chosen[0][0]]).tenant(0))
        listed = (
            TermReader(one.learner, one.classes(), scoring.alpha).terms
            if one.counts.classes
            else []
        )
        grade = _in_order if model.schema.is_timed else _cross_validated
        if model.schema.tenant:  # A class means something else to each tenant, so none has a bias.
            grade, classes = _by_tenant, []
        # A table at its limit may lack counts that a fold takes out. That evidence is dropped.
        with np.errstate(invalid="ignore", divide="ignore"):
            graded = grade(model, chosen, scoring, len(listed))
        if listed and len(graded.truths):
            with np.errstate(over="raise", invalid="raise"):
                terms, biases = fit(graded, listed, classes)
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
    model: Model, chosen: list[tuple[Event, int]], scoring: Scoring, terms: int
) -> Graded:
    classes = sorted(model.counts.classes, key=str)
    most = max(1, MOST_NUMBERS // (terms * len(classes)))
    labels = np.array(_places([event[3] for event, _ in chosen], classes))
    importances, offsets = np.array([n for _, n in chosen], float), np.full(len(classes), -inf)
    for place in np.unique(labels).tolist():
        rows, label = labels == place, classes[place]
        importances[rows] = _importances(importances[rows], model.sample.classes.get(label, 0))
        # Classes are sampled evenly, so an event of a common class stands for many.
        offsets[place] = -np.log(model.counts.classes[label] / importances[rows].sum())
    kept = np.unique(np.linspace(0, len(chosen) - 1, min(most, len(chosen))).astype(int))
    batch = decode_events(model.schema, model.attributes, [chosen[row][0] for row in kept])
    return _folded(model, batch, scoring, terms, importances[kept], offsets)


def _folded(
    model: Model, batch: Batch, scoring: Scoring, terms: int, importances: Floats, offsets: Floats
) -> Graded:
    classes = sorted(model.counts.classes, key=str)

    def folds() -> Iterator[Read]:
        for fold in range(min(FOLDS, batch.size)):
            part = batch.select(rows := range(fold, batch.size, FOLDS))
            change = model.learner.counted(part)
            model.counts.merge(change, -1)
            if min(model.counts.classes.values(), default=0) > 0:
                reader = TermReader(model.learner, model.classes(), scoring.alpha)
                yield rows, reader, reader.read(part)[0]
            model.counts.merge(change)

    return _gather(terms, folds(), batch, classes, importances, offsets)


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
    model: Model, chosen: list[tuple[Event, int]], scoring: Scoring, terms: int
) -> Graded:
    # Where the sample is whole for most of its events, the thinner part before those is left out.
    whole_from = model.sample.whole_from(chosen)
    if len(whole := [item for item in chosen if item[0][0] >= whole_from]) >= len(chosen) / 2:
        chosen = whole
    most = max(1, MOST_NUMBERS // (terms * len(model.counts.classes)))
    batch = decode_events(model.schema, model.attributes, _in_time_order(chosen)[-most:])
    return _replayed(model, batch, scoring, terms)


def _replayed(model: Model, batch: Batch, scoring: Scoring, terms: int) -> Graded:
    classes = sorted(model.counts.classes, key=str)
    young = int(model.counts.events * _YOUNG)
    model.counts.turn_back(model.learner.counted(batch), batch.times[0])
    steps, tags = LabelDelay(model.schema, scoring).steps(batch, range(batch.size))

    def slices() -> Iterator[Read]:
        done = 0
        while done < steps.size:
            missing = young - model.counts.events
            part = steps[done : done + max(missing, calibrated_slice(model))]
            if model.counts.classes and missing <= 0:
                reader = TermReader(model.learner, model.classes(), scoring.alpha)
                logs, _ = reader.read(part, past_of(model, part, reader.prior.classes))
                tested = np.flatnonzero(part.pending or [True] * part.size).tolist()
                yield [tags[done + row] for row in tested], reader, logs[:, :, tested]
            model.learner.learn(part.arrived())
            done += part.size

    return _gather(terms, slices(), batch, classes, np.ones(batch.size), np.zeros(len(classes)))


def _by_tenant(
    model: Model, chosen: list[tuple[Event, int]], scoring: Scoring, terms: int
) -> Graded:
    """Grades the first events of the sample, each with its own tenant's counts."""
    schema, widest = model.schema, model.counts.most_classes
    if schema.is_timed:
        chosen = [(event, 1) for event in reversed(_in_time_order(chosen))]
    chosen = chosen[: max(1, MOST_NUMBERS // max(1, terms * widest))]
    batch = decode_events(schema, model.attributes, [event for event, _ in chosen])
    if schema.is_timed:
        batch = batch[: _affordable(batch, _MOST_TENANT_SLICES, _SLICES_OF_A_TENANT)][::-1]
    else:
        batch = batch[: _affordable(batch, _MOST_TENANT_FOLDS, FOLDS)]
    copies = np.array([n for _, n in chosen], float)
    importances = _importances(copies, model.counts.events)
    parts = [Graded(np.zeros((terms, 1, 0)), np.zeros((1, 0)), np.zeros(0, int), np.zeros(0))]
    for own, rows, part in model.split(batch):
        classes = own.counts.classes
        if len(classes) > 1 and classes.keys() >= set(part.labels):
            parts.append(
                _replayed(own, part, scoring, terms)
                if schema.is_timed
                else _folded(own, part, scoring, terms, importances[rows], np.zeros(len(classes)))
            )
    return Graded.joined(parts)


def _affordable(batch: Batch, readings: int, most_each: int) -> int:
    """How many events so many readings cover, if a tenant's first ones each take a reading."""
    seen = Counter[str]()
    for row, tenant in enumerate(batch.tenants):
        seen[tenant] += 1
        if (readings := readings - (seen[tenant] <= most_each)) < 0:
            return row
    return batch.size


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


def _gather(
    terms: int,
    parts: Iterator[Read],
    batch: Batch,
    classes: list[Label],
    importances: Floats,
    offsets: Floats,
) -> Graded:
    """Puts the parts' evidence together, without the events whose class had no counts."""
    logs = np.zeros((terms, len(classes), batch.size))
    possible, truths = np.full(logs.shape[1:], -inf), np.array(_places(batch.labels, classes))
    for rows, reader, found in parts:
        places = _places(reader.prior.classes, classes)
        logs[np.ix_(range(terms), places, rows)] = np.nan_to_num(found, posinf=0, neginf=0)
        possible[np.ix_(places, rows)] = offsets[places, None]
    usable = np.flatnonzero(possible[truths, np.arange(batch.size)] > -inf)
    return Graded(logs, possible, truths, importances)[usable]


def _places(labels: Sequence[Label], classes: Sequence[Label]) -> list[int]:
    return list(map({label: place for place, label in enumerate(classes)}.__getitem__, labels))
