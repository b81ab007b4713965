"""The two things that hold counts: an exported model, and an entry of the model topic."""

from typing import Any, NotRequired, TypedDict

from stream_nb.formats.stored.counts import StoredCounts
from stream_nb.formats.stored.weights import StoredSample, StoredWeights
from stream_nb.learning.erasure import Erasure
from stream_nb.learning.future import Span


class ExportedModel(TypedDict):
    format: int
    schema: dict[str, Any]
    scoring: dict[str, Any]
    counts: StoredCounts
    weights: StoredWeights


class StoredDelta(TypedDict):
    counts: StoredCounts
    quality: dict[str, Any]
    time: int
    sample: NotRequired[StoredSample]
    taken_back: NotRequired[dict[str, bool | None]]
    """The mark of each retracted event, by its fingerprint."""
    future: NotRequired[list[Span]]
    erasures: NotRequired[dict[str, Erasure]]
