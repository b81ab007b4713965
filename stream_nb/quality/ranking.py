"""How well probabilities separate two classes, in memory that does not grow with the events."""

from collections import Counter
from collections.abc import Sequence
from itertools import repeat
from typing import Any, TypedDict

import numpy as np

from stream_nb.common.arrays import Floats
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

    def update(self, labels: Sequence[Any], classes: Sequence[Any], probabilities: Floats) -> None:
        self._reference = self._reference or labels[0]
        column = np.array([label == self._reference for label in classes])
        reference, others = (probabilities[:, side].sum(axis=1) for side in (column, ~column))
        odds = np.maximum(reference, SMALLEST_PROBABILITY) / np.maximum(
            others, SMALLEST_PROBABILITY
        )
        is_reference = np.array([label == self._reference for label in labels])
        steps = np.rint(np.log(odds) * _STEPS).astype(int)
        self._by_odds.update(zip(steps.tolist(), is_reference.tolist()))
        for side, shares in ((True, reference), (False, others)):
            passed = np.searchsorted(THRESHOLDS, shares + 1e-12, "right").tolist()
            self._by_threshold.update(zip(repeat(side), passed, (is_reference == side).tolist()))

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
