"""What `text` and `set` share: an event has a list of values, and each is evidence."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats, factorize
from stream_nb.model.attributes.base import Attribute, Learned
from stream_nb.model.attributes.frequencies import (
    describe_frequencies,
    log_frequencies,
    log_shares_matrix,
)
from stream_nb.model.attributes.shift import Baseline, Shift, shift_of_frequencies
from stream_nb.model.attributes.word_sums import WordEvidence, sum_by_event
from stream_nb.model.running import Past, RunningEvidence
from stream_nb.model.tables import Label, WordCounts, as_matrix

_ENOUGH_FOR_A_LENGTH = 30  # events
_RARE = 3  # a new word often comes a few times in one text
FEW_CELLS = 5000
"""With up to this many words times classes, plain Python is quicker than arrays."""


class Multinomial(Attribute, RunningEvidence):
    table = WordCounts
    skips_unseen = True

    def evidence(
        self, table: WordCounts, value: list[str], classes: Sequence[Label], alpha: float
    ) -> list[float] | None:
        if len(value) * len(classes) > FEW_CELLS:
            return super().evidence(table, value, classes, alpha)
        known = filter(None, (log_frequencies(table, word, classes, alpha) for word in value))
        return list(map(sum, zip(*known))) or None

    def evidence_column(
        self, table: WordCounts, values: Sequence[Any], classes: Sequence[Label], alpha: float
    ) -> tuple[Floats, Flags]:
        evidence = WordEvidence.log_frequency(table, classes, alpha)
        unseen_too = not self.skips_unseen and bool(alpha and len(table))
        return sum_by_event(table, values, classes, evidence, unseen_too)

    def running_evidence(
        self, table: WordCounts, values: Sequence[Any], past: Past, alpha: float
    ) -> Floats:
        bags = [Counter(value) for value in values]
        events = np.repeat(np.arange(len(bags)), list(map(len, bags)))
        repeats = np.fromiter(chain.from_iterable(bag.values() for bag in bags), float)
        distinct, codes = factorize(list(chain.from_iterable(bags)))
        stored, known = table.lookup(distinct, past.classes)
        is_new = (np.diff(np.maximum.accumulate(codes), prepend=-1) > 0) & ~known[codes]
        new_words = np.bincount(events, is_new, len(bags)).astype(np.intp)
        sizes = np.maximum(1, len(table) + new_words.cumsum() - new_words)[events, None]
        lengths = np.array([bag.total() for bag in bags], float)
        totals = past.sums(as_matrix([table.totals], past.classes), lengths)[events]
        counts = past.sums(stored[codes], repeats, codes, events)
        used = ~is_new if self.skips_unseen else totals.any(axis=1)
        logs = log_shares_matrix(counts, totals, sizes, alpha) * (repeats * used)[:, None]
        evidence, starts = np.zeros((len(bags), len(past.classes))), np.diff(events, prepend=-1) > 0
        evidence[events[starts]] = np.add.reduceat(logs, np.flatnonzero(starts))
        return evidence

    def rows_needed(self, values: Sequence[Any]) -> Sequence[int]:
        return [len(value or ()) for value in values]

    def learned_presence(self, baseline: Baseline, values: Sequence[Any], events: int) -> float:
        """An estimate, since words are counted and events are not.

        Lengths vary widely, so it is as in the recent events unless half of the words are gone.
        """
        table, now, found = baseline.table, len(values) / events, sum(map(len, values))
        words: float = sum(table.totals.values()) / baseline.weight
        words += table.over_limit / baseline.events
        if not words:
            return 0.0
        if found / events >= words / 2:
            return now
        if len(values) >= _ENOUGH_FOR_A_LENGTH:
            return min(1.0, words * len(values) / found)
        if words >= 1:
            return 1.0
        commonest: int = max((sum(row.values()) for _, row in table.items()), default=0)
        return max(now, commonest / baseline.weight)

    def shift(self, baseline: Baseline, values: Sequence[Any], learned: float) -> Shift:
        # One event's words go together, so the sample is of events, and long ones weigh more.
        lengths = np.array(list(map(len, values)), float)
        worth = float(lengths.mean() ** 2 / (lengths**2).mean())
        sizes = worth * learned, worth * len(values)
        return shift_of_frequencies(baseline, Counter(chain.from_iterable(values)), sizes, _RARE)

    def describe(
        self, counts: WordCounts, table: WordCounts, classes: Sequence[Label], alpha: float
    ) -> Learned:
        return describe_frequencies(counts, table, sorted(counts), classes, alpha)
