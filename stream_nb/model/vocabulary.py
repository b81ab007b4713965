"""The vocabulary numbers tenants, their columns, values and classes, so that counts have keys.

Each number is called a symbol. A row is two symbols, and a cell's key is a row and a class:

    (tenant, TOTAL)     the tenant's events, and so its prior
    (column, TOTAL)     all values or words of one of its attributes
    (column, value)     one value or word
    (column, SQUARES)   the sum of a number's squares, and from FIRST_SUM on its sums
    (value, value)      two values of one event, in the order of their attributes' names
    (value, column)     a value, in the events that have that other attribute too
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from stream_nb.common.arrays import Flags, Indices
from stream_nb.common.errors import StreamNBError
from stream_nb.common.values import canonical
from stream_nb.model.batch import Label

MISSING, UNSEEN, TOTAL, SQUARES, FIRST_SUM = range(5)
MOST_SUMS = 8192
FIRST_SYMBOL = FIRST_SUM + MOST_SUMS
"""Lower symbols mean the same in every vocabulary."""

SYMBOLS, ROW_LENGTH = 2**24, 2**15
NO_SLOT = ROW_LENGTH - 1
"""A class has a slot in each of its tenant's rows. No class has this one."""
ONLY_TENANT = ""
"""The name of the one tenant of a model that has no `tenant` field."""


def row_of(first: Any, second: Any) -> Indices:
    """The key of a row's first slot."""
    rows: Indices = first * (SYMBOLS * ROW_LENGTH) + second * ROW_LENGTH
    return rows


def first_of(keys: Indices) -> Indices:
    return keys // (SYMBOLS * ROW_LENGTH)


def second_of(keys: Indices) -> Indices:
    return keys // ROW_LENGTH & SYMBOLS - 1


def slot_of(keys: Indices) -> Indices:
    return keys & ROW_LENGTH - 1


class Pair(NamedTuple):
    """Two attributes, in the order of their names."""

    first: str
    second: str

    @property
    def name(self) -> str:
        """The name under which its weight is stored."""
        return json.dumps(self, ensure_ascii=False)

    @property
    def title(self) -> str:
        """Its name in an explanation."""
        return f"{self.first} × {self.second}"


class Column(dict[Any, int]):
    """The symbols of one attribute's values for one tenant. Indexing it numbers a new value."""

    __slots__ = ("name", "symbol", "tenant")

    def __init__(self, tenant: "Tenant", name: str) -> None:
        super().__init__({None: MISSING})
        self.tenant, self.name, self.symbol = tenant, name, UNSEEN

    def __missing__(self, value: Any) -> int:
        symbol = self[value] = self.tenant.vocabulary.issue(value, self.tenant.symbol, self.symbol)
        return symbol


class Tenant(dict[str, Column]):
    """A tenant's columns by their names, and its classes. Indexing it makes a new column."""

    __slots__ = ("_classes", "_spellings", "labels", "name", "slots", "symbol", "vocabulary")

    def __init__(self, vocabulary: "Vocabulary", name: str) -> None:
        self.vocabulary, self.name, self.symbol = vocabulary, name, UNSEEN
        self.slots: dict[Label, int] = {}
        self.labels: list[Label | None] = []
        """The class in each slot, or None if it is free."""
        self._classes: list[Label] | None = None
        self._spellings: dict[str | None, Label] = {}

    def __missing__(self, name: str) -> Column:
        column = self[name] = Column(self, name)
        column.symbol = self.vocabulary.issue(column, self.symbol)
        return column

    @property
    def classes(self) -> list[Label]:
        """They are in the order of their names, which is how ties break."""
        if self._classes is None:
            self._classes = sorted(self.slots, key=str)
        return self._classes

    def slot(self, label: Label) -> int:
        """The slot of a class, which it is given if it has none."""
        if label not in self.slots:
            if len(self.labels) == len(self.slots):
                self.labels.append(None)
            slot = self.labels.index(None)
            if slot == NO_SLOT:
                raise StreamNBError(f"A model takes up to {NO_SLOT:,} classes. Lower the [limits].")
            self.slots[label], self.labels[slot], self._classes = slot, label, None
            self.vocabulary.note_classes(len(self.slots))
            if self.vocabulary.ignores_case:
                self._spellings.setdefault(canonical(label), label)
        return self.slots[label]

    def spelled(self, label: Label) -> Label | None:
        """The spelling that this label's class has, if there is such a class."""
        return self._spellings.get(canonical(label)) if self._spellings else None

    def slot_of_stored(self, label: Label) -> int:
        """Two trainers may each begin a class in another spelling. The lesser one holds."""
        if label in self.slots or (twin := self.spelled(label)) is None:
            return self.slot(label)
        slot = self.slots[twin]
        if str(label) < str(twin):
            del self.slots[twin]
            self.slots[label], self.labels[slot], self._classes = slot, label, None
            self._spellings[canonical(label)] = label
            self.vocabulary.revision += 1
            self.vocabulary.respellings += 1
        return slot

    def keep_classes(self, labels: Iterable[Label]) -> None:
        self.slots, self._classes = {label: self.slots[label] for label in labels}, None
        self.labels = [label if label in self.slots else None for label in self.labels]
        self._spellings = {key: name for key, name in self._spellings.items() if name in self.slots}


class Vocabulary:
    """Counts that are added to each other share one, so that their keys mean the same."""

    def __init__(self, declared: Sequence[Label] = (), ignores_case: bool = False) -> None:
        self.declared = declared
        """The classes that every tenant has, with or without events."""
        self.ignores_case = ignores_case
        """Whether labels that differ only in their spelling are one class, as in events."""
        self.respellings = 0
        self.tenants: dict[str, Tenant] = {}
        self.nobody = Tenant(self, ONLY_TENANT)
        self.no_column = Column(self.nobody, "")
        """These two stand in for a tenant and a column that are unknown."""
        self.most_classes = 0
        """No tenant has more."""
        self.revision = 0
        """It grows when a tenant, a column or a class comes or goes."""
        self._meanings = np.full(FIRST_SYMBOL, None)
        self._tenant_of = np.zeros(FIRST_SYMBOL, np.int32)
        self._column_of = np.zeros(FIRST_SYMBOL, np.int32)
        self._next, self._free = FIRST_SYMBOL, list[int]()

    def __len__(self) -> int:
        return self._next - FIRST_SYMBOL - len(self._free)

    def tenant(self, name: str) -> Tenant:
        """The tenant of that name, which is made if there is none."""
        if name not in self.tenants:
            tenant = self.tenants[name] = Tenant(self, name)
            tenant.symbol = self.issue(tenant)
            for label in self.declared:
                tenant.slot(label)
        return self.tenants[name]

    def spelled(self, tenant: str, label: Label) -> Label | None:
        return self.tenants.get(tenant, self.nobody).spelled(label)

    def issue(self, meaning: Any, tenant: int | None = None, column: int | None = None) -> int:
        """A symbol for a tenant, for one of its columns, or for a value of that column."""
        symbol = self._free.pop() if self._free else self._grow()
        self._meanings[symbol] = meaning
        self._tenant_of[symbol] = tenant or symbol
        self._column_of[symbol] = column or symbol
        if column is None:
            self.revision += 1
        return symbol

    def note_classes(self, classes: int) -> None:
        self.most_classes = max(self.most_classes, classes)
        self.revision += 1

    def meanings(self, symbols: Indices) -> Any:
        """An array with the `Tenant`, `Column` or value that each symbol stands for."""
        return self._meanings[symbols]

    def tenants_of(self, keys: Indices) -> Indices:
        """The symbol of each cell's tenant."""
        return self._tenant_of[first_of(keys)].astype(np.int64)

    def columns_of(self, symbols: Indices) -> Indices:
        """The symbol of each value's column. A column or a tenant has its own."""
        return self._column_of[symbols].astype(np.int64)

    def classes_of(self, keys: Indices) -> Indices:
        """Each cell's tenant and class, as the key of the cell that counts their events."""
        return row_of(self.tenants_of(keys), TOTAL) + slot_of(keys)

    def labels_of(self, keys: Indices) -> list[tuple[Tenant, Label]]:
        """Each cell's tenant and class, by name."""
        tenants = self.meanings(self.tenants_of(keys)).tolist()
        return [(own, own.labels[slot]) for own, slot in zip(tenants, slot_of(keys).tolist())]

    def features_of(self, rows: Indices) -> Indices:
        """A key for the attribute, or the pair, that each row of values belongs to."""
        first, second = self.columns_of(first_of(rows)), self.columns_of(second_of(rows))
        return row_of(np.minimum(first, second), np.maximum(first, second))

    def used_by(self, keys: Indices) -> Flags:
        """For each symbol from 0 on, whether these cells need it."""
        used = np.zeros(self._next, bool)
        used[first_of(keys)] = used[second_of(keys)] = True
        used[self._column_of[: self._next][used]] = True
        used[self._tenant_of[: self._next][used]] = True
        used[:FIRST_SYMBOL] = True
        return used

    def keep_only(self, keys: Indices) -> None:
        """Forgets every tenant, column, value and class that none of these cells has."""
        unused = ~self.used_by(keys)
        unused[self._free] = False
        symbols = unused.nonzero()[0]
        columns = self.meanings(self.columns_of(symbols))
        for meaning, column in zip(self.meanings(symbols), columns):
            if isinstance(meaning, Tenant):
                del self.tenants[meaning.name]
            elif isinstance(meaning, Column):
                del meaning.tenant[meaning.name]
            else:
                del column[meaning]
        self._meanings[symbols] = None
        self._free += symbols.tolist()

        kept = {name: list(self.declared) for name in self.tenants}
        for tenant, label in self.labels_of(np.unique(self.classes_of(keys))):
            kept[tenant.name].append(label)
        for name, labels in kept.items():
            self.tenants[name].keep_classes(labels)
        self.most_classes = max((len(tenant.slots) for tenant in self.tenants.values()), default=0)
        self.revision += 1

    def _grow(self) -> int:
        if self._next == SYMBOLS:
            raise StreamNBError(f"A model takes up to {SYMBOLS:,} values. Lower the [limits].")
        if self._next == len(self._meanings):
            more = self._next // 4
            self._meanings = np.concatenate([self._meanings, np.full(more, None)])
            self._tenant_of = np.pad(self._tenant_of, (0, more))
            self._column_of = np.pad(self._column_of, (0, more))
        self._next += 1
        return self._next - 1
