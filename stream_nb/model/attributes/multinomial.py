"""`text` and `set` are multinomials: an event has a list of words, and each word is evidence."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices, factorize
from stream_nb.model.attributes.base import SCALED, Attribute, Learned
from stream_nb.model.attributes.frequencies import (
    describe_frequencies,
    log_frequencies,
    log_shares_matrix,
)
from stream_nb.model.attributes.shift import Baseline, Shift, shift_of_frequencies
from stream_nb.model.calibration.lift import SHRINKAGE, Prior
from stream_nb.model.running import Past, RunningEvidence
from stream_nb.model.tables import Label, WordCounts, as_matrix

FEW_CLASSES = 8  # up to here a full row for each word is small, and quicker


class WordEvidence(NamedTuple):
    """A word's evidence for a class, as the sum of two functions."""

    of_count: Callable[[Floats, Indices], Floats]
    """It takes the word's counts in some classes, and the places of those classes."""
    of_total: Callable[[Floats], Floats] = np.zeros_like
    """It takes the word's count in all classes together."""

    @classmethod
    def log_frequency(
        cls, table: WordCounts, classes: Sequence[Label], alpha: float
    ) -> "WordEvidence":
        totals, distinct = as_matrix([table.totals], classes)[0], max(1, len(table))
        return cls(lambda counts, at: log_shares_matrix(counts, totals[at], distinct, alpha))

    @classmethod
    def log_lift(cls, prior: Prior) -> "WordEvidence":
        """The numerator and the denominator of `Prior.log_lift`."""
        shrinkage = SHRINKAGE * prior.unit
        return cls(
            lambda counts, at: np.log1p(counts / prior.shares[at] / shrinkage),
            lambda totals: -np.log1p(totals / shrinkage),
        )


def sum_by_event(
    table: WordCounts,
    values: Sequence[Any],
    classes: Sequence[Label],
    evidence: WordEvidence,
    unknown_too: bool = False,
) -> tuple[Floats, Floats]:
    """Adds up the evidence of each event's known words, and counts those words."""
    summed = _sum_dense if len(classes) <= FEW_CLASSES else _sum_sparse
    return summed(table, values, classes, evidence, unknown_too)


def _sum_dense(
    table: WordCounts,
    values: Sequence[Any],
    classes: Sequence[Label],
    evidence: WordEvidence,
    unknown_too: bool,
) -> tuple[Floats, Any]:
    distinct, codes = factorize(list(chain.from_iterable(filter(None, values))))
    counts, known = table.lookup(distinct, classes)
    known |= unknown_too
    logs = evidence.of_count(counts, np.arange(len(classes))).T + evidence.of_total(counts.sum(1))
    by_class = np.where(known, logs, 0.0)
    events = np.repeat(np.arange(len(values)), [len(value or ()) for value in values])
    sums = [np.bincount(events, logs.take(codes), len(values)) for logs in by_class]
    return np.array(sums, float).T, np.bincount(events, known.take(codes), len(values))


def _sum_sparse(
    table: WordCounts,
    values: Sequence[Any],
    classes: Sequence[Label],
    evidence: WordEvidence,
    unknown_too: bool,
) -> tuple[Floats, Any]:
    """Takes each word as unseen in every class, then corrects that where it has a count."""
    bags = [Counter(value) for value in values]
    distinct, codes = factorize(list(chain.from_iterable(bags)))
    repeats = _sparse(bags, codes, len(distinct))  # events by words
    known = np.fromiter(map(table.__contains__, distinct), bool, len(distinct)) | unknown_too
    rows, places = table.rows(distinct), {label: at for at, label in enumerate(classes)}
    columns = np.fromiter(map(places.get, chain.from_iterable(rows), repeat(len(classes))), np.intp)
    counts = _sparse(rows, columns, len(classes) + 1)[:, :-1]  # the last takes any other class

    unseen = evidence.of_count(np.zeros(len(classes)), np.arange(len(classes)))
    rules_out = np.isinf(unseen)  # as it does without smoothing
    unseen[rules_out] = 0.0
    words, common = repeats @ known, repeats @ evidence.of_total(counts.sum(axis=1))
    counts.data = evidence.of_count(counts.data, counts.indices) - unseen[counts.indices]
    sums = (repeats @ counts).toarray() + np.outer(words, unseen) + common[:, None]
    if rules_out.any():
        counts.data[:] = 1.0
        sums[rules_out & ((repeats @ counts).toarray() < words[:, None])] = -np.inf
    return sums, words


def _sparse(rows: Sequence[Mapping[Any, int]], columns: Indices, width: int) -> Any:
    """Makes a sparse matrix of the rows. `columns` has the column of each key of each row."""
    from scipy.sparse import csr_array  # slow to load, and most models never need it

    amounts = np.fromiter(chain.from_iterable(row.values() for row in rows), float, len(columns))
    return csr_array((amounts, columns, np.cumsum([0, *map(len, rows)])), (len(rows), width))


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
        logs, words = self._sums(table, values, classes, alpha)
        return logs, words > 0

    def recent_lifts(
        self, table: Any, recent: WordCounts, values: Sequence[Any], prior: Prior, past: Past
    ) -> Sequence[Floats]:
        logs = prior.centred(past.evidence(self, recent, values, prior.alpha))
        return [logs / np.sqrt(np.maximum(1, self.rows_needed(values)))[:, None]]

    def _both_terms(
        self, table: WordCounts, values: Sequence[Any], prior: Prior
    ) -> tuple[list[Floats], Flags]:
        """The words' evidence, and the same divided by the root of their number.

        The words of a text repeat each other, so a long text proves less than their sum says.
        """
        logs, words = self._sums(table, values, prior.classes, prior.alpha)
        logs = prior.centred(logs)
        return [logs, logs / np.sqrt(np.maximum(1, words))[:, None]], words > 0

    def _sums(
        self, table: WordCounts, values: Sequence[Any], classes: Sequence[Label], alpha: float
    ) -> tuple[Floats, Floats]:
        evidence = WordEvidence.log_frequency(table, classes, alpha)
        unseen_too = not self.skips_unseen and bool(alpha and len(table))
        return sum_by_event(table, values, classes, evidence, unseen_too)

    def shown_shares(self, table: WordCounts, events: int) -> Mapping[str, float]:
        """A scaled term is shown as it counts for a text of the usual length."""
        parts = sum(not part.endswith(SCALED) for part in self.terms)
        words = max(1.0, sum(table.totals.values()) / max(1, events) / parts)
        return {part: words**-0.5 if part.endswith(SCALED) else 1.0 for part in self.terms}

    def running_evidence(
        self, table: WordCounts, values: Sequence[Any], past: Past, alpha: float
    ) -> Floats:
        bags = [Counter(value) for value in values]
        events = np.repeat(np.arange(len(bags)), list(map(len, bags)))
        repeats = np.fromiter(chain.from_iterable(bag.values() for bag in bags), float)
        distinct, codes = factorize(list(chain.from_iterable(bags)))
        stored, known = table.lookup(distinct, past.classes)
        is_new, added = past.news(codes, ~known[codes], events)
        sizes = np.maximum(1, len(table) + added)[:, None]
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
        """This is an estimate, since words are counted and events are not.

        Lengths vary widely, so the recent share is taken unless half of the words are gone.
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
