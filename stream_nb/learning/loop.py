"""Test-then-train: each labelled event is scored by the model so far, and then learned.

The trainer, `evaluate`, `init`, `status --against` and `NaiveBayes` all learn through this loop.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stream_nb.learning.refitting import refit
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
_LONGEST_RUN, _MOST_SCORES = 4000, 500_000

Scorer = Callable[[Model, Scoring, Batch], Scores]


class Tested(NamedTuple):
    """Some events of a batch, with the scores that they got before they were learned."""

    rows: Sequence[int]
    labels: Sequence[Label]
    scores: Scores
    """They have no classes if the model was still empty."""


@dataclass
class Prequential:
    """The loop for one model. It takes a batch in slices, and tests each before it learns it."""

    model: Model
    scoring: Scoring
    on_tested: Callable[[Tested], object] = lambda _: None
    exact: bool = False
    """Whether a plain model must have learned all earlier events, even where that is slow."""
    learn: Callable[[Batch, range], Refusals] | None = None
    """It learns a slice, given with its rows. A caller that sets this also sees to the weights."""

    def run(self, batch: Batch, most_tested: int | None = None) -> Refusals:
        """Learns or retracts every row in order, and returns why any were refused.

        With `most_tested`, only so many of the first rows are tested. That is much quicker.
        """
        refusals, done = Refusals(), 0
        tested = batch.size if most_tested is None else min(most_tested, batch.size)
        while done < batch.size:
            if self.exact and (learned := self._one_by_one(batch, done)):
                done += learned
                continue
            stop = done + self._test(batch, done, tested) if done < tested else batch.size
            stop = batch.size if stop >= tested else stop
            refusals |= self._learn(batch, range(done, stop))
            done = stop
        return refusals

    def _test(self, batch: Batch, start: int, stop: int) -> int:
        """Tests the next slice, and returns its size."""
        model, scoring = self.model, self.scoring
        if scoring.calibrate:
            if not self.learn:
                refit(model, scoring.alpha)
            size = calibrated_slice(model)
        else:
            size = 1 if self.exact else max(1, int(_SLICE_SHARE * model.counts.remembered_events()))
            size = max(1, min(size, _MOST_SCORES // (len(model.counts.classes) + 1)))
            if model.counts.events and size < min(_SHORT_SLICE, stop - start):
                rest = batch[start : min(stop, start + _LONGEST_RUN)]
                if (reach := reach_in_turn(model, scoring, rest)) > size:
                    self._report(rest[:reach], range(start, start + reach), score_in_turn)
                    return reach
        part = batch[start : min(stop, start + size)]
        # A caller that learns for itself has limits of its own.
        refused = {} if self.learn else model.learner.excess_classes(part)
        rows: Sequence[int] = range(start, start + part.size)
        kept = part
        if refused or any(part.retractions):
            rows = [row for row in rows if not (row - start in refused or batch.retracts(row))]
            kept = batch.select(rows)
        in_turn = scoring.calibrate and model.counts.classes
        self._report(kept, rows, score_calibrated_in_turn if in_turn else _score)
        return part.size

    def _report(self, part: Batch, rows: Sequence[int], score: Scorer) -> None:
        if part.size:
            self.on_tested(Tested(rows, part.labels, score(self.model, self.scoring, part)))

    def _one_by_one(self, batch: Batch, start: int) -> int:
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
            model.learner.learn_one(values, label, rest.time(row))
        if size := len(found):
            scores = Scores(classes, shares, [], np.empty(0), np.array(found), {}, {})
            self.on_tested(Tested(range(start, start + size), rest.labels[:size], scores))
        return size

    def _learn(self, batch: Batch, rows: range) -> Refusals:
        part = batch[rows.start : rows.stop]
        if self.learn:
            refused = self.learn(part, rows)
        else:
            _, refused = self.model.learner.learn(part)
            if self.scoring.calibrate:
                self.model.sample.learn(part.without(refused))
        return {rows[row]: error for row, error in refused.items()}


def _score(model: Model, scoring: Scoring, batch: Batch) -> Scores:
    return model.score(batch, scoring)
