"""An erasure names a tenant or a person by a digest, and covers all their events.

Whether it covers an event does not depend on when a process asks, or on what it has read before.
So every process agrees, whenever it starts.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

from msgspec import UNSET, Struct

from stream_nb.common.values import canonical, id_text
from stream_nb.formats.events.fields import Event, field, flattened


@lru_cache(maxsize=2**16)
def digest_of(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:32]


def name_digest(raw: Any) -> str:
    """The digest of a tenant or an id, whose case matters. It is empty if there is none."""
    text = None if raw is UNSET or isinstance(raw, list | dict) else id_text(raw)
    return digest_of(text) if text else ""


def value_digests(raw: Any) -> set[str]:
    """The digests of a field's value, or of each item of its list, as categories are compared."""
    items = (item for item in flattened([raw]) if item is not UNSET and not isinstance(item, dict))
    return {digest_of(text) for text in map(canonical, items) if text}


class Subject(NamedTuple):
    """What is known of whose an event is."""

    event: Event | None
    """Its fields after the transform, unless that failed."""
    id: Any
    time: int
    raw: Event | None = None
    """Its fields before the transform."""
    place: tuple[int, int] | None = None
    """Its partition and offset, if it is in the labelled topic."""

    def read(self, path: str | None) -> list[Any]:
        """The field's value after the transform and before it, where it has one."""
        rows = filter(None, (self.event, self.raw)) if path else ()
        return [raw for row in rows if (raw := field(row, path or "", UNSET)) is not UNSET]

    def tenant_digest(self, path: str | None) -> str:
        return next(map(name_digest, self.read(path)), "")


class LetIn(Struct):
    """From here on, an erasure covers no event."""

    time: int
    offsets: list[int]
    """The ends of the labelled topic. A trainer needs them, as timestamps are not exact."""

    def precedes(self, subject: Subject) -> bool:
        if not subject.place:
            return subject.time >= self.time
        partition, offset = subject.place
        return partition >= len(self.offsets) or offset >= self.offsets[partition]


class Erasure(Struct, omit_defaults=True):
    format: int
    name: str
    tenant_field: str | None = None
    tenant: str | None = None
    field: str | None = None
    value: str | None = None
    """`tenant` and `value` are digests. An event must match those that are given."""
    ids: set[tuple[str, str]] = set()
    """The digests of the id and the tenant of each event that was found with the value. They find
    its prediction, its label and its joined event, which may lack the field."""
    let_in: LetIn | None = None

    def is_of_whole_tenant(self, tenant_field: str | None) -> bool:
        """Whether a model with this tenant field has the covered events apart from all others."""
        return self.field is None and self.tenant_field == tenant_field

    def tenants_among(self, names: Iterable[str]) -> set[str]:
        return {name for name in names if digest_of(name) == self.tenant}

    def is_alike(self, other: "Erasure") -> bool:
        return (self.tenant, self.field, self.value) == (other.tenant, other.field, other.value)

    def covers(self, subject: Subject) -> bool:
        tenant = subject.tenant_digest(self.tenant_field)
        if self.tenant not in (None, tenant) or (self.let_in and self.let_in.precedes(subject)):
            return False
        if self.field is None:
            return True
        if values := value_digests(subject.read(self.field)):
            return self.value in values
        return (name_digest(subject.id), tenant) in self.ids

    def digests(self) -> Iterator[str]:
        """Each event that it covers has one of these."""
        yield self.value or self.tenant or ""
        yield from (name for name, _ in self.ids)


class Erasures:
    """The erasures of a labelled topic, in the order in which they were made."""

    def __init__(self, listed: Iterable[Erasure] = ()) -> None:
        self.by_name: dict[str, Erasure] = {}
        self.tenant_fields: set[str] = set()
        self.fields: set[str] = set()
        self._names: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        """For each digest, the place and the name of each erasure that has it."""
        for erasure in listed:
            self.add(erasure)

    def __len__(self) -> int:
        return len(self.by_name)

    def __iter__(self) -> Iterator[Erasure]:
        return iter(self.by_name.values())

    def add(self, erasure: Erasure) -> None:
        """An erasure comes a second time when it is ended."""
        if erasure.name not in self.by_name:
            for digest in erasure.digests():
                self._names[digest].append((len(self), erasure.name))
            self.tenant_fields.update(filter(None, [erasure.tenant_field]))
            self.fields.update(filter(None, [erasure.field]))
        elif not erasure.let_in:
            return
        self.by_name[erasure.name] = erasure

    def has_any(self, digests: Iterable[str]) -> bool:
        return not self._names.keys().isdisjoint(digests)

    def covering(self, subject: Subject) -> Erasure | None:
        """The first erasure that covers an event."""
        if not self.by_name:
            return None
        digests = {name_digest(subject.id), *map(subject.tenant_digest, self.tenant_fields)}
        digests |= value_digests([subject.read(path) for path in self.fields])
        found = sorted(each for digest in digests for each in self._names.get(digest, ()))
        erasures = (self.by_name[name] for _, name in found)
        return next((erasure for erasure in erasures if erasure.covers(subject)), None)

    def shut_out_tenants(self) -> set[str]:
        """The digests of the tenants whose events are being skipped."""
        return {each.tenant for each in self if each.tenant and not (each.field or each.let_in)}
