"""Test-then-train: each labelled event is scored by the model so far, and then learned.

The trainer, `evaluate`, `init`, `status --against` and `NaiveBayes` all learn through this loop.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil, inf
from typing import Any, NamedTuple

import numpy as np

from stream_nb.common.arrays import Flags, Indices
from stream_nb.common.errors import BadEvent
from stream_nb.learning.delay import LabelDelay
from stream_nb.learning.refitting import learn_sample, refit
from stream_nb.learning.slices import PLAIN_SHARE, Slice, calibrated_slices, plain_slices
from stream_nb.model.batch import Batch, Label
from stream_nb.model.learner import Refusals
from stream_nb.model.model import Model
from stream_nb.model.scores import Scores
from stream_nb.model.scoring import Scoring

_MOST_STRETCHES = 10


class Tested(NamedTuple):
    """Some events, with the scores that they got before they were learned."""

    tags: Sequence[Any]
    labels: Sequence[Label]
    tenants: Sequence[str]
    """It is empty without tenants. Only each tenant's own events come in their order."""
    arrived: Sequence[float]
    """With a label delay: how many of its tenant's labels had come when each was scored."""
    scores: Scores

    def select(self, rows: Sequence[int]) -> "Tested":
        columns = (column and [column[row] for row in rows] for column in self[:-1])
        return Tested(*columns, self.scores.select(rows))  # type: ignore[arg-type,call-arg]

    def with_a_model(self) -> "Tested":
        """The events that came when something had been learned. The others cannot be graded."""
        has_classes = self.scores.has_classes
        return self if has_classes.all() else self.select(has_classes.nonzero()[0].tolist())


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

        `tags` names each event, by default with its row. With `most_tested`, only an even sample
        of so many is tested, which is much quicker.
        """
        tags = tags or range(batch.size)
        batch, tags = self.delay.steps(batch, tags) if self.delay else (batch, tags)
        if most_tested is not None and most_tested < batch.size:
            return self._run_sampled(batch, tags, most_tested)
        refusals = dict[Any, BadEvent]()
        for (rows, part), is_running in self._slices(batch):
            own = [tags[row] for row in rows.tolist()]
            self._test(part, own, is_running)
            refusals |= self._learn(part, own)
        return refusals

    def finish(self) -> dict[Any, BadEvent]:
        """Learns the events whose labels had not come when the stream ended."""
        return self._learn(*self.delay.rest()) if self.delay else {}

    def _slices(self, batch: Batch) -> Iterator[tuple[Slice, bool]]:
        model = self.model
        if not self.scoring.calibrate:
            return plain_slices(model, batch, self.exact)
        slices = calibrated_slices(model, batch, model.weights)
        return ((each, model.schema.is_timed) for each in slices)

    def _run_sampled(self, batch: Batch, tags: Sequence[Any], most: int) -> dict[Any, BadEvent]:
        """A model that forgets soon goes stale, so it is tested at the start of short stretches."""
        if not most:
            return self._learn(batch, tags)
        is_timed, refusals = self.model.schema.is_timed, dict[Any, BadEvent]()
        needed = ceil(batch.size / max(1, PLAIN_SHARE * self.model.counts.events))
        stretches = _MOST_STRETCHES if is_timed else min(needed, _MOST_STRETCHES)
        picks = np.array_split(np.linspace(0, batch.size, most, False, dtype=np.intp), stretches)
        starts = [int(rows[0]) for rows in picks if len(rows)]
        for start, stop, rows in zip(starts, [*starts[1:], batch.size], picks):
            tested: Indices = start + np.arange(len(rows)) if is_timed else rows
            is_running = is_timed and (self.scoring.calibrate or self.model.can_run)
            self._test(batch.select(tested.tolist()), [tags[row] for row in tested], is_running)
            refusals |= self._learn(batch[start:stop], tags[start:stop])
        return refusals

    def _test(self, part: Batch, tags: Sequence[Any], is_running: bool) -> None:
        if self.scoring.calibrate and not self.learn:
            refit(self.model, self.scoring)
        learned = np.ones(part.size, bool)
        learned[[*np.flatnonzero(part.pending), *np.flatnonzero(part.retractions)]] = False
        admitted = learned.copy()
        if is_running or not self.learn:
            admitted[list(self.model.learner.without_room(part))] = False
        # A caller that learns for itself has limits of its own.
        rows = np.flatnonzero(part.pending or (learned if self.learn else admitted)).tolist()
        arrived = self._count_arrivals(part, admitted) if part.pending else [inf] * part.size
        if rows:
            scores = self.model.score(part, self.scoring, learned=admitted if is_running else None)
            tested = Tested(tags, part.labels, part.tenants, arrived, scores)
            self.on_tested(tested if len(rows) == part.size else tested.select(rows))

    def _count_arrivals(self, part: Batch, learned: Flags) -> list[float]:
        arrived: list[float] = []
        for row, is_learned in enumerate(learned.tolist()):
            arrived.append(self._arrived[part.tenant(row)])
            self._arrived[part.tenant(row)] += is_learned
        return arrived

    def _learn(self, part: Batch, tags: Sequence[Any]) -> dict[Any, BadEvent]:
        if part.pending:
            tags = [tag for tag, waits in zip(tags, part.pending) if not waits]
            part = part.arrived()
        if not part.size:
            return {}
        if self.learn:
            refused = self.learn(part, tags)
        else:
            _, refused = self.model.learner.learn(part)
            if self.scoring.calibrate:
                learn_sample(self.model.sample, self.scoring, part.without(refused))
        return {tags[row]: error for row, error in refused.items()}
