"""`time`: the hour of the day and the day of the week, in UTC."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Literal

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices
from stream_nb.common.errors import BadEvent
from stream_nb.common.times import read_time
from stream_nb.common.values import is_missing, require_scalar
from stream_nb.model.attributes.base import Attribute, Learned
from stream_nb.model.attributes.frequencies import frequency_table, log_shares
from stream_nb.model.attributes.number import MISSING_WORDS
from stream_nb.model.attributes.shift import Baseline
from stream_nb.model.gathered import Gathered
from stream_nb.model.lift import Prior

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_HOURS = tuple(f"{hour:02}:00" for hour in range(24))
_WEEK = [f"{day} {hour}" for day in _DAYS for hour in _HOURS]
_INDICES = {name: index for index, name in enumerate(_WEEK)}
_EPOCH = _INDICES["thu 00:00"]


@dataclass(frozen=True)
class Time(Attribute):
    """Counts the hours of the week. Those of the day, and the weekdays, are their sums.

    It has no `shift`: recent events always have other hours than the learned ones.
    """

    kind: Literal["time"] = "time"
    notes: Literal["missing"] | None = None
    """With "missing", text that is not a time counts as missing. Otherwise it is refused."""

    breadth = len(_WEEK)
    terms = {"hour": 1.0, "weekday": 1.0, "hour of the week": 0.0}

    def read(self, raw: Any) -> str | None:
        """
        >>> Time().read("2026-12-25T16:45:00+01:00")
        'fri 15:00'
        """
        require_scalar(raw)
        if is_missing(raw) or (isinstance(raw, str) and raw.strip().lower() in MISSING_WORDS):
            return None
        try:
            return _WEEK[(int(read_time(raw) // 3600) + _EPOCH) % len(_WEEK)]
        except BadEvent:
            if self.notes and isinstance(raw, str):
                return None
            raise

    def likelihoods(self, counts: Gathered, alpha: float) -> tuple[Floats, Flags]:
        """log P(hour | c) + log P(weekday | c), as for two categories."""
        (hours, days), totals = _own_hours_and_days(counts), counts.totals()
        logs = log_shares(hours, totals, len(_HOURS), alpha)
        return logs + log_shares(days, totals, len(_DAYS), alpha), _used(counts)

    def lifts(self, counts: Gathered, prior: Prior) -> tuple[Sequence[Floats], Flags]:
        return list(map(prior.log_lift, (*_own_hours_and_days(counts), counts.own))), _used(counts)

    def recent_lifts(self, lifetime: Gathered, recent: Gathered, prior: Prior) -> Sequence[Floats]:
        """Only the hour of the day is used, as a short half-life spans too few days."""
        return [prior.log_lift(_own_hours_and_days(recent)[0])]

    def describe(self, baseline: Baseline, alpha: float) -> Learned:
        counts = np.hstack([part[:, 0] for part in _hours_and_days(baseline.counts)])
        logs = [
            log_shares(part[:, 0], part.sum(axis=2), part.shape[2], alpha)
            for part in _hours_and_days(baseline.current)
        ]
        return frequency_table(_HOURS + _DAYS, counts, np.hstack(logs), baseline.classes)


def _used(counts: Gathered) -> Flags:
    return counts.present & (counts.distinct() > 0)


def _hours_of_the_week(values: Sequence[Any]) -> Indices:
    return np.fromiter(map(_INDICES.get, values, repeat(0)), np.intp, len(values))


def _hours_and_days(counts: Gathered) -> tuple[Floats, Floats]:
    """The counts by class, column, and hour of the day or day of the week."""
    days, hours = np.divmod(_hours_of_the_week(counts.contents.values), len(_HOURS))
    return counts.pooled(hours, len(_HOURS)), counts.pooled(days, len(_DAYS))


def _own_hours_and_days(counts: Gathered) -> tuple[Floats, Floats]:
    days, hours = np.divmod(list(map(_hours_of_the_week, counts.values)), len(_HOURS))
    by_hour, by_day = counts.cached(_hours_and_days)
    return counts.each(by_hour, counts.present, hours), counts.each(by_day, counts.present, days)
