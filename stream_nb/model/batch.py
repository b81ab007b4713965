"""Events as the model takes them: already read, one at a time or by column."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any, TypeVar

K = TypeVar("K")
Label = Hashable
Values = dict[str, Any]
"""One event's attributes. The missing ones are absent or None."""


def rows_by(keys: Sequence[K]) -> Mapping[K, Sequence[int]]:
    """The rows of each distinct key."""
    if keys and keys.count(keys[0]) == len(keys):
        return {keys[0]: range(len(keys))}
    groups = defaultdict(list)
    for row, key in enumerate(keys):
        groups[key].append(row)
    return groups


@dataclass(frozen=True, slots=True)
class Batch:
    """Some events by column. Only labelled ones have `labels` and the three fields after it."""

    size: int
    columns: dict[str, list[Any]]
    labels: Sequence[Label] = ()
    times: Sequence[float] = ()
    """It is empty unless the schema `is_timed`."""
    retractions: Sequence[bool] = ()
    """Whether each event is to be unlearned. It may be empty if none is."""
    pending: Sequence[bool] = ()
    """With a label delay: whether each event is only to be tested. The others are only learned."""
    tenants: Sequence[str] = ()
    """It is empty unless the schema has a `tenant`."""

    @classmethod
    def of(cls, events: Sequence[Values], names: Iterable[str]) -> "Batch":
        return cls(len(events), {name: [event.get(name) for event in events] for name in names})

    @classmethod
    def of_one(
        cls,
        values: Values,
        label: Label,
        time: float,
        retracts: bool = False,
        tenant: str | None = None,
    ) -> "Batch":
        columns = {name: [value] for name, value in values.items()}
        return cls(1, columns, [label], [time], [retracts], (), [tenant] if tenant else ())

    @classmethod
    def joined(cls, parts: Sequence["Batch"]) -> "Batch":
        """Joins parts of one batch."""
        if len(parts) == 1:
            return parts[0]
        names, fields = parts[0].columns, (part._by_event() for part in parts)
        columns = {name: [value for p in parts for value in p.columns[name]] for name in names}
        rest: Any = (list(chain.from_iterable(field)) for field in zip(*fields))
        return cls(sum(part.size for part in parts), columns, *rest)

    def __getitem__(self, rows: slice) -> "Batch":
        columns = {name: column[rows] for name, column in self.columns.items()}
        rest = (column[rows] for column in self._by_event())
        return Batch(len(range(self.size)[rows]), columns, *rest)

    def select(self, rows: Sequence[int]) -> "Batch":
        def pick(column: Sequence[Any]) -> list[Any]:
            return list(map(column.__getitem__, rows)) if column else []

        columns = {name: pick(column) for name, column in self.columns.items()}
        return Batch(len(rows), columns, *map(pick, self._by_event()))

    def in_parts(self, size: int) -> Iterator["Batch"]:
        return (self[start : start + size] for start in range(0, self.size, size))

    def split(self, keys: Sequence[K]) -> Iterator[tuple[K, Sequence[int], "Batch"]]:
        """Given a key for each row, yields each distinct key with its rows and their events."""
        for key, rows in rows_by(keys).items():
            yield key, rows, self if len(rows) == self.size else self.select(rows)

    def without(self, rows: Collection[int]) -> "Batch":
        return self.select([row for row in range(self.size) if row not in rows]) if rows else self

    def arrived(self) -> "Batch":
        """The events whose labels have come."""
        return self.without({row for row, waits in enumerate(self.pending) if waits})

    def of_tenant(self, tenant: str | None) -> "Batch":
        """One tenant's events, or all if none is given."""
        rows = [row for row, whose in enumerate(self.tenants) if whose == tenant]
        return self.select(rows) if tenant else self

    def relabelled(self, rename: Callable[[str | None, Label], Label]) -> "Batch":
        """`rename` is called once with each distinct tenant and label."""
        pairs = list(zip(self.tenants or repeat(None), self.labels))
        names = {pair: rename(*pair) for pair in dict.fromkeys(pairs)}
        return replace(self, labels=list(map(names.__getitem__, pairs)))

    def without_retractions(self) -> "Batch":
        return self.without({row for row, retracts in enumerate(self.retractions) if retracts})

    def retracts(self, row: int) -> bool:
        return bool(self.retractions) and self.retractions[row]

    def time(self, row: int) -> float:
        return self.times[row] if self.times else 0.0

    def tenant(self, row: int) -> str | None:
        return self.tenants[row] if self.tenants else None

    def values(self, row: int) -> Values:
        return {name: column[row] for name, column in self.columns.items()}

    def _by_event(self) -> tuple[Sequence[Any], ...]:
        return self.labels, self.times, self.retractions, self.pending, self.tenants
