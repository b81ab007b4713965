"""The records of the model topic. docs/architecture.md describes the format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from stream_nb.common.strict import Strict
from stream_nb.formats.stored.counts import StoredCounts
from stream_nb.formats.stored.versions import FIRST_FORMAT, LATEST_FORMAT, parse
from stream_nb.formats.stored.weights import StoredSample
from stream_nb.learning.erasure import Erasure, Erasures, named_by
from stream_nb.learning.future import FutureEvents, Span
from stream_nb.learning.retractions import Guard, Mark
from stream_nb.model.batch import Batch
from stream_nb.model.calibration.sample import Sample, decode_events, encode_values
from stream_nb.model.counts import Counts
from stream_nb.model.schema import Schema
from stream_nb.model.tenants.counts import TenantCounts, tenants_of
from stream_nb.quality.quality import Quality

HEADER = "stream-nb"
ORIGIN_PREFIX = b"origin/"
COPY_KEY = ORIGIN_PREFIX + b"copy"
"""The origin again, with the id that its input has in a mirrored or restored cluster."""


class Origin(Strict):
    """A model's schema, and where its input begins. Only the first one in the topic counts."""

    format: int
    model: str
    schema_: dict[str, Any] = Field(alias="schema")
    topic: str
    topic_id: str
    start: list[int]
    offsets_are_rows: bool = False
    """Whether an event that names no row is at its offset. That needs a topic of one partition."""


class ChunkHeader(Strict):
    """The header of one chunk of a delta, or of a snapshot, which has no `start`."""

    format: int
    model: str
    partition: int
    start: int | None
    end: int
    chunk: int
    chunks: int

    @property
    def is_blank(self) -> bool:
        """Whether the record covers no input. It is there only to replace an older record."""
        return self.start == self.end


class _StoredQuality(Quality):
    """Two more fields lie here, as only here does a reader of format 1 pass over unknown ones."""

    taken_back: dict[int, bool | None] = {}
    future: list[Span] = []


class _StoredShard(Strict):
    counts: StoredCounts
    quality: _StoredQuality
    time: int
    sample: StoredSample | None = None
    events: list[tuple[float, str, str]] | None = None
    erasures: dict[str, Erasure] | None = None
    fit: Any = None
    """Format 2 kept the sums of its online fit here. The weights score without them."""


@dataclass
class Delta:
    """What one batch changed in an input partition. A snapshot is the change from nothing."""

    offset: int
    """The next offset to learn."""
    counts: Counts
    quality: Quality = field(default_factory=Quality)
    time: int = 0
    """When it last learned, in epoch milliseconds."""
    sample: Sample | None = None
    marks: Mapping[int, Mark] = field(default_factory=dict)
    future: Sequence[Span] = ()
    events: Batch | None = None
    """If this is set, it is stored in place of the counts, and a reader learns it for itself."""
    erasures: Mapping[str, Erasure] = field(default_factory=dict)
    """Only a snapshot has these, since a trainer writes one whenever they change."""

    @property
    def format(self) -> int:
        return LATEST_FORMAT if self.sample else FIRST_FORMAT

    def encode(self, schema: Schema) -> bytes:
        marks = {fingerprint: mark.value for fingerprint, mark in self.marks.items()}
        more: Any = {"taken_back": marks, "future": self.future}
        stored = _StoredShard(
            counts=StoredCounts() if self.events else StoredCounts.of(self.counts),
            quality=_StoredQuality.model_construct(**vars(self.quality), **more),
            time=self.time,
            sample=StoredSample.of(self.sample) if self.sample else None,
            erasures=dict(self.erasures) or None,
        )
        if batch := self.events:
            rows = zip(
                map(batch.time, range(batch.size)), encode_values(schema, batch), batch.labels
            )
            stored = stored.model_copy(update={"events": list(rows)})
        unused: Any = {name: True for name, value in vars(stored).items() if value is None}
        unused["quality"] = {name for name in more if not more[name]}
        return stored.model_dump_json(exclude=unused).encode()

    @classmethod
    def decode(cls, offset: int, data: bytes, schema: Schema, with_sample: bool) -> "Delta":
        stored = parse(_StoredShard, data)
        sample = stored.sample.sample(schema) if stored.sample and with_sample else None
        fields, events = vars(stored.quality).copy(), None
        marks = {fingerprint: Mark(mark) for fingerprint, mark in fields.pop("taken_back").items()}
        future, counts = fields.pop("future"), stored.counts.counts(schema)
        if stored.events:
            listed = [(time, 0, values, label) for time, values, label in stored.events]
            events = decode_events(schema, schema.attributes, listed)
        quality, erasures = Quality.model_construct(**fields), stored.erasures or {}
        return cls(offset, counts, quality, stored.time, sample, marks, future, events, erasures)


@dataclass
class Shard:
    """All that is kept of one input partition, up to `offset`. `Delta` describes the fields."""

    offset: int
    counts: Counts
    quality: Quality = field(default_factory=Quality)
    time: int = 0
    sample: Sample | None = None
    guard: Guard = field(default_factory=Guard)
    future: FutureEvents = field(default_factory=FutureEvents)
    erasures: Erasures = field(default_factory=Erasures)

    def snapshot(self) -> Delta:
        kept = self.offset, self.counts, self.quality, self.time, self.sample
        return Delta(*kept, self.guard.marks, self.future.spans, None, self.erasures.known)

    def erase(self, digest: str) -> None:
        for tenant in named_by(digest, [*tenants_of(self.counts), *self.quality.tenants]):
            assert isinstance(self.counts, TenantCounts)
            if self.sample:
                self.sample.erase(tenant, self.counts.of(tenant).events)
            self.counts.erase(tenant)
            self.quality.tenants.pop(tenant, None)

    def advance(self, delta: Delta) -> None:
        """Applies the part of a delta that a trainer has not applied already as it learned."""
        self.offset, self.time = delta.offset, max(self.time, delta.time)
        self.quality.merge(delta.quality)
