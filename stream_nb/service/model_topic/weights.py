"""The weights that trainers publish in the model topic, and that scorers then use.

Each set has a key of its own, which is never used again. A prediction names that key, so it can be
recomputed for as long as the set is kept.
"""

from collections import deque
from dataclasses import replace
from typing import Any

import msgspec

from stream_nb.common.records import Output, Record
from stream_nb.formats.stored import migrate
from stream_nb.formats.stored.versions import FORMAT, decode, format_of
from stream_nb.formats.stored.weights import store_weights
from stream_nb.model.schema import Schema
from stream_nb.model.weights import INITIAL, Weights

WEIGHTS_PREFIX = b"weights/"
KEPT = 1000
_DAY_MS, _FREE_SETS, _GAP_MS = 86_400_000, 100, 600_000


class _Publication(msgspec.Struct):
    format: int
    time: int
    weights: Any
    version: int = 0
    """The sum of the input offsets that the fit had reached."""


class PublishedWeights:
    def __init__(self, schema: Schema, format: int = FORMAT) -> None:
        """`format` is the one that the model was begun in."""
        self._schema, self._initial = schema, migrate.initial_weights(format, schema)
        self.latest = self._initial
        """Of sets from several trainers, the one whose fit had reached furthest."""
        self.version = 0
        self._times = deque[int](maxlen=_FREE_SETS)
        self._kept: dict[bytes, bytes] = {}
        """Records by key, oldest first."""

    @property
    def is_full(self) -> bool:
        """Whether older sets may have been deleted."""
        return len(self._kept) >= KEPT

    def get(self, name: str) -> Weights | None:
        if name == INITIAL:
            return self._initial
        data = self._kept.get(WEIGHTS_PREFIX + name.encode())
        return None if data is None else self._weights(_decode(data))

    def apply(self, record: Record | Output) -> None:
        key = record.key or b""
        if record.value is None:
            self._kept.pop(key, None)
        elif key not in self._kept:  # a trainer applies its own before it reads them back
            published = _decode(record.value)
            self._kept[key] = record.value
            self._times.append(published.time)
            if published.version >= self.version:
                self.latest, self.version = self._weights(published), published.version

    def has_room(self, now: int) -> bool:
        """After 100 sets in a day, one may follow each ten minutes. So the kept sets span days."""
        times = self._times
        return len(times) < _FREE_SETS or now - times[0] > _DAY_MS or now - times[-1] > _GAP_MS

    def publishing(
        self, topic: str, name: str, fitted: Weights, version: int, now: int
    ) -> list[Output]:
        """The record of a new set, and tombstones for the oldest ones."""
        value = _Publication(FORMAT, now, store_weights(replace(fitted, id=name)), version)
        oldest = list(self._kept)[: max(0, len(self._kept) + 1 - KEPT)]
        return [
            Output(topic, WEIGHTS_PREFIX + name.encode(), msgspec.json.encode(value), [], 0),
            *(Output(topic, key, None, [], 0) for key in oldest),
        ]

    def _weights(self, published: _Publication) -> Weights:
        return migrate.weights(published.weights, published.format, self._schema)


def _decode(data: bytes) -> _Publication:
    format_of(data, "The model's weights")
    return decode(_Publication, data)
