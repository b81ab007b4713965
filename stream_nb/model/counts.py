"""Counts are exact integers that add. They hold a model, a partition's share of it, or a change."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from weakref import WeakValueDictionary

import numpy as np

from stream_nb.common.arrays import Flags, Indices, add_to
from stream_nb.model.batch import Label
from stream_nb.model.forgetting import KEPT_ERAS, Clock
from stream_nb.model.table import Cells, Table, summed
from stream_nb.model.vocabulary import (
    FIRST_SYMBOL,
    ROW_LENGTH,
    TOTAL,
    Pair,
    Vocabulary,
    row_of,
    second_of,
    slot_of,
)

COUNTED, SUMMED = "counted", "summed"
"""The lifetime tables. The second has the sums that outgrow 64 bits, so the first stays quick."""
Part = str | int
"""The name of a lifetime table, or the number of an era."""
Limited = tuple[str, ...]
"""A tenant, and what of it has a limit: an attribute, a pair, or with no name its classes."""
_LEAST_UNUSED = 1000  # symbols; fewer are not worth a sweep


class Sharing:
    """The counts that share a vocabulary. A symbol can go once none of them uses it."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.counts = WeakValueDictionary[int, "Counts"]()
        self._swept_cells = 0
        self.doubtful = 0
        """How many cells were emptied or refused since the last sweep."""

    def sweep(self) -> None:
        """Takes what was erased, retracted or refused out of the vocabulary."""
        keys = [table.cells().keys for c in self.counts.values() for table in c.tables.values()]
        self.vocabulary.keep_only(np.concatenate([np.zeros(0, np.int64), *keys]))
        self._swept_cells, self.doubtful = sum(map(len, keys)), 0

    def sweep_if_due(self) -> None:
        """Sweeps once much may be unused, so that sweeping takes a steady share of the time."""
        if self.doubtful > max(len(self.vocabulary) / 2, self._swept_cells / 8, _LEAST_UNUSED):
            self.sweep()


class Counts:
    """A few tables, whose keys a vocabulary explains. `merge` is the one way to change them."""

    def __init__(self, sharing: Sharing, half_life: float | None) -> None:
        self.sharing, self.vocabulary, self.half_life = sharing, sharing.vocabulary, half_life
        self.tables: dict[Part, Table] = {COUNTED: Table()}
        self.events = 0
        self.refused: dict[Limited, int] = {}
        """How often a new value was not counted, as a limit was reached."""
        self.clocks: dict[str, Clock] = {}
        self.revision = 0
        """This grows with every change, so what is worked out from the counts can be cached."""
        self._sizes: Table | None = None
        sharing.counts[id(self)] = self

    def empty(self) -> "Counts":
        """New counts that can be added to these."""
        return Counts(self.sharing, self.half_life)

    def table(self, part: Part) -> Table:
        return self.tables.get(part) or Table()

    @property
    def eras(self) -> list[int]:
        return [part for part in self.tables if isinstance(part, int)]

    def add(self, part: Part, cells: Cells) -> None:
        """Adds cells to one of the tables. Their keys must be distinct and in order."""
        if not len(cells.keys):
            return
        if part not in self.tables:
            self.tables[part] = Table()
        self.revision += 1
        came = self.tables[part].add(cells)
        if came is not None and part == COUNTED:
            self.sharing.doubtful += int(np.count_nonzero(came.amounts < 0))
            self._resize(came)

    def merge(self, other: "Counts", factor: int = 1) -> None:
        """Adds other counts of the same vocabulary, or with a factor of -1 subtracts them."""
        assert other.vocabulary is self.vocabulary
        self.events += factor * other.events
        for limited, values in list(other.refused.items()):
            add_to(self.refused, limited, factor * values)
        for part, table in list(other.tables.items()):
            cells = table.cells()
            self.add(part, cells if factor == 1 else Cells(cells.keys, cells.amounts * factor))
        expired = defaultdict[int, list[str]](list)
        for tenant, change in other.clocks.items():
            clock = self.clocks.setdefault(tenant, Clock(change.era))
            oldest = min(clock.oldest_era, change.oldest_era)
            clock.merge(change, factor)
            for era in range(oldest, min(oldest + KEPT_ERAS, clock.oldest_era)):
                expired[era].append(tenant)
        for era in expired.keys() & self.tables.keys():
            self._drop(era, expired[era])

    def drop_old_eras(self) -> None:
        """Leaves each tenant only the weights of the few eras up to its clock's."""
        for era in self.eras:
            clocks = self.clocks.items()
            expired = [name for name, clock in clocks if not clock.oldest_era <= era <= clock.era]
            self._drop(era, expired)

    def drop_weights(self, tenants: Collection[str]) -> None:
        for era in self.eras:
            self._drop(era, tenants)

    def of_tenant(self, tenant: str) -> "Counts":
        """A copy of what these counts hold of one tenant."""
        own = self.empty()
        own.events = sum(self.classes_of(tenant).values())
        own.refused = {limited: n for limited, n in self.refused.items() if limited[0] == tenant}
        if clock := self.clocks.get(tenant):
            own.clocks[tenant] = Clock(clock.era, dict(clock.times))
        for part, table in self.tables.items():
            cells = table.cells()
            own.add(part, cells.where(self._belong(cells.keys, [tenant])))
        return own

    def tenants_named(self) -> set[str]:
        """Every tenant of which anything may be held, even if it has no events left."""
        return {*self.vocabulary.tenants, *self.clocks, *(whose for whose, *_ in self.refused)}

    def erase(self, tenant: str) -> "Counts":
        """Takes out all of a tenant, and returns that."""
        own = self.of_tenant(tenant)
        self.merge(own, -1)
        self.clocks.pop(tenant, None)
        return own

    def classes_of(self, tenant: str) -> dict[Label, int]:
        """How many events of each class a tenant has."""
        return self.by_tenant([tenant]).get(tenant, {})

    def by_tenant(self, names: Iterable[str] | None = None) -> dict[str, dict[Label, int]]:
        """The events of each class for each tenant that has any, or for those that are named."""
        known = self.vocabulary.tenants
        symbols = [known[n].symbol for n in (known if names is None else names) if n in known]
        _, cells = self.tables[COUNTED].spans(row_of(np.array(symbols, int), TOTAL), ROW_LENGTH)
        found = defaultdict[str, dict[Label, int]](dict)
        classes = self.vocabulary.labels_of(cells.keys)
        for (tenant, label), n in zip(classes, cells.amounts.tolist()):
            found[tenant.name][label] = n
        return dict(found)

    @property
    def classes(self) -> dict[Label, int]:
        """How many events of each class all tenants have together."""
        total = Counter[Label]()
        for classes in self.by_tenant().values():
            total.update(classes)
        return dict(total)

    def over_limit(self, tenant: str | None = None) -> dict[str, int]:
        """For each attribute or pair that is full, how often a new value was not counted."""
        total = Counter[str]()
        for (whose, *names), values in self.refused.items():
            if names and tenant in (None, whose):
                total[names[0] if len(names) == 1 else Pair(*names).name] += values
        return dict(total)

    def classes_full(self, tenant: str | None = None) -> bool:
        """Whether a new class was ever refused at the limit."""
        return any(not names and tenant in (None, whose) for whose, *names in self.refused)

    def values_of(self, name: str) -> int:
        """How many values or words of an attribute were counted, for all tenants together."""
        tenants = self.vocabulary.tenants.values()
        rows = row_of(np.array([own[name].symbol for own in tenants if name in own], int), TOTAL)
        return int(self.tables[COUNTED].spans(rows, ROW_LENGTH)[1].amounts.sum())

    def rows_of_values(self, tenant: str | None = None) -> int:
        """How many values, words and pairs of values one tenant has, or all together."""
        sizes = self.sizes.cells()
        own = sizes.where(self._belong(sizes.keys, [tenant])) if tenant else sizes
        return int(own.amounts.sum())

    def has(self, rows: Indices) -> Flags:
        """Whether each row has a count in any class."""
        return self._filled_cells(rows) > 0

    @property
    def sizes(self) -> Table:
        """How many rows of values each attribute and each pair has, by `Vocabulary.features_of`."""
        if self._sizes is None:
            rows, _ = _rows_of_values(self.tables[COUNTED].cells())
            sizes = Table()
            sizes.add(summed(self.vocabulary.features_of(rows)))
            self._sizes = sizes
        return self._sizes

    def _resize(self, came: Cells) -> None:
        if self._sizes is not None:
            rows, gained = _rows_of_values(came)
            filled = self._filled_cells(rows)
            changes = np.subtract(filled > 0, filled > gained, dtype=np.int64)
            self._sizes.add(summed(self.vocabulary.features_of(rows), changes).without_zeros())

    def _filled_cells(self, rows: Indices) -> Indices:
        return np.bincount(self.tables[COUNTED].spans(rows, ROW_LENGTH)[0], minlength=len(rows))

    def _drop(self, era: int, tenants: Collection[str]) -> None:
        cells = self.tables[era].cells()
        cells = cells.where(~self._belong(cells.keys, tenants))
        self.tables[era].keep(cells)
        if not len(cells.keys):
            del self.tables[era]
        self.revision += 1

    def _belong(self, keys: Indices, tenants: Collection[str]) -> Flags:
        known = self.vocabulary.tenants
        symbols = [known[name].symbol for name in tenants if name in known]
        return np.isin(self.vocabulary.tenants_of(keys), symbols)


def _rows_of_values(cells: Cells) -> Cells:
    """The sum of each row, without the rows of totals and sums."""
    keys, amounts = cells.where(second_of(cells.keys) >= FIRST_SYMBOL)
    return summed(keys - slot_of(keys), amounts)
