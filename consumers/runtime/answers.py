"""What the model has answered, as metrics: its classes, its abstentions and its confidence."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from stream_nb.common.arrays import Indices
from stream_nb.formats.predictions.record import Predicted

MOST_CLASSES = 100
"""Each class is a series in Prometheus, so only the first ones that are predicted get their own."""
_OTHER = "(other)"
_BOUNDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


@dataclass(eq=False)
class Answers(Collector):
    """A tally of predictions. Prometheus's own histogram would take them one at a time."""

    classes: Counter[str] = field(default_factory=Counter)
    abstained: int = 0
    bands: Indices = field(default_factory=lambda: np.zeros(len(_BOUNDS) + 1, np.intp))
    """How many confidences were up to each bound, and above the one before it."""
    confidence: float = 0.0
    """The sum of the confidences."""

    @classmethod
    def of(cls, predicted: Predicted, has_tenants: bool) -> "Answers":
        classes: Counter[Any] = Counter(predicted.classes)
        del classes[None]
        if has_tenants:  # A class's name is its tenant's own data.
            classes = Counter({_OTHER: classes.total()})
        bands = np.searchsorted(_BOUNDS, predicted.confidences)
        in_bands = np.bincount(bands, minlength=len(_BOUNDS) + 1)
        abstained = len(bands) - classes.total()
        return cls(classes, abstained, in_bands, float(predicted.confidences.sum()))

    def merge(self, other: "Answers") -> None:
        classes = self.classes.copy()  # Another thread may be reading the old ones.
        for name, count in other.classes.items():
            has_room = name in classes or len(classes) < MOST_CLASSES
            classes[name if has_room else _OTHER] += count
        self.classes, self.bands = classes, self.bands + other.bands
        self.abstained += other.abstained
        self.confidence += other.confidence

    def collect(self) -> Iterator[Metric]:
        by_class = CounterMetricFamily(
            "stream_nb_predictions", "Predictions made", labels=["class"]
        )
        for name, count in self.classes.items():
            by_class.add_metric([str(name)], count)
        yield by_class
        yield CounterMetricFamily(
            "stream_nb_abstentions", "Events that were not answered", self.abstained
        )
        buckets = list(zip([*map(str, _BOUNDS), "+Inf"], self.bands.cumsum().tolist()))
        meaning = "The probability of the likeliest class"
        yield HistogramMetricFamily("stream_nb_confidence", meaning, buckets, self.confidence)
