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
from stream_nb.model.attributes.frequencies import log_shares_matrix
from stream_nb.model.attributes.number import MISSING_WORDS
from stream_nb.model.calibration.lift import Prior
from stream_nb.model.running import Past, RunningEvidence
from stream_nb.model.tables import Label, ValueCounts

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_HOURS = tuple(f"{hour:02}:00" for hour in range(24))
_WEEK = [f"{day} {hour}" for day in _DAYS for hour in _HOURS]
_INDICES = {name: index for index, name in enumerate(_WEEK)}
_EPOCH = _INDICES["thu 00:00"]


@dataclass(frozen=True)
class Time(Attribute, RunningEvidence):
    """Counts the hours of the week. Those of the day, and the weekdays, are their sums.

    It has no `shift`: recent events always have other hours than the learned ones.
    """

    kind: Literal["time"] = "time"
    notes: Literal["missing"] | None = None
    """With "missing", text that is not a time counts as missing. Otherwise it is refused."""

    table = ValueCounts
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

    def evidence_column(
        self, table: ValueCounts, values: Sequence[Any], classes: Sequence[Label], alpha: float
    ) -> tuple[Floats, Flags]:
        hours, days = _log_shares(table, classes, alpha)
        return _pick((days[:, None] + hours).reshape(len(_WEEK), -1), table, values)

    def running_evidence(
        self, table: ValueCounts, values: Sequence[Any], past: Past, alpha: float
    ) -> Floats:
        hours, week = _hours_of_the_week(values), table.matrix(_WEEK, past.classes)
        present, evidence = hours >= 0, np.zeros((len(values), len(past.classes)))
        totals = past.sums(week.sum(axis=0), present)
        for part, codes in zip(_hours_and_days(week), (hours % 24, hours // 24)):
            counts = past.sums(part[codes], present, codes)
            evidence += log_shares_matrix(counts, totals, len(part), alpha) * present[:, None]
        return evidence

    def log_lifts(
        self, table: ValueCounts, values: Sequence[Any], prior: Prior
    ) -> tuple[Sequence[Floats], Flags]:
        week = table.matrix(_WEEK, prior.classes)
        hours, days = map(prior.log_lift, _hours_and_days(week))
        by_hour = np.tile(hours, (len(_DAYS), 1)), days.repeat(len(_HOURS), 0), prior.log_lift(week)
        logs, used = _pick(np.stack(by_hour, axis=1), table, values)
        return list(logs.swapaxes(0, 1)), used

    def recent_lifts(
        self, table: Any, recent: ValueCounts, values: Sequence[Any], prior: Prior, past: Past
    ) -> Sequence[Floats]:
        """Only the hour of the day is used, as a short half-life spans too few days."""
        hours, stored = _hours_of_the_week(values), recent.matrix(_WEEK, past.classes)
        counts = past.sums(_hours_and_days(stored)[0][hours % 24], hours >= 0, hours % 24)
        return [prior.log_lift(counts) * (hours >= 0)[:, None]]

    def describe(
        self, counts: ValueCounts, table: ValueCounts, classes: Sequence[Label], alpha: float
    ) -> Learned:
        counted = np.concatenate(_hours_and_days(counts.matrix(_WEEK, classes))).astype(int)
        shares = np.exp(np.concatenate(_log_shares(table, classes, alpha)))

        def by_name(rows: Any) -> dict[str, dict[Any, Any]]:
            return {name: dict(zip(classes, row)) for name, row in zip(_HOURS + _DAYS, rows)}

        return {"counts": by_name(counted.tolist()), "probabilities": by_name(shares.tolist())}


def _hours_of_the_week(values: Sequence[Any]) -> Indices:
    """A missing value gives -1."""
    return np.fromiter(map(_INDICES.get, values, repeat(-1)), np.intp, len(values))


def _hours_and_days(week: Floats) -> tuple[Floats, Floats]:
    grid = week.reshape(len(_DAYS), len(_HOURS), -1)
    return grid.sum(axis=0), grid.sum(axis=1)


def _log_shares(table: ValueCounts, classes: Sequence[Label], alpha: float) -> list[Floats]:
    """log P(hour | c) and log P(weekday | c), as for two categories."""
    parts = _hours_and_days(table.matrix(_WEEK, classes))
    return [log_shares_matrix(part, part.sum(axis=0), len(part), alpha) for part in parts]


def _pick(by_hour: Floats, table: ValueCounts, values: Sequence[Any]) -> tuple[Floats, Flags]:
    """Each value's entry among those of the week's hours, and zeros if it is to be skipped."""
    hours = _hours_of_the_week(values)
    used = (hours >= 0) & (len(table) > 0)
    picked = by_hour[hours]
    picked[~used] = 0.0
    return picked, used
