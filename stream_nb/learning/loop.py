"""Test-then-train: each labelled event is scored by the model so far, and then learned.

The trainer, `evaluate`, `init`, `status --against` and `NaiveBayes` all learn through this loop.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stream_nb.model.batch import Batch
from stream_nb.model.in_turn import reach_in_turn, score_in_turn
from stream_nb.model.learner import Refusals
from stream_nb.model.model import Model
from stream_nb.model.scoring import Scores, Scoring
from stream_nb.model.tables import Label, as_matrix

# The events of a slice are scored with the same counts, so it must be small beside the model.
_SLICE_SHARE, _CALIBRATED_SLICE_SHARE = 1 / 8, 1 / 16
_SHORT_SLICE = 100  # Below this many events, running sums are quicker than slices.
_LONGEST_RUN = 4000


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
    """Whether each event must meet all the events before it, even where that is slow."""
    learn: Callable[[Batch, range], Refusals] | None = None
    """Learns a slice, which is those rows of the batch, if the model's own learner is not to."""

    def run(self, batch: Batch, tests_from: int = 0) -> Refusals:
        """Learns or retracts every row in order, and returns why any were refused."""
        refusals = self._learn(batch, range(tests_from)) if tests_from else {}
        done = tests_from
        while done < batch.size:
            size, refused = self._next_slice(batch, done)
            refusals |= refused
            done += size
        return refusals

    def _next_slice(self, batch: Batch, start: int) -> tuple[int, Refusals]:
        model, scoring = self.model, self.scoring
        share = _CALIBRATED_SLICE_SHARE if scoring.calibrate else _SLICE_SHARE
        size = 1 if self.exact else max(1, int(share * model.counts.remembered_events()))
        rest, reach = batch[start : start + max(size, _LONGEST_RUN)], 0
        if model.counts.events and size < min(_SHORT_SLICE, rest.size):
            reach = reach_in_turn(model, scoring, rest)
            if self.exact and reach <= 1 and (size := self._one_by_one(rest, start)):
                return size, {}
        part = rest[: max(1, size, reach)]
        rows = range(start, start + part.size)
        if reach > max(1, size):
            self.on_tested(Tested(rows, part.labels, score_in_turn(model, scoring, part)))
        else:
            self._test(part, rows)
        return part.size, self._learn(batch, rows)

    def _test(self, part: Batch, rows: range) -> None:
        # A caller that learns for itself has limits of its own.
        refused = {} if self.learn else self.model.learner.excess_classes(part)
        if refused or any(part.retractions):
            kept = [row for row in range(part.size) if not (row in refused or part.retracts(row))]
            part, tested = part.select(kept), [rows[row] for row in kept]
        else:
            tested = list(rows)
        if part.size:
            self.on_tested(Tested(tested, part.labels, self.model.test(part, self.scoring)))

    def _one_by_one(self, rest: Batch, start: int) -> int:
        """Tests and learns events up to the next new class or retraction, and counts them."""
        model, found = self.model, list[list[float]]()
        if self.learn or self.scoring.calibrate:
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
        refused = self.learn(part, rows) if self.learn else self.model.learner.learn(part)[1]
        return {rows[row]: error for row, error in refused.items()}
