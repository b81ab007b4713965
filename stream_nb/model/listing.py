"""A listing holds counts together with the names that they use, and so needs no vocabulary.

Counts are stored, copied and compared through it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from stream_nb.common.arrays import Indices, Integers, Numbering
from stream_nb.model.batch import Label
from stream_nb.model.counts import COUNTED, Counts, Limited, Part, Sharing
from stream_nb.model.forgetting import Clock
from stream_nb.model.table import summed
from stream_nb.model.vocabulary import (
    FIRST_SUM,
    FIRST_SYMBOL,
    ONLY_TENANT,
    SQUARES,
    TOTAL,
    Column,
    Tenant,
    Vocabulary,
    first_of,
    row_of,
    second_of,
)


class Listed(NamedTuple):
    """The cells of one table. Each has the two symbols of its row, and a place in `labels`."""

    firsts: Indices
    seconds: Indices
    labels: Indices
    amounts: Integers


@dataclass
class Listing:
    """From `FIRST_SYMBOL` on, its symbols stand for the tenants, the columns and the values."""

    tenants: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)
    owners: Indices = field(default_factory=lambda: np.zeros(0, np.int64))
    """The symbol of each column's tenant, and then of each value's column."""
    labels: list[Label] = field(default_factory=list)
    tables: dict[Part, Listed] = field(default_factory=dict)
    refused: dict[Limited, int] = field(default_factory=dict)
    clocks: dict[str, Clock] = field(default_factory=dict)

    @classmethod
    def of(cls, counts: Counts) -> "Listing":
        vocabulary = counts.vocabulary
        tables = {part: table.cells() for part, table in counts.tables.items()}
        keys = np.concatenate([cells.keys for cells in tables.values()])
        used = vocabulary.used_by(keys).nonzero()[0][FIRST_SYMBOL:]
        of_tenants, of_columns = vocabulary.tenants_of(row_of(used, 0)), vocabulary.columns_of(used)
        tenants, values = used[of_tenants == used], used[of_columns != used]
        columns = used[(of_columns == used) & (of_tenants != used)]

        listed = np.concatenate([np.arange(FIRST_SYMBOL), tenants, columns, values])
        renumbered = np.zeros(listed.max() + 1, np.int64)
        renumbered[listed] = np.arange(len(listed))
        owners = vocabulary.tenants_of(row_of(columns, 0)), vocabulary.columns_of(values)
        classes, labels = summed(vocabulary.classes_of(keys)).keys, Numbering()
        # The type keeps one tenant's 1 apart from another's True.
        places = np.array([labels[type(c), c] for _, c in vocabulary.labels_of(classes)], int)
        return cls(
            [tenant.name for tenant in vocabulary.meanings(tenants)],
            [column.name for column in vocabulary.meanings(columns)],
            vocabulary.meanings(values).tolist(),
            renumbered[np.concatenate(owners)],
            [label for _, label in labels],
            {
                part: Listed(
                    renumbered[first_of(cells.keys)],
                    renumbered[second_of(cells.keys)],
                    places[classes.searchsorted(vocabulary.classes_of(cells.keys))],
                    cells.amounts.copy(),
                )
                for part, cells in tables.items()
                if len(cells.keys)
            },
            dict(counts.refused),
            {name: Clock(clock.era, dict(clock.times)) for name, clock in counts.clocks.items()},
        )

    def counts(self, like: Counts) -> Counts:
        """These counts in the vocabulary of others, so that they can be added to those."""
        counts, vocabulary = like.empty(), like.vocabulary
        symbols = self._symbols_in(vocabulary)
        for part, listed in self.tables.items():
            rows = row_of(symbols[listed.firsts], symbols[listed.seconds])
            slots = self._slots_in(vocabulary, vocabulary.tenants_of(rows), listed.labels)
            counts.add(part, summed(rows + slots, listed.amounts).without_zeros())
        if counted := self.tables.get(COUNTED):
            is_prior = counted.firsts < FIRST_SYMBOL + len(self.tenants)
            counts.events = int(counted.amounts[is_prior].sum())
        counts.refused = dict(self.refused)
        counts.clocks = {name: Clock(c.era, dict(c.times)) for name, c in self.clocks.items()}
        return counts

    def _symbols_in(self, vocabulary: Vocabulary) -> Indices:
        tenants = list(map(vocabulary.tenant, self.tenants))
        of_columns, of_values = np.split(self.owners - FIRST_SYMBOL, [len(self.columns)])
        columns = [tenants[at][name] for at, name in zip(of_columns.tolist(), self.columns)]
        owning = map(columns.__getitem__, (of_values - len(tenants)).tolist())
        values = np.fromiter(map(Column.__getitem__, owning, self.values), int)
        named = np.array([each.symbol for each in (*tenants, *columns)], int)
        return np.concatenate([np.arange(FIRST_SYMBOL), named, values])

    def _slots_in(self, vocabulary: Vocabulary, tenants: Indices, labels: Indices) -> Indices:
        both = tenants * len(self.labels) + labels
        classes = summed(both).keys
        symbols, places = np.divmod(classes, max(1, len(self.labels)))
        named = map(self.labels.__getitem__, places.tolist())
        slots = np.fromiter(map(Tenant.slot_of_stored, vocabulary.meanings(symbols), named), int)
        return slots[classes.searchsorted(both)]


def new_counts(
    declared: Any = (), half_life: float | None = None, ignores_case: bool = False
) -> Counts:
    """Empty counts with a vocabulary of their own."""
    return Counts(Sharing(Vocabulary(declared, ignores_case)), half_life)


def differences(one: Counts, other: Counts) -> Iterator[tuple[str, Any, Any]]:
    """Each count in which they differ: its name in words, and what either has."""
    blank = new_counts(half_life=one.half_life)
    ours, theirs = (Listing.of(counts).counts(blank) for counts in (one, other))
    for part in ours.tables | theirs.tables:
        tables = ours.table(part), theirs.table(part)
        keys = np.union1d(*(table.cells().keys for table in tables))
        keys = keys[tables[0].get(keys) != tables[1].get(keys)]
        amounts = (table.get(keys).tolist() for table in tables)
        yield from zip(_in_words(blank.vocabulary, part, keys), *amounts)
    for limited in ours.refused | theirs.refused:
        both = ours.refused.get(limited, 0), theirs.refused.get(limited, 0)
        if both[0] != both[1] and (limited[1:] or not all(both)):
            named = " × ".join(limited[1:]) or "classes"
            yield f"{_whose(limited[0])}the count of {named} over the limit", *both
    for tenant in ours.clocks | theirs.clocks:
        times = [c.clocks[tenant].now if tenant in c.clocks else None for c in (ours, theirs)]
        if times[0] != times[1]:
            yield f"{_whose(tenant)}the latest time", times[0], times[1]


def negative_counts(counts: Counts) -> Iterator[tuple[str, int]]:
    """Each count of events or of a value that is below zero, with its name in words."""
    cells = counts.table(COUNTED).cells()
    seconds = second_of(cells.keys)
    wrong = cells.where(((seconds == TOTAL) | (seconds >= FIRST_SYMBOL)) & (cells.amounts < 0))
    return zip(_in_words(counts.vocabulary, COUNTED, wrong.keys), wrong.amounts.tolist())


def _in_words(vocabulary: Vocabulary, part: Part, keys: Indices) -> Iterator[str]:
    def named(symbol: int) -> list[str]:
        if symbol < FIRST_SYMBOL:
            return {TOTAL: [], SQUARES: ["squares"]}.get(symbol, [f"sum {symbol - FIRST_SUM}"])
        meaning, column = vocabulary.meanings(np.append(symbol, vocabulary.columns_of(symbol)))  # type: ignore[arg-type]
        if isinstance(meaning, Tenant):
            return []
        return [column.name if meaning is column else f"{column.name}={meaning!r}"]

    what = "count" if isinstance(part, str) else f"weight in era {part}"
    rows = zip(first_of(keys).tolist(), second_of(keys).tolist(), vocabulary.labels_of(keys))
    for first, second, (tenant, label) in rows:
        is_value = vocabulary.columns_of(np.array(second)) == first
        row = " and ".join(named(second) if is_value else named(first) + named(second))
        yield f"{_whose(tenant.name)}the {what} of {row and f'{row} in '}class {label!r}"


def _whose(tenant: str) -> str:
    return "" if tenant == ONLY_TENANT else f"for the tenant {tenant!r}, "
