"""What came before each event of a batch, for a model that forgets.

With a short half-life the model changes within a few events, so grading a batch against the counts
from before it would be unfair, and grading a few events at a time is slow. Running sums give each
event the counts that it would have met, all at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices
from stream_nb.model.tables import Label


class Past:
    """Its sums are on a scale where the latest event so far weighs 1."""

    def __init__(
        self, classes: Sequence[Label], truths: Indices, ages: Floats, unit: float
    ) -> None:
        """`truths` has each event's column. `ages` are in half-lives after the counts' time."""
        self.classes = classes
        clock = np.maximum.accumulate(np.concatenate([[0.0], ages]))
        self._before, self._after = clock[:-1], clock[1:]
        self._weights = np.exp2(ages - self._after)[:, None] * (
            truths[:, None] == np.arange(len(classes))
        )
        self._faded = np.exp2(-self._before)[:, None] / unit

    def sums(
        self, stored: Floats, amounts: Floats | Flags, groups: Indices | None = None
    ) -> Floats:
        """For each event and class: `stored`, plus the amounts of its group's earlier events."""
        groups = np.zeros(len(amounts), np.intp) if groups is None else groups
        order = groups.argsort(kind="stable")
        sums, after = (self._weights * amounts[:, None])[order], self._after[order]
        follows = np.diff(groups[order]) == 0
        # A prefix scan: each round doubles how far back an event's sum reaches.
        kept, reach = follows * np.exp2(after[:-1] - after[1:]), 1
        while kept.any():
            sums[reach:] += kept[:, None] * sums[:-reach]
            kept, reach = kept[reach:] * kept[:-reach], 2 * reach
        fading = np.exp2(np.where(follows, after[:-1] - self._before[order[1:]], -np.inf))
        earlier: Floats = stored * self._faded
        earlier[order[1:]] += fading[:, None] * sums[:-1]
        return earlier


class RunningEvidence(ABC):
    """A kind of attribute that can give its evidence from running sums."""

    @abstractmethod
    def running_evidence(
        self, table: Any, values: Sequence[Any], past: Past, alpha: float
    ) -> Floats:
        """As `evidence_column`, but as if each value had been learned before the next."""
