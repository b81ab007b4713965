"""The records of the model topic. docs/architecture.md describes the format."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from stream_nb.common.strict import Strict
from stream_nb.formats.counts import StoredCounts
from stream_nb.formats.versions import parse
from stream_nb.model.counts import Counts
from stream_nb.quality.quality import Quality

HEADER = "stream-nb"
ORIGIN_PREFIX = b"origin/"


class Origin(Strict):
    """What a model is and where its input begins. The first one in the topic holds."""

    format: int
    model: str
    schema_: dict[str, Any] = Field(alias="schema")
    topic: str
    topic_id: str
    start: list[int]


class ChunkHeader(Strict):
    """The header of one chunk of a delta, or of a snapshot, which has no `start`."""

    format: int
    model: str
    partition: int
    start: int | None
    end: int
    chunk: int
    chunks: int


class _StoredShard(Strict):
    counts: StoredCounts
    quality: Quality
    time: int


@dataclass
class Shard:
    """What one input partition taught up to `offset`; or, as a delta, since an earlier offset."""

    offset: int
    counts: Counts = field(default_factory=Counts)
    quality: Quality = field(default_factory=Quality)
    time: int = 0
    """When it last learned, in epoch milliseconds."""

    def encode(self) -> bytes:
        counts = StoredCounts.of(self.counts)
        stored = _StoredShard(counts=counts, quality=self.quality, time=self.time)
        return stored.model_dump_json().encode()

    @classmethod
    def decode(cls, offset: int, data: bytes) -> "Shard":
        stored = parse(_StoredShard, data)
        return cls(offset, stored.counts.counts(), stored.quality, stored.time)

    def advance(self, delta: "Shard") -> None:
        """Take over all of a delta but its counts, which a trainer has added while learning."""
        self.offset, self.time = delta.offset, max(self.time, delta.time)
        self.quality.merge(delta.quality)
