"""Exponential forgetting that is still exact counting.

Instead of shrinking old counts, later events weigh more: 2 ** (time / half_life), as an
integer. So weights add in any order and can be taken back, and a commit writes only what its
events touched. To keep them small, time is cut into eras of 64 half-lives, each with its own
scale. An event counts in its era and the next; after that it would weigh under 2 ** -64.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import inf
from typing import Self

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.model.batch import Batch, Values
from stream_nb.model.counts import Counts, never_learned
from stream_nb.model.tables import Label, add_to

_ERA = 64  # half-lives
_KEPT_ERAS = 3
_PRECISION = 40  # bits
_LATEST_TIMES = 1024  # Retractions can turn `now` back through this many distinct times.


def new_counts(half_life: float | None) -> Counts:
    return FadingCounts(half_life) if half_life else Counts()


def most_ahead(half_life: float | None) -> float:
    """How far ahead of a clock an event's time may be, in seconds.

    An event from the future would make the model forget all others. The margin is for clocks that
    differ a little.
    """
    return min(3600, 4 * half_life) if half_life else inf


class FadingCounts(Counts):
    """Holds every event twice: once as a plain count, and once weighted by its time."""

    def __init__(self, half_life: float) -> None:
        super().__init__()
        self.half_life = half_life
        self.eras: dict[int, Counts] = {}
        """The weighted counts of the latest few eras."""
        self.times: dict[float, int] = {}
        """How many events had each of the latest times. The oldest entry has all the rest."""

    @property
    def is_empty(self) -> bool:
        return super().is_empty and not self.eras

    @property
    def now(self) -> float | None:
        """The latest time of any event."""
        return max(self.times, default=None)

    def ages(self, batch: Batch) -> Floats:
        return np.subtract(batch.times, self.now or 0.0, dtype=float) / self.half_life

    def empty(self) -> Self:
        return type(self)(self.half_life)

    def drop_table(self, name: str) -> None:
        super().drop_table(name)
        for weights in self.eras.values():
            weights.drop_table(name)

    def current(self) -> tuple[Counts, float]:
        if not self.classes:
            return super().current()
        oldest = (max(self.eras) - _KEPT_ERAS + 1, 1 << _PRECISION)
        era, weight = max(self._weight(max(self.times)), oldest)
        weights, view = self.eras.get(era) or Counts(), Counts()
        view.classes = {label: weights.classes.get(label, 1) for label in self.classes}
        for name, table in self.tables.items():
            view.tables[name] = table.weighted(weights.table(name, type(table)))
        return view, float(weight << _ERA)

    def add(self, values: Values, label: Label, time: float) -> None:
        super().add(values, label, time)
        era, weight = self._weight(time)
        self._add_to_eras(era, self._weigh(Batch.of_one(values, label, time), [weight]))
        _note_times(self.times, [time])

    def add_batch(self, batch: Batch) -> Self:
        delta = self._with_weights(super().add_batch(batch), batch)
        for era, weights in delta.eras.items():
            self._era(era).merge(weights)
        delta.times = _note_times(self.times, batch.times)
        return delta

    def part_of(self, batch: Batch) -> Self:
        return self._with_weights(super().part_of(batch), batch)

    def turn_back(self, part: Self, time: float) -> None:
        remembered, era = self.remembered_events(), self._weight(time)[0]
        super().turn_back(part, time)
        self.eras = {at: self.eras.get(at) or Counts() for at in (era, era + 1)}
        self.times = {time: self.events} if self.classes else {}
        # If the part lacked some later events, their weight would drown all else. So start afresh.
        if not 0 <= self.remembered_events() <= 10 * remembered:
            self.eras = {era: Counts()}
        self.revision += 1

    def merge(self, other: Self, factor: int = 1) -> None:
        super().merge(other, factor)
        for time, events in other.times.items():
            add_to(self.times, time, factor * events)
        for era, weights in other.eras.items():
            self._era(era).merge(weights, factor)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, FadingCounts)
            and super().__eq__(other)
            and (self.now, self._used_eras()) == (other.now, other._used_eras())
        )

    def _undoing(self, values: Values, label: Label, time: float) -> Self:
        if not (later := [noted for noted in self.times if noted >= time]):
            raise never_learned()
        delta, weights = super()._undoing(values, label, time), Counts()
        era, weight = self._weight(time)
        weights.merge(delta, weight)
        for table in weights.tables.values():
            table.clear_over_limit()  # what was over the limit never had a weight
        delta._add_to_eras(era, weights)
        delta.times[min(later)] = -1
        return delta

    def _is_possible(self, change: Self, label: Label) -> bool:
        eras = [(self.eras[era], part) for era, part in change.eras.items() if era in self.eras]
        if label not in self.classes and any(label in weights.classes for weights, _ in eras):
            return False  # the class's last event had another time
        return super()._is_possible(change, label) and all(
            weights._is_possible(part, label) for weights, part in eras
        )

    def _weight(self, time: float) -> tuple[int, int]:
        """An event's era, and its weight on the scale of the next era."""
        era, since = divmod(time, _ERA * self.half_life)
        return int(era), int(2 ** (since / self.half_life + _PRECISION))

    def _weigh(self, batch: Batch, weights: Sequence[int]) -> Counts:
        weighed, classes = Counts(), dict.fromkeys(batch.labels, 0)
        for label, weight in zip(batch.labels, weights):
            classes[label] += weight
        weighed.classes = classes
        for name, column in batch.columns.items():
            weighed.tables[name] = self.tables[name].weigh(column, batch.labels, weights)
        return weighed

    def _with_weights(self, delta: Self, batch: Batch) -> Self:
        eras = np.floor_divide(batch.times, _ERA * self.half_life)
        for era in np.unique(eras)[::-1][:_KEPT_ERAS].tolist():  # Earlier ones would be dropped.
            rows = np.flatnonzero(eras == era).tolist()
            part = batch if len(rows) == batch.size else batch.select(rows)
            weights = self._weigh(part, [self._weight(time)[1] for time in part.times])
            delta._add_to_eras(int(era), weights)
        return delta

    def _add_to_eras(self, era: int, weights: Counts) -> None:
        for number, factor in ((era + 1, 1), (era, 1 << _ERA)):
            if number > max(self.eras, default=number) - _KEPT_ERAS:
                self._era(number).merge(weights, factor)

    def _era(self, era: int) -> Counts:
        """Returns an era's weighted counts. If the era is too old, what is added is lost."""
        if (weights := self.eras.get(era)) is None:
            weights = self.eras[era] = Counts()
            for old in [old for old in self.eras if old <= max(self.eras) - _KEPT_ERAS]:
                del self.eras[old]
        return weights

    def _used_eras(self) -> dict[int, Counts]:
        return {era: weights for era, weights in self.eras.items() if weights.classes}


def _note_times(times: dict[float, int], new: Iterable[float]) -> dict[float, int]:
    """Adds the new times, merges the oldest if there are too many, and returns what changed."""
    change = dict(Counter(new))
    for time, events in change.items():
        times[time] = times.get(time, 0) + events
    if len(times) > _LATEST_TIMES:
        *older, oldest_kept = sorted(times)[: 1 - _LATEST_TIMES]
        dropped = list(map(times.pop, older))
        for time, events in zip(older, dropped):
            add_to(change, time, -events)
        for counts in (times, change):
            add_to(counts, oldest_kept, sum(dropped))
    return change
