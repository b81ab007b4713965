"""The counts of many tenants. They add and subtract like any other counts."""

from collections import Counter
from typing import Self

from stream_nb.model.counts import Counts
from stream_nb.model.forgetting.counts import new_counts
from stream_nb.model.tables import add_to


class TenantCounts(Counts):
    """Each tenant's counts, by its name. `classes` is their sum, and the tables stay empty."""

    def __init__(self, half_life: float | None) -> None:
        super().__init__()
        self.half_life = half_life
        self.tenants: dict[str, Counts] = {}
        self._events = self._most_classes = 0

    @property
    def events(self) -> int:
        return self._events

    @property
    def is_empty(self) -> bool:
        return not self.tenants

    @property
    def most_classes(self) -> int:
        return self._most_classes

    def empty(self) -> Self:
        return type(self)(self.half_life)

    def of(self, tenant: str) -> Counts:
        """A tenant's counts. Those of a new tenant are not kept until they are `put`."""
        return self.tenants.get(tenant) or new_counts(self.half_life)

    def put(self, tenant: str, counts: Counts, change: Counts, factor: int = 1) -> None:
        """Keeps a tenant's counts, to which `factor` times the change was just added."""
        self.revision += 1
        self.classes_full |= change.classes_full
        for label, events in change.classes.items():
            add_to(self.classes, label, factor * events)
            self._events += factor * events
        self._most_classes = max(self._most_classes, len(counts.classes))
        self.tenants[tenant] = counts
        if counts.is_empty:
            del self.tenants[tenant]

    def erase(self, tenant: str) -> None:
        self.put(tenant, new_counts(self.half_life), self.of(tenant), -1)
        self.classes_full = any(counts.classes_full for counts in self.tenants.values())

    def merge(self, other: Self, factor: int = 1) -> None:
        for tenant, change in other.tenants.items():
            (counts := self.of(tenant)).merge(change, factor)
            self.put(tenant, counts, change, factor)

    def drop_table(self, name: str) -> None:
        for counts in self.tenants.values():
            counts.drop_table(name)

    def over_limit(self) -> dict[str, int]:
        total = Counter[str]()
        for counts in self.tenants.values():
            total.update(counts.over_limit())
        return dict(total)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TenantCounts) and self.tenants == other.tenants


def tenants_of(counts: Counts) -> dict[str, Counts]:
    """Each tenant's counts. Counts that are not kept by tenant have none."""
    return counts.tenants if isinstance(counts, TenantCounts) else {}
