"""Counts are exact integers that add. They hold a model, a partition's share of it, or a change."""

from collections import Counter
from typing import Any, Self

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.common.errors import BadEvent
from stream_nb.model.batch import Batch, Values
from stream_nb.model.tables import ByClass, Label, Table, add_to


class Counts:
    """The events of each class, and a table for each attribute and each pair of attributes.

    Here every event weighs the same. A subclass that weighs events by their time overrides `now`,
    `ages` and `current`, which are all that the rest of the model needs to know of forgetting.
    """

    def __init__(self) -> None:
        self.classes: ByClass = {}
        self.tables: dict[str, Table] = {}
        self.classes_full = False
        """Whether a new class was ever refused at the limit."""
        self.revision = 0
        """This grows with every change, so what is worked out from the counts can be cached."""

    @property
    def events(self) -> int:
        return sum(self.classes.values())

    @property
    def is_empty(self) -> bool:
        return not (self.classes or self.classes_full or self.used_tables())

    @property
    def most_classes(self) -> int:
        """The most classes that one event can be scored for."""
        return len(self.classes)

    @property
    def now(self) -> float | None:
        """The time that ages are measured from, if time matters to these counts."""
        return None

    def ages(self, batch: Batch) -> Floats:
        """How many half-lives after `now` each event happened."""
        return np.zeros(batch.size)

    def remembered_events(self) -> float:
        """The number of events, less what has been forgotten of them."""
        counts, unit = self.current()
        return counts.events / unit

    def empty(self) -> Self:
        """New counts of the same kind."""
        return type(self)()

    def table(self, name: str, kind: type[Table]) -> Any:
        """The table of that name, which is made if there is none."""
        if name not in self.tables:
            self.tables[name] = kind()
            self.revision += 1
        return self.tables[name]

    def drop_table(self, name: str) -> None:
        self.tables.pop(name, None)

    def used_tables(self) -> dict[str, Table]:
        return {name: table for name, table in self.tables.items() if not table.is_empty}

    def over_limit(self) -> dict[str, int]:
        """For each attribute or pair that is full, how often a new value was not counted."""
        parts = (table.over_limit_by_name(name) for name, table in self.tables.items())
        return {name: values for part in parts for name, values in part.items()}

    def current(self) -> tuple["Counts", float]:
        """The counts to score with, and how much a new event would add to them."""
        return self, 1.0

    def add(self, values: Values, label: Label, time: float) -> None:
        """Count one event."""
        self.revision += 1
        add_to(self.classes, label, 1)
        for name, value in values.items():
            if value is not None:
                self.tables[name].add(value, label)

    def add_batch(self, batch: Batch) -> Self:
        """Count many events, and return the change."""
        self.merge(delta := self._tally(batch))
        return delta

    def part_of(self, batch: Batch) -> Self:
        """What some events that were counted have added."""
        return self._tally(batch)

    def turn_back(self, part: Self, time: float) -> None:
        """Takes out a `part_of` the counts, which is all that they hold from this time on."""
        self.merge(part, -1)

    def remove(self, values: Values, label: Label, time: float) -> Self:
        """Take one event back, and return the change. If it is not there, nothing changes."""
        delta = self._undoing(values, label, time)
        self.merge(delta)
        if not self._is_possible(delta, label):
            self.merge(delta, -1)
            raise never_learned()
        return delta

    def merge(self, other: Self, factor: int = 1) -> None:
        self.revision += 1
        self.classes_full |= other.classes_full
        for label, amount in list(other.classes.items()):
            add_to(self.classes, label, factor * amount)
        for name, table in other.used_tables().items():
            self.table(name, type(table)).merge(table, factor)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Counts)
            and (self.classes, self.classes_full) == (other.classes, other.classes_full)
            and self.used_tables() == other.used_tables()
        )

    def _tally(self, batch: Batch) -> Self:
        delta = self.empty()
        delta.classes = dict(Counter(batch.labels))
        for name, column in batch.columns.items():
            delta.tables[name] = self.tables[name].tally(column, batch.labels)
        return delta

    def _undoing(self, values: Values, label: Label, time: float) -> Self:
        delta = self.empty()
        delta.classes = {label: -1}
        delta.tables = {name: self.tables[name].undoing(v, label) for name, v in values.items()}
        return delta

    def _is_possible(self, change: Self, label: Label) -> bool:
        """Whether any events could leave these counts, to which `change` was just made."""
        events = self.classes.get(label, 0)
        return events >= 0 and all(
            table.is_possible(change.tables.get(name, type(table)()), label, events)
            for name, table in self.tables.items()
        )


def never_learned() -> BadEvent:
    return BadEvent("not-learned", "there is no such event in the counts to take back")
