"""Running sums, which give each event of a batch the counts that it would have met in its turn.

Scoring a whole batch with the counts from before it is unfair to a model that is small or forgets
quickly. Scoring and learning one event at a time is fair but slow. Running sums are both.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices
from stream_nb.model.tables import Label


class Past:
    """The events that come before each event of a batch.

    Its sums are on a scale where the latest event so far weighs 1.
    """

    def __init__(
        self, classes: Sequence[Label], truths: Indices, ages: Floats, unit: float
    ) -> None:
        """`truths` has each event's class, or -1 if it adds nothing to the counts.

        `ages` has its time, in half-lives after that of the counts.
        """
        self.classes, ages = classes, np.where(truths < 0, -np.inf, ages)
        clock = np.maximum.accumulate(np.concatenate([[0.0], ages]))
        self._before, self._after = clock[:-1], clock[1:]
        self.truths, self._weights, self.unit = truths, np.exp2(ages - self._after), unit

    def sums(
        self,
        stored: Floats,
        amounts: Floats | Flags,
        groups: Indices | None = None,
        events: Indices | None = None,
    ) -> Floats:
        """For each amount and class: `stored`, plus the earlier amounts of the same group.

        There is one amount for each event, unless `events` names the event of each.
        """
        events = np.arange(len(amounts)) if events is None else events
        groups = np.zeros(len(amounts), np.intp) if groups is None else groups
        order = groups.argsort(kind="stable")
        ordered, follows = events[order], np.diff(groups[order]) == 0
        sums, after = np.zeros((len(order), len(self.classes))), self._after[ordered]
        sums[np.arange(len(order)), self.truths[ordered]] = self._weights[ordered] * amounts[order]
        # This is a prefix scan: each round doubles how far back a sum reaches.
        kept, reach = follows * np.exp2(np.minimum(0, after[:-1] - after[1:])), 1
        while len(reaching := np.flatnonzero(kept)):
            span = slice(reaching[0], reaching[-1] + 1)
            sums[reach:][span] += kept[span, None] * sums[:-reach][span]
            kept, reach = kept[reach:] * kept[:-reach], 2 * reach
        fading = np.exp2(np.where(follows, after[:-1] - self._before[ordered[1:]], -np.inf))
        earlier: Floats = stored * (np.exp2(-self._before[events]) / self.unit)[:, None]
        earlier[order[1:]] += fading[:, None] * sums[:-1]
        return earlier

    def turns(self) -> Iterator[tuple[int, float, float]]:
        """For sums too large for `sums`: each event's class, what it leaves of the sums before it,
        and its own weight."""
        kept = np.exp2(self._before - self._after)
        return zip(self.truths.tolist(), kept.tolist(), self._weights.tolist())

    def news(self, codes: Indices, unknown: Flags, events: Indices) -> tuple[Flags, Indices]:
        """Which values are still unseen at their turn, and how many had been added before each."""
        first = np.full(codes.max(initial=0) + 1, len(self.truths))
        learned = unknown & (self.truths[events] >= 0)
        np.minimum.at(first, codes[learned], events[learned])
        return unknown & (events <= first[codes]), np.sort(first).searchsorted(events)

    def evidence(self, kind: Any, table: Any, values: Sequence[Any], alpha: float) -> Floats:
        """log P(value | class) for a kind of attribute. `alpha` is on the scale of the sums."""
        found: Floats = kind.running_evidence(table, values, self, alpha)
        return found


class NoPast(Past):
    """Stands in for a `Past` where a batch is only scored, so that no event sees another."""

    def __init__(self, classes: Sequence[Label], unit: float) -> None:
        self.classes, self.unit = classes, unit

    def sums(
        self,
        stored: Floats,
        amounts: Floats | Flags,
        groups: Indices | None = None,
        events: Indices | None = None,
    ) -> Floats:
        return np.broadcast_to(stored / self.unit, (len(amounts), len(self.classes)))

    def evidence(self, kind: Any, table: Any, values: Sequence[Any], alpha: float) -> Floats:
        found: Floats = kind.evidence_column(table, values, self.classes, alpha * self.unit)[0]
        return found


class RunningEvidence(ABC):
    """A kind of attribute that can give its evidence from running sums."""

    @abstractmethod
    def running_evidence(
        self, table: Any, values: Sequence[Any], past: Past, alpha: float
    ) -> Floats:
        """Gives what `evidence_column` would, if each value were learned before the next."""

    def rows_needed(self, values: Sequence[Any]) -> Sequence[int]:
        """How many rows of a table each value can count in."""
        return [1] * len(values)
