"""The class map renames, merges and retires classes.

The counts stay under the labels that came, so corrections stay exact and a change can be undone.
A model is served from a sum of those counts in which each label is moved to its class.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from stream_nb.common.arrays import Indices
from stream_nb.common.values import canonical
from stream_nb.model.batch import Label
from stream_nb.model.counts import COUNTED, Counts
from stream_nb.model.table import summed
from stream_nb.model.vocabulary import NO_SLOT, slot_of

Moves = dict[str, str | None]
"""For each label in its canonical spelling: the name that it was given, or None if it retired."""


def destination(moves: Moves, label: Label) -> Label | None:
    """The class that a label is served as, after all renames.

    >>> moves = {"bills": "Billing", "billing": "Money", "fax": None}
    >>> [destination(moves, label) for label in ("Bills", "MONEY", "fax", "tech")]
    ['Money', 'Money', None, 'tech']
    """
    while (key := canonical(label)) in moves:
        label = moves[key]
        if canonical(label) in (key, None):
            return label
    return next((name for name in moves.values() if canonical(name) == key), label)


@dataclass(frozen=True)
class ClassMap:
    tenants: Mapping[str, Moves] = field(default_factory=dict)
    version: int = 0
    """How many changes led to it."""

    def served(self, tenant: str, label: Label) -> Label | None:
        moves = self.tenants.get(tenant)
        return destination(moves, label) if moves else label

    def applied_to(self, counts: Counts) -> Counts:
        """The counts as they are served. Those of retired classes are left out."""
        if not self.tenants:
            return counts
        served = counts.empty()
        served.events, served.refused, served.clocks = counts.events, counts.refused, counts.clocks
        for part, table in counts.tables.items():
            cells = table.cells()
            slots = self._slots(counts, cells.keys)
            stays = slots != NO_SLOT
            keys = cells.keys - slot_of(cells.keys) + slots
            served.add(part, summed(keys[stays], cells.amounts[stays]).without_zeros())
            if part == COUNTED:
                are_events = cells.keys == counts.vocabulary.classes_of(cells.keys)
                served.events -= int(cells.amounts[are_events & ~stays].sum())
        return served

    def _slots(self, counts: Counts, keys: Indices) -> Indices:
        """The slot of each cell's served class."""
        classes, places = np.unique(counts.vocabulary.classes_of(keys), return_inverse=True)
        slots = []
        for tenant, label in counts.vocabulary.labels_of(classes):
            name = self.served(tenant.name, label)
            slots.append(NO_SLOT if name is None else tenant.slot(name))
        return np.array(slots, np.int64)[places]
