"""How the model at the end of a file answers events that it has not learned.

Test-then-train cannot tell, as most of its answers come from a younger model. So a random sample of
the events is kept, and at the end each is scored by the final model with its fold taken out. Where
time matters, that would let an event see its future, so the latest answers are used instead.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random
from sys import getsizeof
from typing import Any, NamedTuple

import numpy as np

from stream_nb.learning.refitting import learn_sample, refit
from stream_nb.model.batch import Batch, Label
from stream_nb.model.model import Model
from stream_nb.model.scores import Scores
from stream_nb.model.scoring import Scoring
from stream_nb.quality.cutoffs import Cutoffs

MOST_EVENTS, _MOST_VALUES = 40_000, 1_000_000
_BYTES_OF_A_VALUE = 64
_LATEST_SHARE = 1 / 4
_FOLDS, _REFITTED_FOLDS = 20, 5
_EVENTS_FOR_A_WEIGHT = 50  # With fewer, weights flatter the events that they were fitted on.
_MANY_COPIES = 20
_SCORED_AT_ONCE = 1000


class Answer(NamedTuple):
    label: Label
    is_right: bool
    sureness: float
    """It is negative if there was no model to answer."""
    probabilities: dict[Label, float]
    """Only of the classes that may be the positive one."""


def answers_in(scores: Scores, labels: Sequence[Label], scoring: Scoring) -> Iterator[Answer]:
    if not scores.known.any():
        return (Answer(label, False, -1.0, {}) for label in labels)

    def candidates(probabilities: dict[Label, float]) -> dict[Label, float]:
        if len(probabilities) <= 2:
            return probabilities
        place = scoring.positive_place(classes := list(probabilities))
        return {} if place is None else {classes[place]: probabilities[classes[place]]}

    right = scoring.decide(scores) == scores.places_of(labels)
    sureness = np.where(scores.has_classes, scores.sureness, -1.0)
    probabilities = map(candidates, scores.by_class(scores.probabilities))
    return map(Answer, labels, right.tolist(), sureness.tolist(), probabilities)


def cutoffs_of(answers: Sequence[Answer], scoring: Scoring, positive: Label | None) -> Cutoffs:
    sureness = np.array([answer.sureness for answer in answers])
    if positive is None:
        right = np.array([answer.is_right for answer in answers], bool)
        return Cutoffs(sureness, right, is_threshold=False)
    probabilities = np.array([answer.probabilities.get(positive, -1.0) for answer in answers])
    probabilities[scoring.abstains(sureness)] = -1.0
    hits = np.array([answer.label == positive for answer in answers], bool)
    return Cutoffs(probabilities, hits, is_threshold=True)


class _Turn(NamedTuple):
    tenant: str | None
    number: int
    """Among its tenant's events."""
    lot: float
    answer: Answer


class Latest:
    """An even sample of the answers to the last quarter of each tenant's events."""

    def __init__(self, scoring: Scoring) -> None:
        self._scoring, self._chance, self._share = scoring, Random(0), 1.0
        self._events, self._turns = Counter[str | None](), list[_Turn]()

    def add(self, scores: Scores, labels: Sequence[Label], tenant: str | None) -> None:
        for answer in answers_in(scores, labels, self._scoring):
            self._events[tenant] += 1
            self._turns.append(_Turn(tenant, self._events[tenant], self._chance.random(), answer))
        if len(self._turns) > 2 * MOST_EVENTS:
            self._prune()

    def answers(self) -> list[Answer]:
        self._prune()
        return [turn.answer for turn in self._turns]

    def _prune(self) -> None:
        self._turns = list(filter(self._is_wanted, self._turns))
        while len(self._turns) > MOST_EVENTS:
            self._share /= 2
            self._turns = list(filter(self._is_wanted, self._turns))

    def _is_wanted(self, turn: _Turn) -> bool:
        is_late = turn.number > (1 - _LATEST_SHARE) * self._events[turn.tenant]
        return is_late and turn.lot < self._share


class HeldOut:
    """An even sample of the events that a model has learned, whatever their order."""

    def __init__(self, model: Model, scoring: Scoring) -> None:
        self._model, self._scoring = model, scoring
        self._chance, self._share = np.random.default_rng(0), 1.0
        self._parts: list[Batch] = []
        self._events = self._values = 0

    def add(self, batch: Batch) -> None:
        """The model must have accepted all of these events and retractions."""
        self._keep(self._thinned(batch.without_retractions(), self._share))
        if retracted := [row for row in range(batch.size) if batch.retracts(row)]:
            self._drop(batch.select(retracted))
        while self._events > MOST_EVENTS or self._values > _MOST_VALUES:
            self._share /= 2
            self._keep(self._thinned(self._take_all(), 1 / 2))

    def answers(self) -> list[Answer]:
        if not self._parts:
            return []
        sample, model, scoring = Batch.joined(self._parts), self._model.copy(), self._scoring
        if scoring.calibrate:
            refit(model, scoring, from_overdue=0)
        # One label barely moves the answer to an event with many copies. Folds would split their
        # tie, and so promise shares that no cutoff gives.
        contents = _contents(sample)
        copies = Counter(contents)
        is_common = np.array([copies[content] >= _MANY_COPIES for content in contents])
        answers = list(self._score(model, sample.select(np.flatnonzero(is_common).tolist())))

        refits = scoring.calibrate and _has_close_fit(model)
        rare = np.random.default_rng(0).permutation(np.flatnonzero(~is_common))
        for rows in np.array_split(rare, _REFITTED_FOLDS if refits else _FOLDS):
            if len(rows):
                answers += self._without(model, sample.select(rows.tolist()), refits)
        return answers

    def _without(self, model: Model, fold: Batch, refits: bool) -> list[Answer]:
        """The answers of a model that lacks this fold. It then gets the fold back."""
        _, refused = model.learner.learn(_retractions_of(fold))
        fold = fold.without(refused)
        if refits:
            learn_sample(model.sample, self._scoring, _retractions_of(fold))
            refit(model, self._scoring, from_overdue=0)
            learn_sample(model.sample, self._scoring, fold)
        answers = list(self._score(model, fold))
        model.learner.learn(fold)
        return answers

    def _score(self, model: Model, events: Batch) -> Iterator[Answer]:
        for part in events.in_parts(_SCORED_AT_ONCE):
            yield from answers_in(model.score(part, self._scoring), part.labels, self._scoring)

    def _thinned(self, batch: Batch, share: float) -> Batch:
        return batch.select(np.flatnonzero(self._chance.random(batch.size) < share).tolist())

    def _keep(self, batch: Batch) -> None:
        if batch.size:
            self._parts.append(replace(batch, times=(), retractions=()))
            self._events += batch.size
            self._values += sum(sum(map(_size, column)) for column in batch.columns.values())

    def _take_all(self) -> Batch:
        sample = Batch.joined(self._parts) if self._parts else Batch(0, {})
        self._parts, self._events, self._values = [], 0, 0
        return sample

    def _drop(self, retracted: Batch) -> None:
        unmatched = Counter(zip(_contents(retracted), retracted.labels))
        sample, dropped = self._take_all(), set[int]()
        for row, event in enumerate(zip(_contents(sample), sample.labels)):
            if unmatched[event]:
                unmatched[event] -= 1
                dropped.add(row)
        self._keep(sample.without(dropped))


def _has_close_fit(model: Model) -> bool:
    """Whether the fit could remember single events, so that each fold needs a fit of its own."""
    weights = model.weights
    return bool(weights.trees) or model.counts.events < _EVENTS_FOR_A_WEIGHT * len(weights.terms)


def _retractions_of(batch: Batch) -> Batch:
    return replace(batch, retractions=[True] * batch.size)


def _contents(batch: Batch) -> list[int]:
    """For each event, a hash of all that the model sees of it."""
    tenants = map(batch.tenant, range(batch.size))
    return [hash(repr(event)) for event in zip(tenants, *batch.columns.values())]


def _size(value: Any) -> int:
    return len(value) if type(value) is list else 1 + getsizeof(value) // _BYTES_OF_A_VALUE
