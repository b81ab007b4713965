"""The two things that hold counts: an exported model, and an entry of the model topic."""

from typing import Any, NotRequired, TypedDict

from stream_nb.formats.stored.counts import StoredCounts
from stream_nb.formats.stored.weights import StoredSample, StoredWeights
from stream_nb.learning.future import Span
from stream_nb.model.class_map import Moves


class ExportedModel(TypedDict):
    format: int
    schema: dict[str, Any]
    scoring: dict[str, Any]
    counts: StoredCounts
    weights: StoredWeights
    class_map: NotRequired[tuple[dict[str, Moves], int]]
    """The counts are those that are served, so this only says which names are out of use."""


class StoredDelta(TypedDict):
    counts: StoredCounts
    quality: dict[str, Any]
    time: int
    sample: NotRequired[StoredSample]
    taken_back: NotRequired[dict[str, bool | None]]
    """The mark of each retracted event, by its fingerprint."""
    future: NotRequired[list[Span]]
    obeyed: NotRequired[dict[str, int]]
    erasures: NotRequired[dict[str, tuple[int, int | None]]]
    """Only `migrate` gives this: where format 3 erased each tenant, and where it let it in."""
