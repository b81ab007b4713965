"""What `text` and `set` share: an event has a list of values, and each is evidence."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats, factorize
from stream_nb.model.attributes.base import Attribute, Learned
from stream_nb.model.attributes.frequencies import describe_frequencies, log_frequencies, smoothing
from stream_nb.model.tables import Label, WordCounts


class Multinomial(Attribute):
    table = WordCounts

    def evidence(
        self, table: WordCounts, value: list[str], classes: Sequence[Label], alpha: float
    ) -> list[float] | None:
        known = filter(None, (log_frequencies(table, word, classes, alpha) for word in value))
        return list(map(sum, zip(*known))) or None

    def evidence_column(
        self, table: WordCounts, values: Sequence[Any], classes: Sequence[Label], alpha: float
    ) -> tuple[Floats, Flags]:
        return sum_by_event(table, values, classes, smoothing(table, classes, alpha))

    def describe(
        self, counts: WordCounts, table: WordCounts, classes: Sequence[Label], alpha: float
    ) -> Learned:
        return describe_frequencies(counts, table, sorted(counts), classes, alpha)


def sum_by_event(
    table: WordCounts,
    values: Sequence[Any],
    classes: Sequence[Label],
    weigh: Callable[[Floats], Floats],
    unknown_too: bool = False,
) -> tuple[Floats, Flags]:
    """For each event the sum of `weigh(counts)` over its known words, and whether it has any."""
    distinct, codes = factorize(list(chain.from_iterable(filter(None, values))))
    counts, known = table.lookup(distinct, classes)
    known |= unknown_too
    by_class = np.where(known, weigh(counts).T, 0.0)
    events = np.repeat(np.arange(len(values)), [len(value or ()) for value in values])
    sums = [np.bincount(events, logs.take(codes), len(values)) for logs in by_class]
    return np.array(sums, float).T, np.bincount(events, known.take(codes), len(values)) > 0
