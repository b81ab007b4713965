"""`category`: one of a set of values."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from stream_nb.common.arrays import Flags, Floats, factorize
from stream_nb.common.values import canonical, canonical_column
from stream_nb.model.attributes.base import Attribute, Learned
from stream_nb.model.attributes.frequencies import (
    describe_frequencies,
    log_frequencies,
    log_shares_matrix,
    smoothing,
)
from stream_nb.model.attributes.shift import Baseline, Shift, shift_of_frequencies
from stream_nb.model.calibration.lift import Prior
from stream_nb.model.running import Past, RunningEvidence
from stream_nb.model.tables import Label, ValueCounts, as_matrix


class Discrete(Attribute, RunningEvidence):
    """An attribute with one value out of a set."""

    table = ValueCounts
    evidence = staticmethod(log_frequencies)  # type: ignore[assignment]

    @property
    def joins_pairs(self) -> bool:
        return True

    def evidence_column(
        self, table: ValueCounts, values: Sequence[Any], classes: Sequence[Label], alpha: float
    ) -> tuple[Floats, Flags]:
        return _by_value(table, values, classes, smoothing(table, classes, alpha))

    def running_evidence(
        self, table: ValueCounts, values: Sequence[Any], past: Past, alpha: float
    ) -> Floats:
        distinct, codes = factorize(values)
        stored, known = table.lookup(distinct, past.classes)
        present = np.array([value is not None for value in distinct])[codes]
        is_new, added = past.news(codes, present & ~known[codes], np.arange(len(codes)))
        counts = past.sums(stored[codes], present, codes)
        totals = past.sums(as_matrix([table.totals], past.classes), present)
        sizes = np.maximum(1, len(table) + added)[:, None]
        logs = log_shares_matrix(counts, totals, sizes, alpha)
        return np.where((present & ~is_new)[:, None], logs, 0.0)

    def log_lifts(
        self, table: ValueCounts, values: Sequence[Any], prior: Prior
    ) -> tuple[Sequence[Floats], Flags]:
        logs, used = _by_value(table, values, prior.classes, prior.log_lift)
        return [logs], used

    def recent_lifts(
        self, table: Any, recent: ValueCounts, values: Sequence[Any], prior: Prior, past: Past
    ) -> Sequence[Floats]:
        distinct, codes = factorize(values)
        present = np.array([value is not None for value in distinct])[codes]
        stored = recent.matrix(distinct, past.classes)[codes]
        return [prior.log_lift(past.sums(stored, present, codes))]

    def shift(self, baseline: Baseline, values: Sequence[Any], learned: float) -> Shift:
        return shift_of_frequencies(baseline, Counter(values), (learned, len(values)), rare=1)

    def describe(
        self, counts: ValueCounts, table: ValueCounts, classes: Sequence[Label], alpha: float
    ) -> Learned:
        return describe_frequencies(counts, table, self.in_order(counts), classes, alpha)

    def in_order(self, counts: ValueCounts) -> Sequence[str]:
        """The values as they are listed for people."""
        return sorted(counts)


@dataclass(frozen=True)
class Category(Discrete):
    kind: Literal["category"] = "category"

    read = staticmethod(canonical)
    read_column = staticmethod(canonical_column)


def _by_value(
    table: ValueCounts,
    values: Sequence[Any],
    classes: Sequence[Label],
    weigh: Callable[[Floats], Floats],
) -> tuple[Floats, Flags]:
    """Weighs each distinct value once, so the cost follows the batch and not the model."""
    distinct, codes = factorize(values)
    counts, known = table.lookup(distinct, classes)
    return np.where(known[:, None], weigh(counts), 0.0).take(codes, axis=0), known.take(codes)
