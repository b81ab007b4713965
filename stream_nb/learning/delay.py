"""Label delay: an event's label is learned some time after the event was scored."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.common.errors import StreamNBError
from stream_nb.common.times import has_unit, seconds_of
from stream_nb.model.batch import Batch
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring

MOST_WAITING = 10_000_000
"""The most values, or words, of the events that wait. They take up to about 600 MB."""


def counts_events(schema: Schema, scoring: Scoring) -> bool:
    """Whether the label delay is a number of events, and not a span of their times."""
    return not (schema.time or has_unit(scoring.label_delay))


class _Waiting(NamedTuple):
    batch: Batch
    tags: Sequence[Any]
    due: Floats
    values: int


class LabelDelay:
    """Turns a stream into steps, in which each event comes twice: to be tested, and later learned.

    The events must be in the order of their times. One that is not is taken to be the latest.
    """

    def __init__(self, schema: Schema, scoring: Scoring) -> None:
        self._delay = seconds_of(scoring.label_delay) if scoring.label_delay else 0.0
        self._counts_events = counts_events(schema, scoring)
        self._waiting: deque[_Waiting] = deque()
        self._events, self._now, self._values = 0, -inf, 0

    def steps(self, batch: Batch, tags: Sequence[Any]) -> tuple[Batch, Sequence[Any]]:
        """The batch's events as `pending` rows, among those whose labels come in the meantime.

        `tags` has something for each event, which is returned for each of its rows.
        """
        if not (self._delay and batch.size):
            return batch, tags
        numbers = np.arange(self._events, self._events + batch.size)
        times = numbers if self._counts_events else batch.times
        # A delay of one event hides one label from the next event, so it ends at the one after.
        delay = self._delay + 1 if self._counts_events else self._delay
        clock = np.maximum.accumulate(np.maximum(times, self._now))
        self._events, self._now = self._events + batch.size, float(clock[-1])
        self._hold(batch, tags, clock + delay)
        arrived, arrived_tags, due = self._release(self._now)
        asked = [row for row in range(batch.size) if not batch.retracts(row)]
        tested = replace(batch, retractions=[False] * batch.size).select(asked)
        both = Batch.joined([arrived, tested])
        both = replace(both, pending=[False] * arrived.size + [True] * len(asked))
        order = np.concatenate([due, clock[asked]]).argsort(kind="stable").tolist()
        every_tag = [*arrived_tags, *(tags[row] for row in asked)]
        return both.select(order), [every_tag[row] for row in order]

    def rest(self) -> tuple[Batch, Sequence[Any]]:
        """The events that still wait when the stream ends."""
        return self._release(inf)[:2] if self._waiting else (Batch(0, {}), ())

    def _hold(self, batch: Batch, tags: Sequence[Any], due: Floats) -> None:
        if self._values > MOST_WAITING:
            raise StreamNBError(
                f"The events that wait for their labels hold over {MOST_WAITING:,} values. "
                "Use a sample of the events, or a shorter label_delay."
            )
        columns = batch.columns.values()
        values = sum(len(v) if type(v) is list else 1 for column in columns for v in column)
        retractions = batch.retractions or [False] * batch.size
        self._waiting.append(_Waiting(replace(batch, retractions=retractions), tags, due, values))
        self._values += values

    def _release(self, now: float) -> tuple[Batch, list[Any], Floats]:
        parts: list[_Waiting] = []
        while self._waiting:
            batch, tags, due, values = first = self._waiting.popleft()
            cut = int(due.searchsorted(now, "right"))
            parts.append(_Waiting(batch[:cut], tags[:cut], due[:cut], 0))
            if cut < batch.size:
                self._waiting.appendleft(_Waiting(batch[cut:], tags[cut:], due[cut:], values))
                break
            self._values -= first.values
        batches, tags, dues, _ = zip(*parts)
        return Batch.joined(batches), [tag for part in tags for tag in part], np.concatenate(dues)
