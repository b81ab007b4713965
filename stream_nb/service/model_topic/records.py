"""The records of the model topic. docs/architecture.md describes the format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
from pydantic import Field, ValidationError

from stream_nb.common.errors import summarize
from stream_nb.common.records import Output
from stream_nb.common.strict import Strict
from stream_nb.formats.stored import migrate
from stream_nb.formats.stored.counts import restore_counts, store_counts
from stream_nb.formats.stored.shapes import StoredDelta
from stream_nb.formats.stored.versions import Damaged
from stream_nb.formats.stored.weights import restore_sample, store_sample
from stream_nb.learning.future import FutureEvents, Span
from stream_nb.learning.retractions import Guard, Mark
from stream_nb.model.counts import Counts
from stream_nb.model.learner import Learner
from stream_nb.model.sample import Sample
from stream_nb.quality.quality import Quality

HEADER = "stream-nb"
ORIGIN_PREFIX = b"origin/"
COPY_KEY = ORIGIN_PREFIX + b"copy"
"""The origin again, with the id that its input has in a mirrored or restored cluster."""
DROPPED_KEY = ORIGIN_PREFIX + b"dropped"
"""The origin again, once the model's counts are dropped."""


class Origin(Strict):
    """A model's schema, and where its input begins. Only a model's first one counts."""

    format: int
    model: str
    schema_: dict[str, Any] = Field(alias="schema")
    topic: str
    topic_id: str
    start: list[int]
    offsets_are_rows: bool = False
    """Whether an event that names no row is at its offset. That needs a topic of one partition."""
    calibrate: bool = False
    trees: bool = False
    """What the model was begun with. These two apply where a configuration leaves them out."""
    goal: list[int] = []
    """Where the topic ended when this model was begun beside another. It serves only from there."""

    def start_of(self, partition: int) -> int:
        """A partition that was added later is read from its start."""
        return self.start[partition] if partition < len(self.start) else 0

    def output(self, topic: str, key: bytes) -> Output:
        value = self.model_dump_json(by_alias=True, exclude_defaults=True).encode()
        return Output(topic, key, value, None, 0)


class ChunkHeader(Strict):
    """The header of one chunk of a delta, or of a snapshot, which has no `start`."""

    format: int
    model: str
    partition: int
    start: int | None
    end: int
    chunk: int
    chunks: int
    erasures: int = 0
    """How many the partition has obeyed. An erasure changes the counts, but not the offsets."""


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
    obeyed: Mapping[str, int] = field(default_factory=dict)
    """The offset at which each erasure was obeyed, by its name. Only a snapshot has these."""
    markers: Mapping[str, tuple[int, int | None]] = field(default_factory=dict)
    """They are read and never written. `erasure/migrate.py` makes erasures of them."""

    def encode(self) -> bytes:
        stored = StoredDelta(
            counts=store_counts(self.counts),
            quality=self.quality.model_dump(exclude_defaults=True),
            time=self.time,
        )
        if self.sample:
            stored["sample"] = store_sample(self.sample)
        if self.marks:
            stored["taken_back"] = {str(event): mark.value for event, mark in self.marks.items()}
        if self.future:
            stored["future"] = list(self.future)
        if self.obeyed:
            stored["obeyed"] = dict(self.obeyed)
        return msgspec.json.encode(stored)

    @classmethod
    def decode(
        cls, header: ChunkHeader, data: bytes, learner: Learner, with_sample: bool
    ) -> "Delta":
        """`learner` has the counts that the delta is to be added to."""
        stored = migrate.delta(data, header.format, learner)
        sample = stored.get("sample") if with_sample else None
        try:
            quality = Quality.model_validate(stored["quality"])
        except ValidationError as error:
            raise Damaged(summarize(error)) from None
        return cls(
            header.end,
            restore_counts(stored["counts"], learner.counts),
            quality,
            stored["time"],
            restore_sample(sample, learner.features.schema) if sample else None,
            {int(event): Mark(mark) for event, mark in stored.get("taken_back", {}).items()},
            stored.get("future", ()),
            migrate.obeyed(stored),
            stored.get("erasures", {}),
        )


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
    obeyed: dict[str, int] = field(default_factory=dict)
    markers: Mapping[str, tuple[int, int | None]] = field(default_factory=dict)

    @property
    def reached(self) -> tuple[int, int]:
        return self.offset, len(self.obeyed)

    def snapshot(self) -> Delta:
        kept = self.offset, self.counts, self.quality, self.time, self.sample
        return Delta(*kept, self.guard.marks, self.future.spans, self.obeyed)

    def emptied(self) -> "Shard":
        """What a dropped model keeps, so that the log can give its counts again."""
        return Shard(self.offset, self.counts.empty(), future=self.future, obeyed=self.obeyed)

    def erase(self, tenant: str) -> None:
        if self.sample:
            self.sample.erase(tenant, sum(self.counts.classes_of(tenant).values()))
        self.quality.tenants.pop(tenant, None)

    def advance(self, delta: Delta) -> None:
        """Applies the part of a delta that a trainer has not applied already as it learned."""
        self.offset, self.time = delta.offset, max(self.time, delta.time)
        self.quality.merge(delta.quality)
