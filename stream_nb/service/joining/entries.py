"""What passes through the joiner's queue and waits in its state. Times are in milliseconds."""

from typing import Any

import msgspec
from msgspec import Struct

from stream_nb.formats.stored.versions import FORMAT, Damaged, format_of
from stream_nb.service.erasure.rules import Subject, digest_of

Rank = tuple[int, int, int]
"""A label's time, partition and offset."""


def _tenants_own(tenant: str, name: str) -> str:
    return f"{digest_of(tenant)}/{name}"


class LateLabel(Struct, tag="label", gc=False, omit_defaults=True):
    """A label. It keeps its record, which becomes a dead letter if no event matches."""

    format: int
    id: str
    time: int
    label: str | None
    """The label, or None to withdraw it."""
    partition: int
    offset: int
    key: bytes | None
    value: bytes
    headers: tuple[tuple[str, bytes | None], ...] = ()
    tenant: str | None = None
    spelling: str | None = None
    """How the label came, if that differs. A new class is named so."""

    @property
    def join_key(self) -> str:
        """What it has in common with its event: the id, behind the digest of any tenant."""
        return self.id if self.tenant is None else _tenants_own(self.tenant, self.id)

    @property
    def rank(self) -> Rank:
        """Among the labels of one event, the one with the highest rank wins."""
        return self.time, self.partition, self.offset


class ServedEvent(Struct, tag="event", gc=False, omit_defaults=True):
    """An event with the prediction that was served for it, and its label once it has one."""

    format: int
    id: str
    time: int
    fields: dict[str, Any]
    prediction: str | None
    probabilities: dict[str, float]
    label: str | None = None
    rank: Rank | None = None
    learned_in: int | None = None
    """The partition of the labelled topic that holds it with this label, if one does."""
    unlisted: float | None = None
    """The probability that is assumed for each class that `scorer.top` cut off."""
    graded_at: int | None = None
    """When it was graded. This finds the period of the served figures that holds its grade."""
    first_delay: int | None = None
    """How long its first label took, once `rank` is that of a later one."""
    tenant: str | None = None
    earliest_label: tuple[Rank, str | None] | None = None
    """The first of its labels, if it had several. It stands again if the id proves to be reused."""
    reused_at: int | None = None
    """When a different event came with its id. A label from then on may be meant for either."""
    row: int | None = None
    """Its place in the labelled topic, if the half-life counts rows. A correction keeps it."""
    spelling: str | None = None
    class_map: int | None = None
    """The version of the class map by which it was graded. A correction must undo that grade."""

    @property
    def join_key(self) -> str:
        return self.id if self.tenant is None else _tenants_own(self.tenant, self.id)

    def probability_of(self, label: str) -> float:
        return self.probabilities.get(label, self.unlisted or 0.0)

    @property
    def is_held_back(self) -> bool:
        """Whether it has a label that the trainers have not been given."""
        return self.label is not None and self.learned_in is None

    @property
    def delay(self) -> int:
        if self.first_delay is not None:
            return self.first_delay
        return max(0, self.rank[0] - self.time) if self.rank else 0

    @property
    def abstained(self) -> bool:
        return self.prediction is None and bool(self.probabilities)


class _Marker(Struct, tag="marker"):
    """Release 1.2 may have left one in the queue."""

    format: int


Entry = LateLabel | ServedEvent
encode_entry = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Entry | _Marker).decode


def subject_of(entry: Entry, tenant_field: str | None) -> Subject:
    fields = entry.fields if isinstance(entry, ServedEvent) else {tenant_field or "": entry.tenant}
    return Subject(fields, entry.id, entry.time)


def decode_entry(data: bytes) -> Entry:
    if (entry := decode_queued(data)) is None:
        raise Damaged("it is neither an event nor a label")
    return entry


def decode_queued(data: bytes) -> Entry | None:
    try:
        entry: Entry | _Marker = _decode(data)
        if entry.format <= FORMAT:
            entry.format = FORMAT  # Earlier formats only lack fields, and it may be written again.
            return None if isinstance(entry, _Marker) else entry
    except (msgspec.DecodeError, UnicodeError):
        pass
    format_of(data, "The joiner's state")
    raise Damaged("it is neither an event nor a label")
