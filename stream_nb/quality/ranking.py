"""How well probabilities separate two classes, in memory that does not grow with the events."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from typing import Any, TypedDict

from stream_nb.quality.grader import SMALLEST_PROBABILITY
from stream_nb.quality.trend import ratio

THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_STEPS = 100  # per unit of log odds; scores within one step count as tied


class HitRates(TypedDict):
    precision: float | None
    recall: float | None


class AtThreshold(HitRates):
    threshold: float
    flagged: int


class Ranking:
    """Counts events by their odds. It keeps both classes' figures, so either can be positive."""

    def __init__(self) -> None:
        self._reference: str | None = None
        self._by_odds: Counter[tuple[int, bool]] = Counter()
        self._by_threshold: Counter[tuple[bool, int, bool]] = Counter()

    def update(self, truth: str, probabilities: Mapping[Any, float]) -> None:
        self._reference = self._reference or truth
        reference = probabilities.get(self._reference, 0.0)
        others = sum(p for label, p in probabilities.items() if label != self._reference)
        odds = max(reference, SMALLEST_PROBABILITY) / max(others, SMALLEST_PROBABILITY)
        is_reference = truth == self._reference
        self._by_odds[round(math.log(odds) * _STEPS), is_reference] += 1
        for side, probability in ((True, reference), (False, others)):
            passed = bisect_right(THRESHOLDS, probability + 1e-12)
            self._by_threshold[side, passed, is_reference == side] += 1

    def roc_auc(self) -> float | None:
        """The chance that an event of one class outranks one of the other; ties count half."""
        below, references, wins = 0, 0, 0.0
        for step in sorted({step for step, _ in self._by_odds}):
            ours, theirs = self._by_odds[step, True], self._by_odds[step, False]
            wins += ours * (below + theirs / 2)
            below, references = below + theirs, references + ours
        return wins / (below * references) if below and references else None

    def thresholds(self, positive: str) -> list[AtThreshold]:
        side = positive == self._reference

        def count(least: int, is_positive: bool) -> int:
            levels = range(least, len(THRESHOLDS) + 1)
            return sum(self._by_threshold[side, level, is_positive] for level in levels)

        rows: list[AtThreshold] = []
        for level, threshold in enumerate(THRESHOLDS, 1):
            hits, flagged = count(level, True), count(level, True) + count(level, False)
            figures = HitRates(precision=ratio(hits, flagged), recall=ratio(hits, count(0, True)))
            rows.append({"threshold": threshold, "flagged": flagged, **figures})
        return rows
