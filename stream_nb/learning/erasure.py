"""Erasing a tenant. A marker in the log drops all that its partition has learned of the tenant.

The tenant's later events are skipped, until another marker lets it in again. Markers, and what is
kept of them, have only a digest of the tenant's name.
"""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import NamedTuple

from msgspec import Struct


def digest_of(tenant: str) -> str:
    return sha256(tenant.encode(errors="replace")).hexdigest()[:32]


def named_by(digest: str, tenants: Iterable[str]) -> set[str]:
    """The one among these tenants that has the digest, if any has."""
    return {tenant for tenant in tenants if digest_of(tenant) == digest}


class Marker(Struct, frozen=True):
    digest: str
    lets_in: bool = False


class Erasure(NamedTuple):
    """The offsets of a tenant's latest erasure, and of the marker that let it in again."""

    erased_at: int
    let_in_at: int | None = None


class Erasures:
    """The erased tenants of one partition, by their digests."""

    def __init__(self, known: Mapping[str, Erasure] | None = None) -> None:
        self.known = dict(known or {})

    def note(self, marker: Marker, offset: int) -> bool:
        """Follows a marker, and returns whether that changed anything."""
        before = self.known.get(marker.digest)
        if before and offset <= before.erased_at:
            return False
        if not marker.lets_in:
            self.known[marker.digest] = Erasure(offset)
        elif before and before.let_in_at is None:
            self.known[marker.digest] = Erasure(before.erased_at, offset)
        return self.known.get(marker.digest) != before

    def covers(self, tenant: str, offset: int) -> bool:
        """Whether the tenant's event at this offset is erased, or came while it was shut out."""
        erasure = self.known.get(digest_of(tenant))
        return erasure is not None and (erasure.let_in_at is None or offset < erasure.let_in_at)

    def shut_out(self) -> set[str]:
        """The digests of the tenants whose events are being skipped."""
        return {digest for digest, erasure in self.known.items() if erasure.let_in_at is None}
