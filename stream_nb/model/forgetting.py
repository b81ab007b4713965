"""Exponential forgetting that is still exact counting.

Instead of shrinking old counts, later events weigh more: 2 ** (time / half_life), as an
integer. So weights add in any order and can be taken back, and a commit writes only what its
events touched. To keep them small, time is cut into eras of 64 half-lives, each with its own
scale. An event counts in its era and the next; after that it would weigh under 2 ** -64.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from stream_nb.model.counts import KEPT_ERAS, ByClass, Counts, Label, Table, add_to

Increment = tuple[str, str, int]
"""A table, one of its rows, and an amount."""

_ERA = 64  # half-lives
_PRECISION = 40  # bits
_LATEST_TIMES = 1024  # how many a run of retractions can turn "now" back through


def add_weights(
    counts: Counts,
    increments: Sequence[Increment],
    label: Label,
    time: float,
    half_life: float,
    sign: int = 1,
) -> None:
    """Add one event to the eras that it counts in."""
    own_era, in_next_era = _weight(time, half_life)
    for era, weight in ((own_era, sign * in_next_era << _ERA), (own_era + 1, sign * in_next_era)):
        weights = counts.era(era)
        add_to(weights.classes, label, weight)
        for name, key, amount in increments:
            weights.tables[name].add(key, label, amount * weight)


def note_times(times: dict[float, int], new: Iterable[float]) -> None:
    for time in new:
        add_to(times, time, 1)
    if len(times) > _LATEST_TIMES:
        *older, oldest_kept = sorted(times)[: 1 - _LATEST_TIMES]
        times[oldest_kept] += sum(map(times.pop, older))


def faded(counts: Counts, half_life: float) -> tuple[Counts, float]:
    """The weights as they stand now, and the weight of an event of this very moment."""
    oldest = (max(counts.eras) - KEPT_ERAS + 1, 1 << _PRECISION)
    era, weight = max(_weight(max(counts.times), half_life), oldest)
    weights = counts.eras.get(era) or Counts()
    tables: defaultdict[str, Table] = defaultdict(Table)
    for name, table in counts.tables.items():
        weighted = weights.tables.get(name) or Table()
        rows: Any = _FadedRows(table.rows, weighted.rows)
        tables[name] = Table(rows, weighted.totals, table.over_limit)
    classes = {label: weights.classes.get(label, 1) for label in counts.classes}
    return Counts(classes, tables), float(weight << _ERA)


def _weight(time: float, half_life: float) -> tuple[int, int]:
    era, since = divmod(time, _ERA * half_life)
    return int(era), int(2 ** (since / half_life + _PRECISION))


class _FadedRows(Mapping[str, ByClass]):
    """A value stays known when its weight is gone, so that smoothing takes no sudden step."""

    def __init__(self, known: Mapping[str, ByClass], weighted: Mapping[str, ByClass]) -> None:
        self._known, self._weighted = known, weighted

    def get(self, key: str, default: Any = None) -> Any:
        return self._weighted.get(key) or ({} if key in self._known else default)

    def __getitem__(self, key: str) -> ByClass:
        return self._weighted.get(key) or dict.fromkeys(self._known[key], 0)

    def __iter__(self) -> Iterator[str]:
        return iter(self._known)

    def __len__(self) -> int:
        return len(self._known)
