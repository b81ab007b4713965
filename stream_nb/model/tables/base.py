"""A table holds the counts of one attribute."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Self, TypeVar

K = TypeVar("K")
Label = Hashable
ByClass = dict[Label, int]


def add_to(counts: dict[K, int], key: K, amount: int) -> None:
    """Add to one count. A zero is dropped, so that equal counts are equal dicts."""
    if count := counts.get(key, 0) + amount:
        counts[key] = count
    else:
        counts.pop(key, None)


class Table(ABC):
    """Exact integers for each class, which add in any order and can be subtracted again.

    A table may also hold a change to another table; its integers can then be negative.
    `add` takes one event and `tally` a column of them. Property tests hold the two equal.
    """

    def __init__(self) -> None:
        self.limit = sys.maxsize
        """The most rows that learning may give it."""
        self.over_limit = 0
        """How often a new value counted as missing, because the table was full."""

    @abstractmethod
    def __len__(self) -> int:
        """The number of rows."""

    @property
    def is_empty(self) -> bool:
        return not (len(self) or self.over_limit)

    def over_limit_by_name(self, name: str) -> Mapping[str, int]:
        """Gives `over_limit`, unless it is 0, under the table's name or the names of its parts."""
        return {name: self.over_limit} if self.over_limit else {}

    def clear_over_limit(self) -> None:
        self.over_limit = 0

    def events_by_class(self) -> Mapping[Label, int] | None:
        """How many events had a value, if this kind of table can tell."""
        return None

    @abstractmethod
    def add(self, value: Any, label: Label) -> None:
        """Count one event's value."""

    @abstractmethod
    def tally(self, values: Sequence[Any], labels: Sequence[Label]) -> Self:
        """The change that adding these values would make. None is a missing value."""

    def undoing(self, value: Any, label: Label) -> Self:
        """The change that takes one event's value back."""
        change = type(self)()
        change.merge(self.tally([value], [label]), -1)
        return change

    @abstractmethod
    def merge(self, other: Self, factor: int = 1) -> None:
        """Add `factor` times another table."""

    @abstractmethod
    def is_possible(self, change: Self, label: Label, events: int) -> bool:
        """Whether so many events of the class could leave these counts. `change` was just made."""

    @abstractmethod
    def weigh(self, values: Sequence[Any], labels: Sequence[Label], weights: Sequence[int]) -> Self:
        """Like `tally`, but each value counts as often as its weight says.

        This table has just counted the values, and those that were over its limit are left out.
        """

    def weighted(self, weights: Self) -> Self:
        """Returns a table that knows this one's values, but has the counts of `weights`."""
        return weights


class RowTable(Table):
    """A table that is stored as rows, each with a name and an integer for some classes."""

    @abstractmethod
    def named_rows(self) -> Iterable[tuple[str, Mapping[Label, int]]]: ...

    @abstractmethod
    def add_rows(self, rows: Mapping[str, ByClass]) -> None:
        """Adds what `named_rows` gave. Raises `ValueError` if they are no such rows."""
