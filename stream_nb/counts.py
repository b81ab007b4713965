"""Counts: exact integers that add. A model, one partition's share and a delta are all `Counts`."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

Label = Hashable
ByClass = dict[Label, int]


def add_to(by_class: ByClass, label: Label, amount: int) -> None:
    """Add to one class's count. Zeros are dropped, so equal counts are equal dicts."""
    if count := by_class.get(label, 0) + amount:
        by_class[label] = count
    else:
        by_class.pop(label, None)


@dataclass(slots=True)
class Table:
    """One attribute's counts: a row for each value, word or moment, and a column for each class."""

    rows: dict[str, ByClass] = field(default_factory=dict)
    totals: ByClass = field(default_factory=dict)
    over_limit: int = 0
    """How often a new value counted as missing, because the table was at its limit."""

    def add(self, key: str, label: Label, amount: int) -> None:
        row = self.rows.get(key)
        if row is None:
            row = self.rows[key] = {}
        add_to(row, label, amount)
        add_to(self.totals, label, amount)
        if not row:
            del self.rows[key]

    def merge(self, other: "Table") -> None:
        self.over_limit += other.over_limit
        for key, row in other.rows.items():
            for label, amount in row.items():
                self.add(key, label, amount)

    def __bool__(self) -> bool:
        return bool(self.rows or self.over_limit)


@dataclass(slots=True, eq=False)
class Counts:
    classes: ByClass = field(default_factory=dict)
    tables: defaultdict[str, Table] = field(default_factory=lambda: defaultdict(Table))
    classes_full: bool = False
    """Whether a new class was ever turned away at the limit."""

    @property
    def events(self) -> int:
        return sum(self.classes.values())

    def merge(self, other: "Counts") -> None:
        self.classes_full |= other.classes_full
        for label, amount in list(other.classes.items()):
            add_to(self.classes, label, amount)
        for name, table in other.tables.items():
            self.tables[name].merge(table)

    def used_tables(self) -> dict[str, Table]:
        return {name: table for name, table in self.tables.items() if table}

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Counts)
            and (self.classes, self.classes_full) == (other.classes, other.classes_full)
            and self.used_tables() == other.used_tables()
        )
