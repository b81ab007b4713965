"""A tally is what some events add to the counts. It is how events become cells."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stream_nb.common.arrays import Flags, Indices, Integers, add_to, all_of
from stream_nb.model.attributes.base import Summed
from stream_nb.model.batch import Batch
from stream_nb.model.counts import COUNTED, SUMMED, Counts
from stream_nb.model.encoding import Encoded
from stream_nb.model.features import Group, Layout
from stream_nb.model.forgetting import KEPT_ERAS, Clock, weight_at
from stream_nb.model.table import NO_CELLS, Cells, summed
from stream_nb.model.vocabulary import (
    FIRST_SUM,
    MISSING,
    ROW_LENGTH,
    SQUARES,
    TOTAL,
    first_of,
    row_of,
    second_of,
    slot_of,
)

Unfitting = Callable[[Cells, int, Callable[[], Indices]], Indices]
"""Gives the keys of the cells that do not count, given a limit on rows and the keys in order."""


class Entries(NamedTuple):
    """The cells that events add to. Each adds 1, or a list of amounts to as many rows in a run."""

    keys: Indices
    events: Indices
    amounts: Integers | None = None
    finish: Callable[[Cells], Cells] = lambda cells: cells
    """It adds the cells that follow from these."""

    def where(self, chosen: Flags) -> "Entries":
        amounts = None if self.amounts is None else self.amounts[chosen]
        return Entries(self.keys[chosen], self.events[chosen], amounts, self.finish)

    def cells(self, weights: Integers | None = None) -> Cells:
        """With `weights`, each event counts as often as its weight says."""
        if self.amounts is None:
            return self.finish(summed(self.keys, None if weights is None else weights[self.events]))
        amounts = self.amounts if weights is None else self.amounts * weights[self.events, None]
        keys, sums = summed(self.keys, amounts)
        keys = keys[:, None] + ROW_LENGTH * np.arange(amounts.shape[1])
        return summed(keys.ravel(), sums.ravel()).without_zeros()


class Tally:
    """Works out the `change` that a batch makes to some counts, without making it."""

    def __init__(self, counts: Counts, layout: Layout, batch: Batch, unfitting: Unfitting) -> None:
        self._counts, self._layout, self._unfitting = counts, layout, unfitting
        self._limits = layout.features.schema.limits
        self._encoded = encoded = Encoded(counts.vocabulary, batch, grows=True)
        self._events, self._slots = np.arange(batch.size), encoded.slots
        self.change = counts.empty()
        self.change.events = batch.size
        self._symbols: dict[tuple[str, ...], Indices] = {}

        tenants = np.array([tenant.symbol for tenant in encoded.tenants])[encoded.owners]
        self.classes = row_of(tenants, TOTAL) + self._slots
        """The cell that counts each event's class."""
        entries = [Entries(self.classes, self._events)]
        for group in layout.groups:
            entries += self._sums(group) if isinstance(group.kind, Summed) else self._values(group)
        ones = [(each.keys, each.events) for each in entries if each.amounts is None]
        entries = [each for each in entries if each.amounts is not None]
        keys, events = map(np.concatenate, zip(*ones))
        entries.append(Entries(keys, events))
        if layout.pairs:
            entries.append(self._pairs())

        for each in entries:
            is_large = each.amounts is not None and each.amounts.dtype == object
            self.change.add(SUMMED if is_large else COUNTED, each.cells())
        if counts.half_life:
            self._weigh(entries, counts.half_life)

    def times(self) -> dict[str, Sequence[float]]:
        """The times of each tenant's events."""
        tenants, batch = self._encoded.tenants, self._encoded.batch
        if len(tenants) == 1:
            return {tenants[0].name: batch.times}
        times = defaultdict[str, list[float]](list)
        for tenant, time in zip(batch.tenants, batch.times):
            times[tenant].append(time)
        return dict(times)

    def _values(self, group: Group) -> list[Entries]:
        encoded, names = self._encoded, group.names
        columns = encoded.columns(names)[:, encoded.owners]
        if group.kind.has_words:
            symbols, events = encoded.words(names[0], encoded.values(names[0]))
            columns = np.broadcast_to(columns[0], len(self._events))[events]
            entries = Entries(row_of(columns, symbols) + self._slots[events], events)
        else:
            symbols = self._symbols[names] = encoded.symbols(names, map(encoded.values, names))
            entries = self._present(row_of(columns, symbols), symbols != MISSING)
        limit, keys = self._limits.values, entries.keys
        # The vocabulary knows every counted value, so below the limit nothing was ever refused.
        may_be_full = len(self._counts.vocabulary) > limit
        if self._counts.refused or (may_be_full and encoded.largest_columns(names).max() > limit):
            refused = self._refuse(summed(keys), limit, lambda: keys)
            entries = entries.where(~np.isin(keys, refused))
        totals = row_of(first_of(entries.keys), TOTAL) + slot_of(entries.keys)
        return [entries, Entries(totals, entries.events)]

    def _sums(self, group: Group) -> list[Entries]:
        assert isinstance(group.kind, Summed)
        encoded = self._encoded
        values = [value for name in group.names for value in encoded.values(name)]
        present = np.array([value is not None for value in values]).reshape(len(group.names), -1)
        if not present.any():
            return []
        columns = encoded.columns(group.names)[:, encoded.owners]
        keys, events, *_ = self._present(row_of(columns, 0), present)
        integers, squares = group.kind.integers([value for value in values if value is not None])
        return [
            Entries(keys + row_of(0, TOTAL), events),
            Entries(keys + row_of(0, SQUARES), events, squares[:, None]),
            Entries(keys + row_of(0, FIRST_SUM), events, integers),
        ]

    def _pairs(self) -> Entries:
        """Each event counts in the row of both values, and in each one's row with the other."""
        encoded, layout = self._encoded, self._layout
        symbols = np.concatenate(list(self._paired_symbols()))
        columns_of, is_present = self._counts.vocabulary.columns_of, symbols != MISSING
        rows = row_of(symbols, 0)[layout.firsts] + row_of(0, symbols)[layout.seconds]
        entries = self._present(rows, is_present[layout.firsts] & is_present[layout.seconds])

        def three(keys: Indices) -> Indices:
            first, second, slots = first_of(keys), second_of(keys), slot_of(keys)
            with_other = row_of(first, columns_of(second)), row_of(second, columns_of(first))
            return np.stack([keys, *(rows + slots for rows in with_other)], axis=1).ravel()

        def finish(cells: Cells) -> Cells:
            cells = summed(three(cells.keys), cells.amounts.repeat(3))
            return cells.where(~np.isin(cells.keys, refused)) if len(refused) else cells

        refused, entries = NO_CELLS.keys, entries._replace(finish=finish)
        limit = self._limits.pairs // len(layout.pairs)
        sizes = encoded.largest_columns(layout.paired)
        most_rows = (sizes[layout.firsts] + 1) * (sizes[layout.seconds] + 1)
        if most_rows.max() > limit or self._counts.refused:
            refused = self._refuse(entries.cells(), limit, lambda: three(entries.keys))
        return entries

    def _paired_symbols(self) -> Iterator[Indices]:
        kinds = self._layout.features.attributes
        for kind, names, is_paired in self._layout.groups:
            if is_paired and kind.depends_on_ranks:
                values = (kinds[name].pair_values(self._encoded.values(name)) for name in names)
                yield self._encoded.symbols(names, values)
            elif is_paired:
                yield self._symbols[names]

    def _present(self, rows: Indices, present: Flags) -> Entries:
        keys = rows + self._slots
        if all_of(present):
            return Entries(keys.ravel(), np.concatenate([self._events] * len(keys)))
        return Entries(keys[present], present.nonzero()[1])

    def _refuse(self, cells: Cells, limit: int, in_order: Callable[[], Indices]) -> Indices:
        """Notes the cells that do not count as refused, and returns their keys."""
        vocabulary, refused = self._counts.vocabulary, self._unfitting(cells, limit, in_order)
        self._counts.sharing.doubtful += len(refused)
        amounts = cells.amounts[cells.keys.searchsorted(refused)]
        features, values = summed(vocabulary.features_of(refused), amounts)
        columns = (vocabulary.meanings(part(features)) for part in (first_of, second_of))
        for first, second, n in zip(*columns, values.tolist()):
            add_to(self.change.refused, (first.tenant.name, *sorted({first.name, second.name})), n)
        return refused

    def _weigh(self, entries: Sequence[Entries], half_life: float) -> None:
        encoded, clocks = self._encoded, self._counts.clocks
        for tenant, times in self.times().items():
            era, _ = weight_at(max(times), half_life)
            self.change.clocks[tenant] = Clock(max(era, clocks.get(tenant, Clock(era)).era))
        latest = np.array([self.change.clocks[tenant.name].era for tenant in encoded.tenants])
        found = [weight_at(time, half_life) for time in encoded.batch.times]
        eras, weights = np.array([era for era, _ in found]), np.array([w for _, w in found], object)
        is_kept = eras > latest[encoded.owners] - KEPT_ERAS
        for era in set(eras[is_kept].tolist()):
            chosen = is_kept & (eras == era)
            for each in entries:
                own = each if chosen.all() else each.where(chosen[each.events])
                self.change.add(era, own.cells(weights))
