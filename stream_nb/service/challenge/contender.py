"""One side of a comparison: a model that learns the log afresh, and is graded before it learns."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.common.values import canonical
from stream_nb.formats.parser import BatchParser, Parsed
from stream_nb.formats.source import EventSource
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.quality.grader import answers_of

Place = tuple[int, int]
"""A record's partition and offset."""


class Grade(NamedTuple):
    label: str | None
    right: bool
    loss: float


class Contender:
    def __init__(
        self, schema: Schema, scoring: Scoring, source: EventSource, start: Sequence[int] = ()
    ) -> None:
        """`start` has the offset in each partition at which the model began to learn."""
        self.model, self.scoring = Model(schema), scoring
        self.grades: dict[Place, Grade] = {}
        """In the order of the replay, without the events that were taken back."""
        self._parser = BatchParser(schema, labeled=True, source=source)
        self._start = dict(enumerate(start))
        self._learned: defaultdict[int, list[Place]] = defaultdict(list)

    def test_then_train(self, records: Sequence[Record]) -> None:
        ours = [r for r in records if r.offset >= self._start.get(r.partition, 0)]
        parsed = self._parser.parse(ours)
        rows = self._take_back(parsed)
        if not rows:
            return
        batch = parsed.batch.select(list(rows.values()))
        if self.model.counts.events:
            scores = self.model.test(batch, self.scoring)
            answers, _ = answers_of(scores, batch.labels, self.scoring)
            columns = map(canonical, batch.labels), answers.right.tolist(), answers.losses.tolist()
            self.grades.update(zip(rows, map(Grade, *columns)))
        self.model.learner.learn(batch)

    def _take_back(self, parsed: Parsed) -> dict[Place, int]:
        """Apply the retractions, and return the rows that are left to learn.

        They go first, so that a corrected event is not predicted from its own earlier version.
        One whose event came before the replay began has nothing to take back.
        """
        batch, rows = parsed.batch, dict[Place, int]()
        for row, record in enumerate(parsed.records):
            event = batch.values(row), batch.labels[row], batch.time(row)
            alike = self._learned[hash(repr(event))]
            if not (batch.retractions and batch.retractions[row]):
                alike.append(place := (record.partition, record.offset))
                rows[place] = row
            elif alike and rows.pop(place := alike.pop(), None) is None:
                self.grades.pop(place, None)
                with suppress(BadEvent):  # it was refused, as over the limit of classes
                    self.model.learner.unlearn_one(*event)
        return rows
