"""Counts: exact integers that add. A model, one partition's share and a delta are all `Counts`."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TypeVar

KEPT_ERAS = 3

K = TypeVar("K")
Label = Hashable
ByClass = dict[Label, int]


def add_to(counts: dict[K, int], key: K, amount: int) -> None:
    """Add to one count. Zeros are dropped, here and in tables, so equal counts are equal dicts."""
    if count := counts.get(key, 0) + amount:
        counts[key] = count
    else:
        counts.pop(key, None)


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
        count = row[label] = row.get(label, 0) + amount
        total = self.totals[label] = self.totals.get(label, 0) + amount
        if not total:
            del self.totals[label]
        if not count:
            del row[label]
            if not row:
                del self.rows[key]

    def merge(self, other: "Table", sign: int = 1) -> None:
        self.over_limit += sign * other.over_limit
        for key, row in other.rows.items():
            for label, amount in row.items():
                self.add(key, label, sign * amount)

    def __bool__(self) -> bool:
        return bool(self.rows or self.over_limit)


@dataclass(slots=True, eq=False)
class Counts:
    classes: ByClass = field(default_factory=dict)
    tables: defaultdict[str, Table] = field(default_factory=lambda: defaultdict(Table))
    classes_full: bool = False
    """Whether a new class was ever turned away at the limit."""
    eras: dict[int, "Counts"] = field(default_factory=dict)
    """With a half-life: the same events, weighted by their time. See `forgetting`."""
    times: dict[float, int] = field(default_factory=dict)
    """With a half-life: the events at each of the latest times. The oldest entry takes the rest."""
    revision: int = 0
    """Grows with every change, so that what was worked out from the counts can be kept."""

    @property
    def events(self) -> int:
        return sum(self.classes.values())

    def merge(self, other: "Counts", sign: int = 1) -> None:
        self.revision += 1
        self.classes_full |= other.classes_full
        for label, amount in list(other.classes.items()):
            add_to(self.classes, label, sign * amount)
        for name, table in other.tables.items():
            self.tables[name].merge(table, sign)
        for time, amount in other.times.items():
            add_to(self.times, time, sign * amount)
        for era, weights in other.eras.items():
            self.era(era).merge(weights, sign)

    def era(self, era: int) -> "Counts":
        """An era's weights, to add to. Only the latest few eras are kept."""
        if (weights := self.eras.get(era)) is None:
            weights = self.eras[era] = Counts()
            for old in [old for old in self.eras if old <= max(self.eras) - KEPT_ERAS]:
                del self.eras[old]
        return weights

    def used_tables(self) -> dict[str, Table]:
        return {name: table for name, table in self.tables.items() if table}

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Counts)
            and (self.classes, self.classes_full) == (other.classes, other.classes_full)
            and self.used_tables() == other.used_tables()
            and max(self.times, default=None) == max(other.times, default=None)
            and self._used_eras() == other._used_eras()
        )

    def _used_eras(self) -> dict[int, "Counts"]:
        return {era: weights for era, weights in self.eras.items() if weights.classes}
