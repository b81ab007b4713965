"""What a kind with words sees of the counts. Each word of an event has a row of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices
from stream_nb.common.lazy import lazy
from stream_nb.model.gather import FEW_CLASSES, Found
from stream_nb.model.gathered import Gathered
from stream_nb.model.table import run_starts, summed
from stream_nb.model.vocabulary import ROW_LENGTH, SYMBOLS, row_of

_FEW_CELLS = 50_000  # Up to so many words times classes, a full row for each word is quicker.


class Words:
    """The words of a batch's events, as one list, and the counts that they meet."""

    def __init__(self, counts: Gathered, texts: Sequence[Any]) -> None:
        self._counts, self._gather, self._past = counts, counts.gather, counts.past
        self._size = len(texts)
        symbols, self._events = counts.encoded.words(counts.names[0], texts)
        self._repeats = np.ones(len(symbols), int)
        if counts.past:  # A word must not meet its own copy among the earlier ones.
            both, self._repeats = summed(self._events * SYMBOLS + symbols)
            self._events, symbols = np.divmod(both, SYMBOLS)
        self._owners = np.broadcast_to(counts.encoded.owners, len(texts))[self._events]
        columns = np.broadcast_to(counts.column_symbols[0], len(texts))[self._events]
        self._rows = row_of(columns, symbols)

    @lazy
    def known(self) -> Flags:
        """Whether each word was ever counted, even if its weight is gone."""
        if self._past:
            return self._counts.were_counted(self._rows, self._events)
        rows, _, places = self._distinct_rows
        return self._gather.counts.has(rows)[places]

    def new(self) -> tuple[Indices, Indices]:
        """The column and the event of each unknown word."""
        return self._owners[~self.known], self._events[~self.known]

    def total(self, by_word: Any) -> Floats:
        """Adds up a figure over each event's words. A word that is repeated counts again."""
        return np.bincount(self._events, self._repeats * by_word, self._size).astype(float)

    def in_all_classes(self) -> Floats:
        found, (rows, _, places) = self._cells, self._distinct_rows
        return np.bincount(found.spans, self._amounts, len(rows)).astype(float)[places]

    def log_product(self, smoothing: Any, chosen: Flags) -> Floats:
        """The sum of log(count + smoothing) over each event's chosen words, by class and event."""
        smoothing = np.broadcast_to(smoothing, (self._gather.width, self._size))
        is_small = len(smoothing) <= FEW_CLASSES or len(smoothing) * len(chosen) <= _FEW_CELLS
        if not (self._past or is_small):
            return self._sparse_log_product(smoothing, chosen)
        counts = self._gather.rows(self._rows[None], self._owners)[:, 0]
        if self._past:
            counts = self._past.sums(counts, self._rows, self._events, self._repeats)
        logs = np.where(chosen, np.log(counts + smoothing[:, self._events]), 0.0) * self._repeats
        products, starts = np.zeros(smoothing.shape), run_starts(self._events).nonzero()[0]
        products[:, self._events[starts]] = np.add.reduceat(logs, starts, axis=1)
        return products

    def _sparse_log_product(self, smoothing: Floats, chosen: Flags) -> Floats:
        """Takes each word as unseen in every class, then corrects that where it has a count."""
        from scipy.sparse import csr_array  # It is slow to load, and most models never need it.

        found, (rows, firsts, places) = self._cells, self._distinct_rows
        repeats = csr_array(
            (self._repeats * chosen, (self._events, places)), (self._size, len(rows)), float
        )

        def by_event(by_cell: Floats) -> Floats:
            cells = csr_array((by_cell, (found.spans, found.places)), (len(rows), len(smoothing)))
            return np.asarray((repeats @ cells).toarray().T)

        words, is_smoothed = self.total(chosen), smoothing.all()
        if not is_smoothed:  # A word that a class has not had then rules it out.
            products = by_event(np.log(self._amounts))
            return np.where(by_event(np.ones(len(found.spans))) < words, -np.inf, products)
        of_cells = smoothing[found.places, self._events[firsts][found.spans]]
        return by_event(np.log1p(self._amounts / of_cells)) + words * np.log(smoothing)

    @lazy
    def _distinct_rows(self) -> tuple[Indices, Indices, Indices]:
        """The rows, where each comes first, and the place of each word's row."""
        return np.unique(self._rows, return_index=True, return_inverse=True)

    @lazy
    def _cells(self) -> Found:
        rows, firsts, _ = self._distinct_rows
        return self._gather.spans(rows, ROW_LENGTH, self._owners[firsts])

    @lazy
    def _amounts(self) -> Floats:
        """The counts of the `_cells`, in events."""
        owners = self._owners[self._distinct_rows[1]][self._cells.spans]
        units = self._gather.units.astype(float)[owners]
        return np.asarray(self._cells.amounts.astype(float) / units)
