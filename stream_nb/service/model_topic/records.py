"""The records of the model topic. docs/architecture.md describes the format."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from stream_nb.common.strict import Strict
from stream_nb.formats.stored.counts import StoredCounts
from stream_nb.formats.stored.versions import FIRST_FORMAT, LATEST_FORMAT, parse
from stream_nb.formats.stored.weights import StoredFit
from stream_nb.learning.retractions import Marks, TakenBack
from stream_nb.model.calibration.fitting import Fit
from stream_nb.model.counts import Counts
from stream_nb.model.schema import Schema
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


class ChunkHeader(Strict):
    """The header of one chunk of a delta, or of a snapshot, which has no `start`."""

    format: int
    model: str
    partition: int
    start: int | None
    end: int
    chunk: int
    chunks: int


class _StoredQuality(Quality):
    taken_back: Marks = {}
    """It is here because a reader of format 1 passes over unknown fields only in the quality."""


class _StoredShard(Strict):
    counts: StoredCounts
    quality: _StoredQuality
    time: int
    fit: StoredFit | None = None


@dataclass
class Shard:
    """The counts and quality of one input partition up to `offset`, or a change to them."""

    offset: int
    counts: Counts
    quality: Quality = field(default_factory=Quality)
    time: int = 0
    """When it last learned, in epoch milliseconds."""
    fit: Fit | None = None
    """Its part of a calibrated model's weights. In a delta it is whole, and mostly left out."""
    taken_back: TakenBack = field(default_factory=TakenBack)
    marks: Marks = field(default_factory=dict)
    """In a delta: the changes to `taken_back`."""

    @property
    def format(self) -> int:
        return LATEST_FORMAT if self.fit else FIRST_FORMAT

    def encode(self) -> bytes:
        counts, fit = StoredCounts.of(self.counts), StoredFit.of(self.fit) if self.fit else None
        marks = self.marks or dict(self.taken_back.marks)
        quality = _StoredQuality.model_construct(**vars(self.quality), taken_back=marks)
        stored = _StoredShard(counts=counts, quality=quality, time=self.time, fit=fit)
        unused: Any = ({} if fit else {"fit": True}) | (
            {} if marks else {"quality": {"taken_back"}}
        )
        return stored.model_dump_json(exclude=unused).encode()

    @classmethod
    def decode(cls, offset: int, data: bytes, schema: Schema) -> "Shard":
        stored = parse(_StoredShard, data)
        fit = stored.fit.fit() if stored.fit else None
        marks = (fields := vars(stored.quality).copy()).pop("taken_back")
        quality, counts = Quality.model_construct(**fields), stored.counts.counts(schema)
        return cls(offset, counts, quality, stored.time, fit, marks=marks)

    def advance(self, delta: "Shard") -> None:
        """Apply a delta, except its counts and marks, which a trainer adds as it learns."""
        self.offset, self.time = delta.offset, max(self.time, delta.time)
        self.quality.merge(delta.quality)
        self.fit = delta.fit or self.fit
