"""The weights that trainers publish in the model topic, and that scorers then use.

Each set has a key of its own, which is never used again. A prediction names that key, so it can be
recomputed for as long as the set is kept.
"""

from collections import deque
from dataclasses import replace

from stream_nb.common.records import Output, Record
from stream_nb.common.strict import Strict
from stream_nb.formats.stored.versions import LATEST_FORMAT, parse_versioned
from stream_nb.formats.stored.weights import StoredWeights
from stream_nb.model.calibration.weights import INITIAL, Weights
from stream_nb.service.model_topic.records import HEADER

WEIGHTS_PREFIX = b"weights/"
KEPT = 1000
_DAY_MS, _FREE_SETS, _GAP_MS = 86_400_000, 100, 600_000
# A reader of an earlier format looks for this header, and then asks to be upgraded.
_HEADERS = [(HEADER, b'{"format":%d}' % LATEST_FORMAT)]


class _Publication(Strict):
    format: int
    time: int
    weights: StoredWeights
    version: int = 0
    """The sum of the input offsets that the fit had reached. Format 2 lacks it."""


class PublishedWeights:
    def __init__(self) -> None:
        self.latest = Weights(legacy=True)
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
            return Weights(legacy=True)
        data = self._kept.get(WEIGHTS_PREFIX + name.encode())
        return None if data is None else _decode(data).weights.weights()

    def apply(self, record: Record | Output) -> None:
        key = record.key or b""
        if record.value is None:
            self._kept.pop(key, None)
        elif key not in self._kept:  # a trainer applies its own before it reads them back
            published = _decode(record.value)
            self._kept[key] = record.value
            self._times.append(published.time)
            if published.version >= self.version:
                self.latest, self.version = published.weights.weights(), published.version

    def has_room(self, now: int) -> bool:
        """After 100 sets in a day, one may follow each ten minutes. So the kept sets span days."""
        times = self._times
        return len(times) < _FREE_SETS or now - times[0] > _DAY_MS or now - times[-1] > _GAP_MS

    def publishing(
        self, topic: str, name: str, fitted: Weights, version: int, now: int
    ) -> list[Output]:
        """The record of a new set, and tombstones for the oldest ones."""
        stored = StoredWeights.of(replace(fitted, id=name))
        value = _Publication(format=LATEST_FORMAT, time=now, weights=stored, version=version)
        oldest = list(self._kept)[: max(0, len(self._kept) + 1 - KEPT)]
        return [
            Output(
                topic, WEIGHTS_PREFIX + name.encode(), value.model_dump_json().encode(), _HEADERS, 0
            ),
            *(Output(topic, key, None, _HEADERS, 0) for key in oldest),
        ]


def _decode(data: bytes) -> _Publication:
    return parse_versioned(_Publication, data, "The model's weights")
