"""What a kind of attribute sees of the counts: those that a batch's values meet.

Counts are indexed by class, attribute and event, and other arrays by attribute and event. An axis
has one entry where all events have the same. Behind that may be several tenants, recent or lifetime
counts, and the earlier events of the batch. A kind's formulas are the same for all of these.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices, Integers
from stream_nb.common.lazy import lazy
from stream_nb.model.batch import Batch
from stream_nb.model.counts import COUNTED, SUMMED
from stream_nb.model.encoding import Encoded
from stream_nb.model.gather import Found, Gather
from stream_nb.model.past import Past
from stream_nb.model.table import run_starts, summed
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
_FEW_CODES = 500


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


class Examples(NamedTuple):
    """In a large batch most rows come many times. One example of each is enough to work on."""

    lines: Indices
    events: Indices
    """Where each example is, in an array that has a line for each attribute or pair."""
    places: Indices
    """The example that stands for each place of that array."""

    def pick(self, array: Any, lines: Indices | None = None) -> Any:
        """The examples' entries. `lines` has the array's line for each of ours, if they differ."""
        own = self.lines if lines is None else lines[self.lines]
        return array[..., own, self.events if array.shape[-1] > 1 else 0]

    def spread(self, by_example: Any) -> Any:
        return by_example.take(self.places, axis=-1)


class Gathered:
    """The counts for some attributes of one kind. A column is one of them for one tenant."""

    def __init__(
        self, gather: Gather, encoded: Encoded, names: tuple[str, ...], past: Past | None = None
    ) -> None:
        self.gather, self.encoded, self.names, self.past = gather, encoded, names, past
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

    @lazy
    def columns(self) -> Indices:
        """The number of each value's column."""
        return np.arange(0, self.size, len(self.gather.tenants))[:, None] + self.encoded.owners

    @lazy
    def units(self) -> Integers:
        """What one new event would add to each column's exact amounts."""
        return self.gather.units[self._column_owners]

    @lazy
    def present(self) -> Flags:
        return np.array([[value is not None for value in column] for column in self.values], bool)

    @lazy
    def symbols(self) -> Indices:
        return self.symbols_of(self.values)

    def symbols_of(self, values: Iterable[Sequence[Any]]) -> Indices:
        return self.encoded.symbols(self.names, values)

    def attributes_of(self, columns: Indices) -> Indices:
        """The place of each column's attribute."""
        return columns // len(self.gather.tenants)

    @lazy
    def column_symbols(self) -> Indices:
        return self.cached(Gathered._symbols_of_columns)[:, self.encoded.owners]

    @lazy
    def own(self) -> Floats:
        """The counts of each event's own value."""
        if not (examples := self.examples(self.symbols)):
            return self.of_rows(self.column_symbols, self.symbols)
        own = examples.pick(self.column_symbols), examples.pick(self.symbols)
        return np.asarray(examples.spread(self.of_examples(*own, examples)))

    @lazy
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
        if not self.past:
            return stored[:, :, self.encoded.owners]
        return self.each(stored.reshape(-1, self.size, 1), lengths() if lengths else self.present)

    def distinct(self, new: Callable[[], tuple[Indices, Indices]] | None = None) -> Indices:
        """How many values each column knows. `new` gives the column and event of unknown ones."""
        sizes = self.cached(Gathered._sizes_of_columns)[:, self.encoded.owners]
        if not self.past:
            return sizes
        columns, events = np.broadcast_arrays(self.columns, np.arange(self.encoded.batch.size))
        is_new = None if new else ~self.known & (self.symbols != MISSING)
        counted = new() if new else (columns[is_new], events[is_new])
        return sizes + self.past.count(counted, columns, events)

    def of_rows(self, firsts: Indices, seconds: Indices, counted: Flags | None = None) -> Floats:
        """The counts of a row for each event. It is `counted` there unless a symbol is missing."""
        rows = row_of(firsts, seconds)
        stored = self.gather.rows(rows, self.encoded.owners)
        if not self.past:
            return stored
        counted = (firsts != MISSING) & (seconds != MISSING) if counted is None else counted
        return self._with_past(stored, rows, counted)

    def examples(self, codes: Indices) -> Examples | None:
        """One of each code, if that spares work. Equal codes must meet equal counts."""
        if self.past or codes.size < _FEW_CODES or (span := codes.max() + 1) > 8 * codes.size:
            return None
        places = np.full(span, -1)
        places[codes.ravel()] = np.arange(codes.size)
        distinct = (places >= 0).nonzero()[0]
        lines, events = np.divmod(places[distinct], codes.shape[1])
        places[distinct] = np.arange(len(distinct))
        return Examples(lines, events, places[codes])

    def of_examples(self, firsts: Indices, seconds: Indices, examples: Examples) -> Floats:
        """The counts of a row for each example, by class and example."""
        owners = np.broadcast_to(self.encoded.owners, self.encoded.batch.size)[examples.events]
        return self.gather.rows(row_of(firsts, seconds)[None], owners)[:, 0]

    def each(self, stored: Floats, amounts: Any, buckets: Any = 0) -> Floats:
        """Gives each event its bucket of a figure that adds up over events.

        `stored` is indexed by class, column and bucket. Each event adds its amount to its bucket.
        """
        places = self.columns * stored.shape[2] + buckets
        found = stored.reshape(len(stored), -1).take(places, axis=1)
        return self._with_past(found, places, amounts) if self.past else found

    @property
    def contents(self) -> Contents:
        return self.cached(Gathered._contents_of_columns)

    def pooled(self, buckets: Any, size: int, factors: Any = 1.0) -> Floats:
        """Adds up the `contents` by class, column and bucket, each value times its factor."""
        columns, _, amounts = self.contents
        classes, span = len(amounts), self.size * size
        places = np.arange(0, classes * span, span)[:, None] + (columns * size + buckets)
        sums = np.bincount(places.ravel(), (amounts * factors).ravel(), classes * span)
        units = self.units.astype(float)[:, None]
        return np.asarray(sums.reshape(classes, self.size, size) / units)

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

    def were_counted(self, rows: Indices, events: Indices) -> Flags:
        known = self.gather.counts.has(rows)
        if self.past:
            symbols = second_of(rows)
            known |= self.past.count((symbols, events), symbols, events) > 0
        return known

    def _with_past(self, stored: Floats, groups: Indices, amounts: Any) -> Floats:
        assert self.past
        events = np.arange(self.encoded.batch.size)
        groups, events, amounts = np.broadcast_arrays(groups, events, amounts)
        stored = np.broadcast_to(stored, (len(stored), *groups.shape))
        flat = stored.reshape(len(stored), -1), groups.ravel(), events.ravel(), amounts.ravel()
        return self.past.sums(*flat).reshape(stored.shape)

    @lazy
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
        order = found.keys.argsort(kind="stable")  # They are nearly in order already.
        symbols = second_of(found.keys[order])
        is_first = run_starts(symbols)
        amounts = np.zeros((self.gather.width, np.count_nonzero(is_first)))
        amounts[found.places[order], is_first.cumsum() - 1] = found.amounts[order]
        values = self.gather.counts.vocabulary.meanings(symbols[is_first])
        return Contents(found.spans[order][is_first], values, amounts)
