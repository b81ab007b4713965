"""Listing a tenant's classes, and working out what a rename or a retirement does to its map."""

from collections import Counter
from typing import TypedDict

from stream_nb.common.errors import StreamNBError, quoted
from stream_nb.common.values import as_spelled, canonical
from stream_nb.model.batch import Label
from stream_nb.model.class_map import Moves, destination
from stream_nb.model.vocabulary import ONLY_TENANT
from stream_nb.service.model_topic.store import ModelStore


class ListedClass(TypedDict):
    label: str
    events: int
    served_as: str | None
    """It is null for a retired class."""


def label_counts(store: ModelStore, tenant: str | None) -> Counter[Label]:
    """The events under each label as it came, whatever it is served as."""
    counts = Counter[Label]()
    for shard in store.shards.values():
        counts.update(shard.counts.classes_of(tenant or ONLY_TENANT))
    return counts


class Classes:
    """One tenant's classes. Each change alters `moves`, which the caller then publishes."""

    def __init__(self, store: ModelStore, tenant: str | None) -> None:
        self.tenant = tenant or ONLY_TENANT
        self.moves: Moves = dict(store.class_maps.latest.tenants.get(self.tenant, {}))
        self._events = label_counts(store, tenant)
        self._declared, self._positive = store.schema.declared, canonical(store.scoring.positive)

    @property
    def _names(self) -> dict[str | None, str]:
        """Every name that is known, by its canonical spelling. A label's own spelling wins."""
        names = [*self.moves, *filter(None, self.moves.values()), *self._declared, *self._events]
        return {canonical(name): str(name) for name in names}

    def listed(self) -> list[ListedClass]:
        return [
            {"label": name, "events": self._events[name], "served_as": self._served(name)}
            for name in sorted(self._names.values(), key=str.casefold)
        ]

    def rename(self, old: str, new: str) -> None:
        key, new_key = self._known(old), canonical(new)
        if new_key is None:
            raise StreamNBError("The new name is empty.")
        if new_key == key:
            self._require_in_use(key)
            self.moves[key] = as_spelled(new, key)
            return
        if canonical(self._served(old)) == new_key:
            return
        self._require_in_use(key)
        if self.tenant:
            self._require_not_positive(key)
        if canonical(self._served(new)) == key:  # It goes back to a name that it had.
            del self.moves[new_key]
        self._require_in_use(new_key)
        self.moves[key] = self._served(self._names.get(new_key) or as_spelled(new, new_key))

    def retire(self, name: str) -> None:
        if self._served(key := self._known(name)) is not None:
            self._require_in_use(key)
            self._require_not_positive(key)
            self.moves[key] = None

    def restore(self, name: str) -> None:
        key = self._known(name)
        merged = [old for old, new in self.moves.items() if canonical(new) == key]
        if merged and key not in self.moves:
            raise StreamNBError(
                f"{quoted(name)} was neither renamed nor retired. To undo a rename, give the old "
                f"name, such as {quoted(self._names[merged[0]])}."
            )
        self.moves.pop(key, None)

    def _served(self, name: str) -> str | None:
        served = destination(self.moves, name)
        return None if served is None else str(served)

    def _known(self, name: str) -> str:
        if (key := canonical(name)) is None or key not in self._names:
            known = quoted(sorted(self._names.values()))
            raise StreamNBError(f"There is no class {quoted(name)}. The classes are {known}.")
        return key

    def _require_in_use(self, key: str) -> None:
        if canonical(served := self._served(key)) != key:
            fate = "retired" if served is None else f"served as {quoted(served)}"
            raise StreamNBError(f"{quoted(self._names[key])} is {fate}. Use --restore on it first.")

    def _require_not_positive(self, key: str) -> None:
        if key == self._positive:
            name = quoted(self._names[key])
            raise StreamNBError(f"{name} is the `positive` class. Change that setting first.")
