"""The changes of classes in the model topic. Each is kept, since predictions name their map."""

from collections.abc import Iterator

import msgspec

from stream_nb.common.records import Output, Record
from stream_nb.formats.stored.versions import FORMAT, decode, format_of
from stream_nb.model.class_map import ClassMap, Moves

CLASSES_PREFIX = b"classes/"


class _Change(msgspec.Struct):
    """All moves of one tenant from this version on. It is blank once that tenant is erased."""

    format: int
    version: int
    tenant: str | None
    moves: Moves

    def output(self, topic: str) -> Output:
        key = CLASSES_PREFIX + b"%d" % self.version
        return Output(topic, key, msgspec.json.encode(self), [], 0)


class ClassMaps:
    def __init__(self) -> None:
        self._changes: dict[int, _Change] = {}
        self._maps: dict[int, ClassMap] = {}

    @property
    def latest(self) -> ClassMap:
        return self.at(max(self._changes, default=0))

    def at(self, version: int | None) -> ClassMap:
        """The map after so many changes."""
        version = version or 0
        if version not in self._maps:
            changes = (change for n, change in sorted(self._changes.items()) if n <= version)
            tenants = {each.tenant: each.moves for each in changes if each.tenant is not None}
            in_use = {tenant: moves for tenant, moves in tenants.items() if moves}
            self._maps[version] = ClassMap(in_use, version)
        return self._maps[version]

    def apply(self, record: Record | Output) -> None:
        """It passes over the other records of the model topic."""
        if record.value and (record.key or b"").startswith(CLASSES_PREFIX):
            format_of(record.value, "The map of classes")
            change = decode(_Change, record.value)
            self._changes[change.version], self._maps = change, {}

    def changing(self, topic: str, tenant: str, moves: Moves) -> Output:
        return _Change(FORMAT, self.latest.version + 1, tenant, moves).output(topic)

    def tenants(self) -> set[str]:
        return {change.tenant for change in self._changes.values() if change.tenant}

    def erasing(self, topic: str, tenant: str) -> Iterator[Output]:
        for version, change in self._changes.items():
            if change.tenant == tenant:
                yield _Change(FORMAT, version, None, {}).output(topic)
