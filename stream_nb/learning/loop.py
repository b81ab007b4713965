"""Test-then-train: each labelled event is scored by the model so far, and then learned.

The trainer, `evaluate`, `init`, `status --against` and `NaiveBayes` all learn through this loop.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from stream_nb.common.errors import BadEvent
from stream_nb.learning.delay import LabelDelay
from stream_nb.learning.refitting import learn_sample, refit
from stream_nb.model.batch import Batch
from stream_nb.model.in_turn import (
    calibrated_slice,
    reach_in_turn,
    score_calibrated_in_turn,
    score_in_turn,
)
from stream_nb.model.learner import Refusals
from stream_nb.model.model import Model
from stream_nb.model.scoring import Scores, Scoring
from stream_nb.model.tables import Label, as_matrix

# The events of a slice are scored with the same counts, so it must be small beside the model.
_SLICE_SHARE = 1 / 8
_SHORT_SLICE = 100  # Below this many events, running sums are quicker than slices.
_STAGE_SHARE, _FIRST_STAGE = 1 / 4, 20
_LONGEST_RUN, _MOST_SCORES = 4000, 500_000

Scorer = Callable[[Model, Scoring, Batch], Scores]


class Tested(NamedTuple):
    """Some events, with the scores that they got before they were learned."""

    tags: Sequence[Any]
    labels: Sequence[Label]
    scores: Scores
    """They have no classes if the model was still empty."""
    arrived: Sequence[int]
    """For each event, how many labels had come, of its tenant or in all, when it was scored."""
    tenant: str | None = None
    """Tenants are tested one at a time, so only each one's own events come in their order."""


@dataclass
class Prequential:
    """The loop for one model. It takes a batch in slices, and tests each before it learns it."""

    model: Model
    scoring: Scoring
    on_tested: Callable[[Tested], object] = lambda _: None
    exact: bool = False
    """Whether a plain model must have learned all earlier labels, even where that is slow."""
    learn: Callable[[Batch, Sequence[Any]], Refusals] | None = None
    """It learns a slice, given with its tags. A caller that sets this also sees to the weights."""
    delay: LabelDelay | None = None
    """Without it, each label is there at once, as it is for a trainer."""
    _arrived: Counter[str | None] = field(default_factory=Counter)

    def run(
        self, batch: Batch, tags: Sequence[Any] = (), most_tested: int | None = None
    ) -> dict[Any, BadEvent]:
        """Learns or retracts every event in order, and returns why any were refused, by their tags.

        `tags` names each event, by default with its row. With `most_tested`, only so many of the
        first rows are tested, which is much quicker.
        """
        tags = tags or range(batch.size)
        batch, tags = self.delay.steps(batch, tags) if self.delay else (batch, tags)
        tested = batch.size if most_tested is None else min(most_tested, batch.size)
        return (self._run_by_tenant if batch.tenants else self._run)(batch, tags, tested)

    def finish(self) -> dict[Any, BadEvent]:
        """Learns the events whose labels had not come when the stream ended."""
        return self._learn(*self.delay.rest()) if self.delay else {}

    def _run_by_tenant(self, batch: Batch, tags: Sequence[Any], tested: int) -> dict[Any, BadEvent]:
        """Tenants share only the weights, which change little within a stage. So in each stage,
        one tenant's events can all go before the next one's."""
        refusals, done = dict[Any, BadEvent](), 0
        while done < tested:
            if self.scoring.calibrate and not self.learn:
                refit(self.model, self.scoring)
            size = max(_FIRST_STAGE, int(_STAGE_SHARE * self.model.counts.events))
            stage = batch[done : min(tested, done + size)]
            for _, rows, part in stage.split(stage.tenants):
                refusals |= self._run(part, [tags[done + row] for row in rows], part.size)
            done += stage.size
        return refusals | self._learn(batch[done:], tags[done:])

    def _run(self, batch: Batch, tags: Sequence[Any], tested: int) -> dict[Any, BadEvent]:
        refusals, done = dict[Any, BadEvent](), 0
        while done < batch.size:
            if self.exact and not batch.tenants and (taken := self._one_by_one(batch, tags, done)):
                done += taken
                continue
            stop = done + self._test(batch, tags, done, tested) if done < tested else batch.size
            stop = batch.size if stop >= tested else stop
            refusals |= self._learn(batch[done:stop], tags[done:stop])
            done = stop
        return refusals

    def _test(self, batch: Batch, tags: Sequence[Any], start: int, stop: int) -> int:
        """Tests the next slice, and returns its size."""
        model, scoring = self.model.of(batch.tenant(start)), self.scoring
        score: Scorer = _score
        if scoring.calibrate:
            if not (self.learn or batch.tenants):
                refit(model, scoring)
            size, score = calibrated_slice(model), score_calibrated_in_turn
        else:
            size = 1 if self.exact else int(_SLICE_SHARE * model.counts.remembered_events())
            size = max(1, min(size, _MOST_SCORES // (len(model.counts.classes) + 1)))
            if model.counts.events and size < min(_SHORT_SLICE, stop - start):
                reach = reach_in_turn(
                    model, scoring, batch[start : min(stop, start + _LONGEST_RUN)]
                )
                size, score = (reach, score_in_turn) if reach > size else (size, score)
        part = batch[start : min(stop, start + size)]
        self._report(
            part,
            tags[start : start + size],
            (score if model.counts.events else _score)(model, scoring, part),
        )
        return part.size

    def _one_by_one(self, batch: Batch, tags: Sequence[Any], start: int) -> int:
        """Without running sums, this is the quickest exact way. It returns how many it took."""
        model, found, rest = self.model, list[list[float]](), batch[start : start + _SHORT_SLICE]
        if not model.counts.events or reach_in_turn(model, self.scoring, rest[:2]) > 1:
            return 0
        classes = model.classes()
        shares = as_matrix([model.counts.classes], classes)[0] / model.counts.events
        for row, label in enumerate(rest.labels):
            if label not in model.counts.classes or rest.retracts(row):
                break
            values = rest.values(row)
            found.append(list(model.probabilities(values, self.scoring).values()))
            if not (rest.pending and rest.pending[row]):
                model.learner.learn_one(values, label, rest.time(row))
        if found:
            scores = Scores(classes, shares, [], np.array(found), np.array(found), {}, {})
            self._report(part := rest[: len(found)], tags[start : start + len(found)], scores)
            self._arrived[None] += part.size - sum(part.pending)
        return len(found)

    def _report(self, part: Batch, tags: Sequence[Any], scores: Scores) -> None:
        """Passes on the scores of the rows that are to be tested."""
        learned = np.ones(part.size, bool)
        learned[[*np.flatnonzero(part.pending), *np.flatnonzero(part.retractions)]] = False
        if not self.learn:  # A caller that learns for itself has limits of its own.
            learned[list(self.model.learner.excess_classes(part))] = False
        rows = np.flatnonzero(part.pending or learned).tolist()
        arrived = (self._arrived[part.tenant(0)] + learned.cumsum() - learned)[rows].tolist()
        if rows:
            labels, tags = ([column[row] for row in rows] for column in (part.labels, tags))
            self.on_tested(Tested(tags, labels, scores.select(rows), arrived, part.tenant(0)))

    def _learn(self, part: Batch, tags: Sequence[Any]) -> dict[Any, BadEvent]:
        if part.pending:
            part, tags = (
                part.arrived(),
                [tag for tag, waits in zip(tags, part.pending) if not waits],
            )
        if not part.size:
            return {}
        if self.learn:
            refused = self.learn(part, tags)
        else:
            _, refused = self.model.learner.learn(part)
            if self.scoring.calibrate:
                learn_sample(self.model.sample, self.scoring, part.without(refused))
        learned = part.without(refused).without_retractions()
        self._arrived.update(learned.tenants or {None: learned.size})
        return {tags[row]: error for row, error in refused.items()}


def _score(model: Model, scoring: Scoring, batch: Batch) -> Scores:
    return model.score(batch, scoring)
