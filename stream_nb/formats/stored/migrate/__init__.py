"""Everything stored is read through here, and comes out in today's format.

No other code knows that there were earlier ones. Formats 1 to 3 held counts as JSON rows, and
format 2 had weights for other terms.
"""

from typing import Any

from msgspec import Struct

from stream_nb.formats.stored.counts import store_counts
from stream_nb.formats.stored.migrate.rows import OldCounts, counts_from_rows
from stream_nb.formats.stored.migrate.weights import OldWeights, first_weights, renamed
from stream_nb.formats.stored.shapes import ExportedModel, StoredDelta
from stream_nb.formats.stored.versions import FORMAT, convert, decode
from stream_nb.formats.stored.weights import StoredWeights, restore_weights, store_weights
from stream_nb.model.learner import Learner
from stream_nb.model.listing import new_counts
from stream_nb.model.sample import decode_events
from stream_nb.model.schema import Schema
from stream_nb.model.weights import Weights

_ARRAYS = 4  # the first format with the table's arrays


class OldExport(Struct, forbid_unknown_fields=True):
    format: int
    schema: dict[str, Any]
    scoring: dict[str, Any]
    counts: OldCounts
    weights: OldWeights | None = None
    fit: Any = None
    """Format 2 kept the sums of its online fit here. The weights score without them."""


def export(data: bytes, format: int) -> ExportedModel:
    if format >= _ARRAYS:
        return decode(ExportedModel, data)
    return from_old_export(decode(OldExport, data))


def from_old_export(old: OldExport) -> ExportedModel:
    schema = Schema.from_stored(old.schema)
    counts = counts_from_rows(old.counts, schema, new_counts(half_life=schema.half_life))
    unfitted = first_weights(schema) if old.scoring.get("calibrate") else store_weights(Weights())
    return {
        "format": FORMAT,
        "schema": schema.stored(),
        "scoring": {"calibrate": False} | old.scoring,
        "counts": store_counts(counts),
        "weights": renamed(old.weights, schema) if old.weights else unfitted,
    }


def delta(data: bytes, format: int, learner: Learner) -> StoredDelta:
    """`learner` has the counts that the delta follows, as format 3 could hold events instead."""
    if format >= _ARRAYS:
        return decode(StoredDelta, data)
    old, schema = decode(dict[str, Any], data), learner.features.schema
    if events := convert(list[tuple[float, str, str]], old.get("events") or []):
        listed = [(time, 0, values, label) for time, values, label in events]
        counts = learner.tally(decode_events(schema, schema.attributes, listed))
    else:
        blank = new_counts(half_life=schema.half_life)
        counts = counts_from_rows(convert(OldCounts, old.get("counts")), schema, blank)
    quality = convert(dict[str, Any], old.get("quality"))
    moved = {name: quality.pop(name) for name in ("taken_back", "future") if name in quality}
    kept = {name: old[name] for name in ("time", "sample", "erasures") if old.get(name) is not None}
    return convert(StoredDelta, {"counts": store_counts(counts), "quality": quality} | moved | kept)


def weights(stored: Any, format: int, schema: Schema) -> Weights:
    if format >= _ARRAYS:
        return restore_weights(convert(StoredWeights, stored))
    return restore_weights(renamed(convert(OldWeights, stored), schema))


def initial_weights(format: int, schema: Schema) -> Weights:
    """What a model that was begun in this format scores with, until weights are published."""
    return Weights() if format >= _ARRAYS else restore_weights(first_weights(schema))


def marker_name(digest: str) -> str:
    """The name of the erasure that stands for a tenant's markers, which format 3 had."""
    return f"marker/{digest}"


def obeyed(stored: StoredDelta) -> dict[str, int]:
    markers = sorted(stored.get("erasures", {}).items(), key=lambda marker: marker[1][0])
    return stored.get("obeyed") or {marker_name(digest): at for digest, (at, _) in markers}
