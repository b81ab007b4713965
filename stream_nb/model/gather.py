"""Gathering reads rows out of the counts, with each tenant's classes in the order of their names.

The result has a place for each class. With several tenants, a place stands for another class for
each, and those with fewer classes have zeros at the end.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np

from stream_nb.common.arrays import Floats, Indices, Integers
from stream_nb.common.lazy import lazy
from stream_nb.model.batch import Label
from stream_nb.model.counts import COUNTED, Counts
from stream_nb.model.forgetting import ERA, Clock
from stream_nb.model.table import Cells, Table, summed
from stream_nb.model.vocabulary import NO_SLOT, ROW_LENGTH, TOTAL, Tenant, row_of, slot_of

T = TypeVar("T")
FEW_CLASSES = 8  # With more, most of a row's counts are zero, and it is quicker to skip those.


class Found(NamedTuple):
    """Cells that were gathered. `spans` says for each which of the asked spans it is in."""

    spans: Indices
    places: Indices
    keys: Indices
    amounts: Integers


class Gather:
    """The lifetime counts of some tenants. It is valid only until they change."""

    def __init__(
        self, counts: Counts, tenants: Sequence[Tenant], classes: Sequence[Label] | None = None
    ) -> None:
        """It has all the classes of each tenant, unless these `classes` of one are asked for."""
        self.counts, self.tenants = counts, tenants
        self._classes = [tenant.classes for tenant in tenants] if classes is None else [classes]
        self.width = max(1, *map(len, self._classes))
        slots = [[*map(t.slots.__getitem__, own)] for t, own in zip(tenants, self._classes)]
        self._slots = np.array([own + [NO_SLOT] * (self.width - len(own)) for own in slots])
        self.units: Integers = np.ones(len(tenants), np.int64)
        """What one new event would add to each tenant's amounts."""
        self._cache: dict[Hashable, Any] = {}

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = make()
        found: T = self._cache[key]
        return found

    @lazy
    def names(self) -> Any:
        """An array of the classes by tenant and place, with None where there is none."""
        padded = ([*own, *[None] * (self.width - len(own))] for own in self._classes)
        return np.fromiter(chain.from_iterable(padded), object).reshape(-1, self.width)

    @lazy
    def prior_rows(self) -> Indices:
        return row_of(np.array([[tenant.symbol for tenant in self.tenants]]), TOTAL)

    @lazy
    def events(self) -> Floats:
        """The events by place and tenant."""
        return self.rows(self.prior_rows, np.arange(len(self.tenants)))[:, 0]

    def places_of(self, slots: Indices, owners: Indices) -> Indices:
        """The place of each class, or -1 if it is not gathered."""
        return np.asarray(self._places[owners, np.minimum(slots, self._places.shape[1] - 1)])

    def rows(self, rows: Indices, owners: Indices) -> Floats:
        """Counts in events, by place and row. `owners` has the tenants along the last axis."""
        return self.exact(rows, owners).astype(float, order="C")

    def exact(self, rows: Indices, owners: Indices, part: str = COUNTED) -> Integers:
        """The same as integers, on the scale of `units`."""
        if self.width <= FEW_CLASSES:
            # A row's cells are looked up one after the other, while they are in the cache.
            keys = rows[..., None] + self._slots[owners]
            return self._get(keys, owners[:, None], part).transpose(2, 0, 1)
        owners = np.broadcast_to(owners, rows.shape).ravel()
        found = self.spans(rows.ravel(), ROW_LENGTH, owners, part)
        amounts = np.zeros((self.width, rows.size), found.amounts.dtype)
        amounts[found.places, found.spans] = found.amounts
        return amounts.reshape(self.width, *rows.shape)

    def spans(self, starts: Indices, length: int, owners: Indices, part: str = COUNTED) -> Found:
        """The cells from each start up to `length` further, on the scale of `units`."""
        spans, cells = self._spans(starts, length, owners, part)
        places = self.places_of(slot_of(cells.keys), owners[spans])
        found = Found(spans, places, *cells)
        return found if places.min(initial=0) >= 0 else Found(*(f[places >= 0] for f in found))

    @lazy
    def _places(self) -> Indices:
        owners, places = (self._slots != NO_SLOT).nonzero()
        slots = self._slots[owners, places]
        by_slot = np.full((len(self.tenants), slots.max(initial=0) + 2), -1)
        by_slot[owners, slots] = places
        return by_slot

    def _get(self, keys: Indices, owners: Indices, part: str) -> Integers:
        return self.counts.table(part).get(keys)

    def _spans(
        self, starts: Indices, length: int, owners: Indices, part: str
    ) -> tuple[Indices, Cells]:
        return self.counts.table(part).spans(starts, length)


class RecentGather(Gather):
    """The counts of a model with a half-life, in which each event weighs as much as is left."""

    def __init__(
        self, counts: Counts, tenants: Sequence[Tenant], classes: Sequence[Label] | None = None
    ) -> None:
        super().__init__(counts, tenants, classes)
        assert counts.half_life
        clocks = [counts.clocks.get(tenant.name) or Clock(0) for tenant in tenants]
        presents = [clock.present(counts.half_life) for clock in clocks]
        self.units = np.array([weight << ERA for _, weight in presents], object)
        self._float_units = self.units.astype(float)
        factors: dict[int, Integers] = {}
        for owner, (era, _) in enumerate(presents):
            for part, factor in ((era, 1 << ERA), (era - 1, 1)):
                if part not in factors:
                    factors[part] = np.zeros(len(tenants), object)
                factors[part][owner] = factor
        self._eras: list[tuple[Table, Integers]] = [
            (counts.table(era), by_owner) for era, by_owner in factors.items()
        ]

    def rows(self, rows: Indices, owners: Indices) -> Floats:
        return np.asarray(super().rows(rows, owners) / self._float_units[owners])

    def _get(self, keys: Indices, owners: Indices, part: str) -> Integers:
        first, *others = (table.get(keys) * factors[owners] for table, factors in self._eras)
        return sum(others, first)

    def _spans(
        self, starts: Indices, length: int, owners: Indices, part: str
    ) -> tuple[Indices, Cells]:
        places, amounts = [], []
        for table, factors in self._eras:
            spans, cells = table.spans(starts, length)
            places.append(spans * length + cells.keys - starts[spans])
            amounts.append(cells.amounts * factors[owners[spans]])
        both = summed(np.concatenate(places), np.concatenate(amounts)).without_zeros()
        spans, offsets = np.divmod(both.keys, length)
        return spans, Cells(starts[spans] + offsets, both.amounts)


def class_totals(counts: Counts, names: Sequence[str], is_recent: bool) -> Floats:
    """Each tenant's number of events. With `is_recent`, less what has been forgotten of them."""
    tenants = [counts.vocabulary.tenants.get(name, counts.vocabulary.nobody) for name in names]
    gather = RecentGather if is_recent and counts.half_life else Gather
    return np.asarray(gather(counts, tenants).events.sum(axis=0))
