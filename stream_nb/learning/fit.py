"""One fit of a calibrated model's weights, from its counts and its sample.

An event's evidence must come from counts that do not include it, or it would seem far better than
it is. Without a half-life, a fold of the sample at a time is taken out of the counts. With one, the
counts are turned back to before the sample, which is then learned again in the order of time.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats, factorize
from stream_nb.learning.delay import LabelDelay
from stream_nb.learning.slices import calibrated_slices
from stream_nb.model.batch import Batch
from stream_nb.model.fitting import MOST_NUMBERS, Graded, fit
from stream_nb.model.model import Model
from stream_nb.model.sample import (
    HASHES,
    MOST_LATEST_EVENTS,
    Event,
    decode_events,
)
from stream_nb.model.scores import NO_CLASS, places_among
from stream_nb.model.scoring import Scoring
from stream_nb.model.table import summed
from stream_nb.model.terms import Term, fitted_families, terms_of
from stream_nb.model.trees import FEWEST_EVENTS, MOST_CLASSES, Inputs, Trees
from stream_nb.model.weights import Weights

FOLDS = 8
_YOUNG = 1 / 8  # Evidence from before this share of all events says too little about today's.
_GOLDEN = 0.6180339887498949
_UNFITTED = Weights()
_TREES = Term("trees", None, 0.7)

Chosen = list[tuple[Event, int]]


class Fit:
    """It changes the model's counts, so it must be given a copy."""

    def __init__(self, model: Model, scoring: Scoring) -> None:
        self._model, self._scoring, own = model, scoring, model.of(None)
        self._classes, self._learned = own.classes, own.class_counts
        """A class means something else to each tenant, so with tenants there are none here."""
        terms = terms_of(model.features.layout(), fitted_families(model.schema))
        self._terms = list({term.name: term for term in terms}.values())
        _, self._weight_of_terms = factorize([term.name for term in terms])
        has_trees = scoring.trees and 2 <= len(self._learned) <= MOST_CLASSES
        learned = [label for label in self._classes if label in self._learned]
        self._inputs = Inputs.of(model.attributes if has_trees else {}, own.distinct, learned)

    def weights(self, chosen: Chosen) -> Weights:
        model, terms, trees = self._model, self._terms, None
        most = max(1, MOST_NUMBERS // (len(terms) * model.counts.vocabulary.most_classes))
        grade = self._in_order if model.schema.is_timed else self._cross_validated
        if not (parts := [part for part in grade(chosen, most) if len(part.truths)]):
            return _UNFITTED
        graded = Graded.joined(parts)
        if self._inputs.listed and len(graded.truths) >= FEWEST_EVENTS:
            (trees, graded), terms = self._with_trees(graded), [*terms, _TREES]
        with np.errstate(over="raise", invalid="raise"):
            weights, biases = fit(graded, terms, self._classes)
        biases = {label: bias for label, bias in biases.items() if label in self._learned}
        trees = trees.times(weights[_TREES.name]) if trees and weights[_TREES.name] else None
        return Weights(terms=weights, biases=biases, trees=trees)

    def _with_trees(self, graded: Graded) -> tuple[Trees, Graded]:
        places = np.array(list(map(self._classes.index, self._inputs.classes)))
        truths = places.searchsorted(graded.truths)
        trees, logs = Trees.grown(self._inputs, graded.inputs, truths, graded.importances)
        term = np.zeros((1, *graded.offsets.shape))
        term[0, places] = logs
        return trees, replace(graded, logs=np.concatenate([graded.logs, term]))

    def _cross_validated(self, chosen: Chosen, most: int) -> Iterator[Graded]:
        model = self._model
        importances, offsets = _as_sampled(model, chosen)
        kept = np.unique(np.linspace(0, len(chosen) - 1, min(most, len(chosen))).astype(int))
        batch = decode_events(model.schema, model.attributes, [chosen[row][0] for row in kept])
        step = model.reach(batch, _UNFITTED)
        for fold in range(min(FOLDS, batch.size)):
            rows = np.arange(fold, batch.size, FOLDS)
            change = model.learner.tally(batch.select(rows.tolist()))
            model.counts.merge(change, -1)
            for some in np.split(rows, range(step, len(rows), step)):
                yield self._graded(batch.select(some.tolist()), importances[kept[some]], offsets)
            model.counts.merge(change)

    def _in_order(self, chosen: Chosen, most: int) -> Iterator[Graded]:
        model = self._model
        # Where the sample is whole for most of its events, the thinner part before is left out.
        whole_from = model.sample.whole_from(chosen)
        if len(whole := [item for item in chosen if item[0][0] >= whole_from]) >= len(chosen) / 2:
            chosen = whole
        batch = decode_events(model.schema, model.attributes, _in_time_order(chosen)[-most:])
        young = int(model.counts.events * _YOUNG)
        model.learner.turn_back(batch)
        steps, _ = LabelDelay(model.schema, self._scoring).steps(batch, range(batch.size))
        while steps.size and (missing := young - model.counts.events) > 0:
            model.learner.learn(steps[:missing].arrived())
            steps = steps[missing:]
        for _, part in calibrated_slices(model, steps, _UNFITTED):
            learned = ~np.array(part.pending or [False] * part.size)
            yield self._graded(part, np.ones(part.size), learned=learned)
            model.learner.learn(part.arrived())

    def _graded(
        self, batch: Batch, importances: Floats, offsets: Any = 0.0, learned: Flags | None = None
    ) -> Graded:
        """The evidence about the events that are to be tested, and whose class has counts."""
        evidence = self._model.evidence(batch, self._scoring.alpha, _UNFITTED, learned)
        seen = np.broadcast_to(evidence.prior.seen[:, 0], (len(evidence.logs), batch.size))
        truths = places_among(evidence.names, batch.labels, seen.T)
        # A table at its limit may lack counts that a fold takes out. That evidence is dropped.
        logs = np.nan_to_num(evidence.logs, copy=False, posinf=0, neginf=0).swapaxes(0, 1)
        if len(self._terms) < len(logs):  # Terms that share a weight count as their sum.
            logs = summed(self._weight_of_terms, logs).amounts
        inputs = self._inputs.table(evidence) if self._inputs.listed else np.zeros((0, batch.size))
        graded = Graded(logs, np.where(seen, offsets, -inf), truths, importances, inputs)
        return graded[((truths != NO_CLASS) & np.array(batch.pending or True)).nonzero()[0]]


def _as_sampled(model: Model, chosen: Chosen) -> tuple[Floats, Any]:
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


def _in_time_order(chosen: Chosen) -> list[Event]:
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
