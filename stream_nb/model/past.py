"""Running sums, which give each event of a batch the counts that it would have met in its turn.

Scoring a whole batch with the counts from before it is unfair to a model that is small or forgets
quickly. Scoring and learning one event at a time is fair but slow. Running sums are both.
"""

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices


class Past:
    """The events that come before each event of a batch.

    Its sums are on a scale where the latest event so far weighs 1.
    """

    def __init__(self, truths: Indices, ages: Floats, owners: Indices) -> None:
        """`truths` has the place of each event's class, or -1 if it adds nothing to the counts.

        `ages` has its time, in half-lives after that of its owner's counts.
        """
        ages = np.where(truths < 0, -np.inf, ages)
        self._truths, self._before = truths, _latest_before(ages, owners)
        self._after = np.maximum(self._before, ages)
        self._weights = np.exp2(ages - self._after)

    def without_ages(self) -> "Past":
        """The same events, for counts in which all weigh the same."""
        return Past(self._truths, np.zeros(len(self._truths)), np.zeros(1, np.intp))

    def sums(self, stored: Floats, groups: Indices, events: Indices, amounts: Floats) -> Floats:
        """For each class and amount: `stored`, plus the earlier amounts of the same group."""
        order = groups.argsort(kind="stable")
        ordered, follows = events[order], np.diff(groups[order]) == 0
        sums, after = np.zeros((len(order), len(stored))), self._after[ordered]
        sums[np.arange(len(order)), self._truths[ordered]] = self._weights[ordered] * amounts[order]
        # This is a prefix scan: each round doubles how far back a sum reaches.
        kept, reach = follows * np.exp2(np.minimum(0, after[:-1] - after[1:])), 1
        while len(reaching := np.flatnonzero(kept)):
            span = slice(reaching[0], reaching[-1] + 1)
            sums[reach:][span] += kept[span, None] * sums[:-reach][span]
            kept, reach = kept[reach:] * kept[:-reach], 2 * reach
        fading = np.exp2(np.where(follows, after[:-1] - self._before[ordered[1:]], -np.inf))
        earlier: Floats = stored * np.exp2(-self._before[events])
        earlier[:, order[1:]] += fading * sums[:-1].T
        return earlier

    def count(self, counted: tuple[Indices, Indices], groups: Indices, events: Indices) -> Indices:
        """How many of the `counted` groups and events are of each group, and earlier than each."""
        size, (counted_groups, counted_events) = len(self._truths), counted
        is_learned: Flags = self._truths[counted_events] >= 0
        turns = np.sort((counted_groups * size + counted_events)[is_learned])
        earlier: Indices = turns.searchsorted(groups * size + events)
        return earlier - turns.searchsorted(groups * size)


def _latest_before(ages: Floats, owners: Indices) -> Floats:
    """The age of the latest event of the same owner before each, or 0 if that is later."""
    if len(owners) == 1 or not ages.max() > 0:
        return np.maximum.accumulate(np.concatenate([[0.0], ages[:-1]]))
    latest, found = dict[int, float](), []
    for owner, age in zip(owners.tolist(), ages.tolist()):
        found.append(latest.get(owner, 0.0))
        latest[owner] = max(found[-1], age)
    return np.array(found)
