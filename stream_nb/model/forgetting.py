"""Exponential forgetting that is still exact counting.

Instead of shrinking old counts, later events weigh more: 2 ** (time / half_life), as an
integer. So weights add in any order and can be taken back, and a commit writes only what its
events touched. To keep them small, time is cut into eras of 64 half-lives, each with a table and a
scale of its own. Scores use the present era and the one before; older events weigh under 2 ** -64.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf

from stream_nb.common.arrays import add_to

ERA = 64  # half-lives
KEPT_ERAS = 3  # One more than scores use, since a retraction can turn the clock back.
_PRECISION = 40  # bits
_LATEST_TIMES = 1024  # Retractions can turn a clock back through this many distinct times.


def weight_at(time: float, half_life: float) -> tuple[int, int]:
    """An event's era, and its weight in that era's table."""
    era, since = divmod(time, ERA * half_life)
    return int(era), int(2 ** (since / half_life + _PRECISION))


def most_ahead(half_life: float | None) -> float:
    """How far ahead of a clock an event's time may be, in seconds.

    An event from the future would make the model forget all others. The margin is for clocks that
    differ a little.
    """
    return min(3600, 4 * half_life) if half_life else inf


@dataclass(slots=True)
class Clock:
    """The times of one tenant's events. Like counts, it can also hold a change."""

    era: int
    """The latest era that any event had, even one that was taken back."""
    times: dict[float, int] = field(default_factory=dict)
    """How many events had each of the latest times. The oldest entry has all the rest."""

    @property
    def now(self) -> float | None:
        """The time that ages are measured from."""
        return max(self.times, default=None)

    @property
    def oldest_era(self) -> int:
        return self.era - KEPT_ERAS + 1

    def present(self, half_life: float) -> tuple[int, int]:
        """The era to score in, and what a new event would weigh in it."""
        earliest = self.oldest_era + 1, 1 << _PRECISION
        return earliest if (now := self.now) is None else max(weight_at(now, half_life), earliest)

    def merge(self, other: "Clock", factor: int) -> None:
        self.era = max(self.era, other.era)
        for time, events in list(other.times.items()):
            add_to(self.times, time, factor * events)

    def learning(self, times: Iterable[float], era: int) -> "Clock":
        """The change that events make. If there are then too many times, it merges the oldest."""
        change = Clock(max(self.era, era), dict(Counter(times)))
        every = self.times.keys() | change.times.keys()
        if (excess := len(every) - _LATEST_TIMES) > 0:
            *older, oldest_kept = sorted(every)[: excess + 1]
            for time in older:
                events = self.times.get(time, 0) + change.times.get(time, 0)
                add_to(change.times, time, -events)
                add_to(change.times, oldest_kept, events)
        return change

    def has_noted(self, times: Iterable[float]) -> bool:
        """Whether events of these times are known, or are among the oldest, which are merged."""
        merged = min(self.times) if len(self.times) >= _LATEST_TIMES else -inf
        return all(time in self.times or time < merged for time in times)

    def noting(self, times: Iterable[float]) -> "Clock":
        """What events that were learned have added. Each counts at the next time that is noted."""
        noted = (min((at for at in self.times if at >= time), default=time) for time in times)
        return Clock(self.era, dict(Counter(noted)))
