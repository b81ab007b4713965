"""A trainer's part in calibration: it fits its own partitions, and shares that in the model topic.

Each partition has its own fit, beside its counts, and the weights follow from the sum of them all.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from stream_nb.common.records import Output, oversized
from stream_nb.model.calibration.calibration import Calibration
from stream_nb.model.calibration.fitting import MEMORY, Fit
from stream_nb.service.model_topic.records import Delta
from stream_nb.service.model_topic.store import ModelStore

log = logging.getLogger(__name__)

_UNSAVED_SHARE = 1 / 8  # a fit is large, so a crash may cost it this much of what it rests on


class Calibrator:
    def __init__(self, store: ModelStore, topic: str, max_bytes: int) -> None:
        self._store, self._topic, self._max_bytes = store, topic, max_bytes
        self._saved: dict[int, int] = {}
        """For each partition, the events in its fit when this owner last wrote it."""
        self._fitted = store.weights.latest
        self._warned = False

    @contextmanager
    def fitting(self, partition: int, delta: Delta) -> Iterator[None]:
        """What the model tests within this block is fitted for the partition."""
        shards, model = self._store.shards, self._store.model
        latest = max(self._fitted, self._store.weights.latest, key=lambda weights: weights.events)
        calibration = model.calibration = Calibration(latest, shards[partition].fit)
        calibration.others = [s.fit for p, s in shards.items() if p != partition and s.fit]
        yield
        calibration.flush()
        if calibration.weights is not latest:
            self._fitted, shards[partition].fit = calibration.weights, calibration.fit
            if self._is_due(partition, calibration.fit):
                delta.fit, self._saved[partition] = calibration.fit, calibration.fit.events

    def publish(self, partition: int, offset: int, now: int) -> list[Output]:
        """New weights if they are due. An input offset is passed only once, so it names them."""
        published = self._store.weights
        if self._fitted.events <= published.latest.events:
            return []
        if not published.are_behind(self._fitted, now):
            return []
        outputs = published.publishing(self._topic, f"{partition}-{offset}", self._fitted, now)
        if oversized(outputs, self._max_bytes):
            if not self._warned:
                log.warning(
                    "The weights are not published, as they take %s bytes. Raise "
                    "max.message.bytes on %s.",
                    f"{outputs[0].size():,}",
                    self._topic,
                )
            self._warned = True
            return []
        for output in outputs:
            published.apply(output)
        return outputs

    def _is_due(self, partition: int, fit: Fit) -> bool:
        saved = self._saved.get(partition, 0)
        return fit.events - saved >= _UNSAVED_SHARE * min(saved, MEMORY)
