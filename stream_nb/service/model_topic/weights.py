"""The weights that trainers publish in the model topic, and that scorers then use.

Each set has a key of its own, which is never used again. A prediction names that key, so it can be
recomputed for as long as the set is kept.
"""

from dataclasses import replace

from stream_nb.common.records import Output, Record
from stream_nb.common.strict import Strict
from stream_nb.formats.stored.versions import LATEST_FORMAT, parse_versioned
from stream_nb.formats.stored.weights import StoredWeights
from stream_nb.model.calibration.weights import INITIAL, Weights
from stream_nb.service.model_topic.records import HEADER

WEIGHTS_PREFIX = b"weights/"
KEPT = 1000
_GROWTH = 1 + 1 / 16
_REFRESH_MS = 10 * 60 * 1000  # so the kept sets go back a week, as Kafka's default retention does
_MOVE = 0.01
# A reader of an earlier format looks for this header, and then asks to be upgraded.
_HEADERS = [(HEADER, b'{"format":%d}' % LATEST_FORMAT)]


class _Publication(Strict):
    format: int
    time: int
    weights: StoredWeights


class PublishedWeights:
    def __init__(self) -> None:
        self.latest = Weights()
        self._time = 0
        self._kept: dict[bytes, bytes] = {}
        """Records by key, oldest first."""

    @property
    def is_full(self) -> bool:
        """Whether older sets may have been deleted."""
        return len(self._kept) >= KEPT

    def get(self, name: str) -> Weights | None:
        if name == INITIAL:
            return Weights()
        data = self._kept.get(WEIGHTS_PREFIX + name.encode())
        return None if data is None else _decode(data).weights.weights()

    def apply(self, record: Record | Output) -> None:
        key = record.key or b""
        if record.value is None:
            self._kept.pop(key, None)
        elif key not in self._kept:  # a trainer applies its own before it reads them back
            published = _decode(record.value)
            self._kept[key] = record.value
            self.latest, self._time = published.weights.weights(), published.time

    def are_behind(self, fitted: Weights, now: int) -> bool:
        """Whether these rest on many more events than the latest, or have moved for a while."""
        if fitted.events <= self.latest.events * _GROWTH and now < self._time + _REFRESH_MS:
            return False
        return fitted.events > self.latest.events * _GROWTH or fitted.distance(self.latest) > _MOVE

    def publishing(self, topic: str, name: str, fitted: Weights, now: int) -> list[Output]:
        """The record of a new set, and tombstones for the oldest ones."""
        stored = StoredWeights.of(replace(fitted, id=name))
        value = _Publication(format=LATEST_FORMAT, time=now, weights=stored).model_dump_json()
        oldest = list(self._kept)[: max(0, len(self._kept) + 1 - KEPT)]
        return [
            Output(topic, WEIGHTS_PREFIX + name.encode(), value.encode(), _HEADERS, 0),
            *(Output(topic, key, None, _HEADERS, 0) for key in oldest),
        ]


def _decode(data: bytes) -> _Publication:
    return parse_versioned(_Publication, data, "The model's weights")
