"""How far a piece of evidence moved the leading class's probability, with any number of classes.

The log odds of one class against all others are no sum of the evidence. But they change by exactly
the leader's evidence less a weighted mean of its rivals', if each rival weighs the logarithmic mean
of its share among the rivals before and after. So the moves add up.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.model.model import TenantModel
from stream_nb.model.scores import Explanation

CERTAIN = 1000.0
"""A move of this size stands for an infinite one."""


class Contrast:
    def __init__(self, answer: Explanation, model: TenantModel | None) -> None:
        """It starts from the classes' shares of the events, or without a model from the prior."""
        self.classes = answer.ranked()
        terms = [answer.prior, *answer.evidence.values()]
        given = np.array([[logs[label] for label in self.classes] for logs in terms])
        self._floor = -4 * CERTAIN - 2 * abs(given[np.isfinite(given)]).sum()
        self.start = self.logs(answer.prior)
        if model:
            self.start = self.logs_of_shares(model.class_counts)
        end = sum(map(self.logs, terms[1:]), self.logs(answer.prior))
        self.weights = np.append(1.0, -_mean_shares(self.start[1:], end[1:]))
        """What each class's evidence is multiplied by. The leader comes first."""

    @property
    def start_odds(self) -> float:
        return float(self.start[0] - np.logaddexp.reduce(self.start[1:]))

    def logs(self, by_class: Mapping[Any, float]) -> Floats:
        return np.array([max(by_class[label], self._floor) for label in self.classes])

    def logs_of_shares(self, events: Mapping[Any, float]) -> Floats:
        counts = np.array([events.get(label, 0) for label in self.classes])
        return np.asarray(np.log(np.maximum(counts / counts.sum(), 1e-30)))

    def move(self, logs: Floats) -> float:
        return float(self.weights @ logs)


def _mean_shares(before: Floats, after: Floats) -> Floats:
    before, after = before - np.logaddexp.reduce(before), after - np.logaddexp.reduce(after)
    gaps = np.maximum(abs(after - before), 1e-12)
    means: Floats = np.exp(np.maximum(before, after)) * -np.expm1(-gaps) / gaps
    return means / float(means.sum())
