"""What a kind of attribute sees of the counts: those that a batch's values meet.

Counts are indexed by class, attribute and event, and other arrays by attribute and event. An axis
has one entry where all events have the same. Behind that may be several tenants, recent or lifetime
counts, and the earlier events of the batch. A kind's formulas are the same for all of these.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices, Integers
from stream_nb.model.batch import Batch
from stream_nb.model.counts import COUNTED, SUMMED
from stream_nb.model.encoding import Encoded
from stream_nb.model.gather import FEW_CLASSES, Found, Gather
from stream_nb.model.past import Past
from stream_nb.model.table import summed
from stream_nb.model.vocabulary import (
    FIRST_SUM,
    FIRST_SYMBOL,
    MISSING,
    ROW_LENGTH,
    SQUARES,
    SYMBOLS,
    TOTAL,
    row_of,
    second_of,
)

T = TypeVar("T")
_FEW_CELLS = 50_000  # Up to so many words times classes, a full row for each word is quicker.


class Contents(NamedTuple):
    """Every value that some columns have counted, with its counts by class."""

    columns: Indices
    values: Any
    amounts: Floats
    """They are indexed by class and value, and are on the scale of the columns' `units`."""


class Moments(NamedTuple):
    """Exact sums by class and column, on the scale of the columns' `units`."""

    n: Integers
    squares: Integers
    sums: Integers
    """It has one more axis at the end, for the dimensions."""


class Gathered:
    """The counts for some attributes of one kind. A column is one of them for one tenant."""

    def __init__(
        self, gather: Gather, encoded: Encoded, names: tuple[str, ...], past: Past | None = None
    ) -> None:
        self.gather, self.encoded, self.names, self._past = gather, encoded, names, past
        self.values = list(map(encoded.values, names))
        self.size = len(names) * len(gather.tenants)
        """How many columns there are."""

    def at(self, values: list[Any]) -> "Gathered":
        """The counts that other values would meet. It is for one attribute of one tenant."""
        (name,), (tenant,) = self.names, self.gather.tenants
        batch = Batch(len(values), {name: values}, tenants=[tenant.name] * max(1, len(values)))
        return Gathered(self.gather, Encoded(tenant.vocabulary, batch, grows=False), self.names)

    def cached(self, make: Callable[["Gathered"], T]) -> T:
        """Keeps something that follows from the columns alone, until the counts change."""
        return self.gather.cached((self.names, make), lambda: make(self))

    @cached_property
    def columns(self) -> Indices:
        """The number of each value's column."""
        return np.arange(0, self.size, len(self.gather.tenants))[:, None] + self.encoded.owners

    @cached_property
    def units(self) -> Integers:
        """What one new event would add to each column's exact amounts."""
        return self.gather.units[self._column_owners]

    @cached_property
    def present(self) -> Flags:
        return np.array([[value is not None for value in column] for column in self.values], bool)

    @cached_property
    def symbols(self) -> Indices:
        return self.encoded.symbols(self.names, self.values)

    @cached_property
    def column_symbols(self) -> Indices:
        return self.cached(Gathered._symbols_of_columns)[:, self.encoded.owners]

    @cached_property
    def own(self) -> Floats:
        """The counts of each event's own value."""
        return self.of_rows(self.column_symbols, self.symbols)

    @cached_property
    def known(self) -> Flags:
        """Whether each value was ever counted, even if its weight is gone."""
        if not self.gather.counts.half_life:
            return np.asarray(self.own.any(axis=0))
        rows = row_of(self.column_symbols, self.symbols)
        events = np.indices(rows.shape)[1]
        known = self.were_counted(rows.ravel(), events.ravel()).reshape(rows.shape)
        return np.asarray(known & (self.symbols != MISSING))

    def totals(self, lengths: Callable[[], Any] | None = None) -> Floats:
        """How many values each column has counted. Each event has one, or has these `lengths`."""
        stored = self.cached(Gathered._totals_of_columns)
        if not self._past:
            return stored[:, :, self.encoded.owners]
        return self.each(stored.reshape(-1, self.size, 1), lengths() if lengths else self.present)

    def distinct(self, new: Callable[[], tuple[Indices, Indices]] | None = None) -> Indices:
        """How many values each column knows. `new` gives the column and event of unknown ones."""
        sizes = self.cached(Gathered._sizes_of_columns)[:, self.encoded.owners]
        if not self._past:
            return sizes
        columns, events = np.broadcast_arrays(self.columns, np.arange(self.encoded.batch.size))
        is_new = None if new else ~self.known & (self.symbols != MISSING)
        counted = new() if new else (columns[is_new], events[is_new])
        return sizes + self._past.count(counted, columns, events)

    def of_rows(self, firsts: Indices, seconds: Indices, counted: Flags | None = None) -> Floats:
        """The counts of a row for each event. It is `counted` there unless a symbol is missing."""
        rows = row_of(firsts, seconds)
        stored = self.gather.rows(rows, self.encoded.owners)
        if not self._past:
            return stored
        counted = (firsts != MISSING) & (seconds != MISSING) if counted is None else counted
        return self._with_past(stored, rows, counted)

    def each(self, stored: Floats, amounts: Any, buckets: Any = 0) -> Floats:
        """Gives each event its bucket of a figure that adds up over events.

        `stored` is indexed by class, column and bucket. Each event adds its amount to its bucket.
        """
        places = self.columns * stored.shape[2] + buckets
        found = stored.reshape(len(stored), -1).take(places, axis=1)
        return self._with_past(found, places, amounts) if self._past else found

    @property
    def contents(self) -> Contents:
        return self.cached(Gathered._contents_of_columns)

    def pooled(self, buckets: Any, size: int, factors: Any = 1.0) -> Floats:
        """Adds up the `contents` by class, column and bucket, each value times its factor."""
        columns, _, amounts = self.contents
        classes, span = len(amounts), self.size * size
        places = np.arange(0, classes * span, span)[:, None] + (columns * size + buckets)
        sums = np.bincount(places.ravel(), (amounts * factors).ravel(), classes * span)
        return np.asarray(
            sums.reshape(classes, self.size, size) / self.units.astype(float)[:, None]
        )

    def moments(self, dimensions: int, are_large: bool) -> Moments:
        columns, owners = self.cached(Gathered._symbols_of_columns).ravel(), self._column_owners
        n = self.gather.exact(row_of(columns[None], TOTAL), owners)[:, 0]
        squares = self.gather.exact(row_of(columns[None], SQUARES), owners, SUMMED)[:, 0]
        rows = row_of(columns, FIRST_SUM + np.arange(dimensions)[:, None])
        sums = self.gather.exact(rows, owners, SUMMED if are_large else COUNTED)
        return Moments(n, squares, sums.swapaxes(1, 2))

    def by_value(self, place: int | None = None) -> tuple[Any, Floats]:
        """All values of a single column, with their counts in one class or in all together."""
        found = self._cells_of_columns()
        chosen = slice(None) if place is None else found.places == place
        symbols, amounts = summed(second_of(found.keys[chosen]), found.amounts[chosen])
        values = self.gather.counts.vocabulary.meanings(symbols)
        return values, amounts.astype(float) / float(self.units[0])

    def words(self, texts: Sequence[Any]) -> "Words":
        """The counts of these events' words. It is for one attribute."""
        return Words(self, texts, self._past)

    def were_counted(self, rows: Indices, events: Indices) -> Flags:
        known = self.gather.counts.has(rows)
        if self._past:
            symbols = second_of(rows)
            known |= self._past.count((symbols, events), symbols, events) > 0
        return known

    def _with_past(self, stored: Floats, groups: Indices, amounts: Any) -> Floats:
        assert self._past
        events = np.arange(self.encoded.batch.size)
        groups, events, amounts = np.broadcast_arrays(groups, events, amounts)
        stored = np.broadcast_to(stored, (len(stored), *groups.shape))
        flat = stored.reshape(len(stored), -1), groups.ravel(), events.ravel(), amounts.ravel()
        return self._past.sums(*flat).reshape(stored.shape)

    @cached_property
    def _column_owners(self) -> Indices:
        return np.arange(self.size) % len(self.gather.tenants)

    def _symbols_of_columns(self) -> Indices:
        return self.encoded.columns(self.names)

    def _totals_of_columns(self) -> Floats:
        rows = row_of(self.cached(Gathered._symbols_of_columns), TOTAL)
        return self.gather.rows(rows, np.arange(len(self.gather.tenants)))

    def _sizes_of_columns(self) -> Indices:
        columns = self.cached(Gathered._symbols_of_columns)
        return self.gather.counts.sizes.get(row_of(columns, columns))

    def _cells_of_columns(self) -> Found:
        starts = row_of(self.cached(Gathered._symbols_of_columns).ravel(), FIRST_SYMBOL)
        length = (SYMBOLS - FIRST_SYMBOL) * ROW_LENGTH
        return self.gather.spans(starts, length, self._column_owners)

    def _contents_of_columns(self) -> Contents:
        found = self._cells_of_columns()
        symbols, firsts, places = np.unique(second_of(found.keys), True, True)
        amounts = np.zeros((self.gather.width, len(symbols)))
        amounts[found.places, places] = found.amounts
        values = self.gather.counts.vocabulary.meanings(symbols)
        return Contents(found.spans[firsts], values, amounts)


class Words:
    """The distinct words of each event of a batch, as one list, and the counts that they meet."""

    def __init__(self, counts: Gathered, texts: Sequence[Any], past: Past | None) -> None:
        self._counts, self._gather, self._past, self._size = counts, counts.gather, past, len(texts)
        symbols, events = counts.encoded.words(counts.names[0], texts)
        both, self._repeats = summed(events * SYMBOLS + symbols)
        self._events, symbols = np.divmod(both, SYMBOLS)
        self._owners = np.broadcast_to(counts.encoded.owners, len(texts))[self._events]
        columns = np.broadcast_to(counts.column_symbols[0], len(texts))[self._events]
        self._rows = row_of(columns, symbols)

    @cached_property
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
        events, sums = summed(self._events, logs.T)
        products = np.zeros(smoothing.shape)
        products[:, events] = sums.T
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

    @cached_property
    def _distinct_rows(self) -> tuple[Indices, Indices, Indices]:
        """The rows, where each comes first, and the place of each word's row."""
        return np.unique(self._rows, return_index=True, return_inverse=True)

    @cached_property
    def _cells(self) -> Found:
        rows, firsts, _ = self._distinct_rows
        return self._gather.spans(rows, ROW_LENGTH, self._owners[firsts])

    @cached_property
    def _amounts(self) -> Floats:
        """The counts of the `_cells`, in events."""
        owners = self._owners[self._distinct_rows[1]][self._cells.spans]
        units = self._gather.units.astype(float)[owners]
        return np.asarray(self._cells.amounts.astype(float) / units)
