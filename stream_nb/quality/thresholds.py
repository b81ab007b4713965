"""What acting on the probabilities would come to, at a few thresholds. These figures add."""

from collections.abc import Sequence
from typing import Any, NotRequired, Self, TypedDict

import numpy as np
from pydantic import BaseModel

from stream_nb.common.arrays import Flags, Floats
from stream_nb.quality.trend import ratio

THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
CONFIDENCES = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
TIE = 1e-12

Bands = list[tuple[int, int]]
"""For each span between two thresholds: how many events fell in it, and how many were hits."""


class AtThreshold(TypedDict):
    """The events that reach a threshold.

    With two classes, that is for the positive one's probability. With more it is for the highest
    probability, as `abstain_below` is, and `accuracy` takes the place of the other figures.
    """

    threshold: float
    share: float | None
    flagged: NotRequired[int]
    precision: NotRequired[float | None]
    recall: NotRequired[float | None]
    accuracy: NotRequired[float | None]


class Thresholds(BaseModel):
    by_confidence: Bands = []
    by_class: dict[str, Bands] = {}
    """It is kept for both classes, so that either can be the positive one. A third ends it."""

    def add(
        self, labels: Sequence[Any], classes: Sequence[Any], shares: Floats, sign: int = 1
    ) -> None:
        """Counts scored events, or with a `sign` of -1 takes them out again."""
        likeliest = map(classes.__getitem__, shares.argmax(axis=1).tolist())
        right = np.array([label == answer for label, answer in zip(labels, likeliest)])
        more = Thresholds(by_confidence=_bands(CONFIDENCES, shares.max(axis=1), right, sign))
        for column, name in enumerate(classes[:3]):
            hits = np.array([label == name for label in labels])
            more.by_class[name] = _bands(THRESHOLDS, shares[:, column], hits, sign)
        self.merge(more)

    def merge(self, other: Self) -> None:
        self.by_confidence = _sum(self.by_confidence, other.by_confidence)
        for name, bands in other.by_class.items():
            if name in self.by_class or len(self.by_class) < 3:
                self.by_class[name] = _sum(self.by_class.get(name, []), bands)

    def positives(self, name: str) -> int:
        return sum(hits for _, hits in self.by_class.get(name, ()))

    def flagged(self, positive: str) -> list[AtThreshold]:
        events, rows = sum(n for n, _ in self.by_confidence), []
        for threshold, (n, hits) in zip(THRESHOLDS, _from_each_up(self.by_class.get(positive, []))):
            recall = ratio(hits, self.positives(positive))
            row = AtThreshold(threshold=threshold, flagged=n, share=ratio(n, events))
            row["precision"], row["recall"] = ratio(hits, n), recall
            rows.append(row)
        return rows

    def answered(self) -> list[AtThreshold]:
        events = sum(n for n, _ in self.by_confidence)
        return [
            AtThreshold(threshold=threshold, share=ratio(n, events), accuracy=ratio(right, n))
            for threshold, (n, right) in zip(CONFIDENCES, _from_each_up(self.by_confidence))
        ]


def _bands(thresholds: Sequence[float], probabilities: Floats, hits: Flags, sign: int) -> Bands:
    bands = np.searchsorted(thresholds, probabilities + TIE, "right")
    counts = (np.bincount(some, minlength=len(thresholds) + 1) for some in (bands, bands[hits]))
    return list(zip(*((sign * part).tolist() for part in counts)))


def _sum(ours: Bands, theirs: Bands) -> Bands:
    return [(a + c, b + d) for (a, b), (c, d) in zip(ours, theirs)] or ours or theirs


def _from_each_up(bands: Bands) -> list[Any]:
    return list(np.cumsum(bands[::-1], axis=0)[-2::-1].tolist())
