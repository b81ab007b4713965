"""When a scorer or a server may begin to use a model that has others beside it."""

import time
from collections.abc import Mapping

from stream_nb.service.model_topic.store import ModelStore

PATIENCE_SECONDS = 15
_FRESH_SECONDS = 5
_MOST_GROWTH = 1.5  # since its weights were fitted


class Takeover:
    """A model must have learned all that was there when it was begun, and be level with the others.

    If its trainers make no progress the first is enough, or their outage would stop all scoring.
    """

    def __init__(self) -> None:
        self._taken: object = None
        self._level: dict[int, int] = {}
        self._measured_at = self._moved_at = time.monotonic()
        self._progress: object = None

    @property
    def is_stalled(self) -> bool:
        return time.monotonic() - self._moved_at > PATIENCE_SECONDS

    def is_due(self, store: ModelStore) -> bool:
        """Once it is, it stays so. Call it often, as it watches the trainers' progress."""
        others = [entry for entry in store.catalog.live if entry is not store.entry]
        if not (entry := store.entry):
            return not others
        if self._taken is entry:
            return True
        now, progress = time.monotonic(), (store.progress, store.weights.version)
        if progress != self._progress:
            self._progress, self._moved_at = progress, now
        is_level = bool(self._level) and _has_reached(store, self._level)
        if not is_level and (not self._level or now - self._measured_at > _FRESH_SECONDS):
            partitions = {partition for other in others for partition in other.ends}
            self._level = {p: max(other.ends.get(p, 0) for other in others) for p in partitions}
            self._measured_at, is_level = now, _has_reached(store, self._level)
        is_alone = not (others or entry.origin.goal)
        if is_alone or (
            has_reached_goal(store) and (self.is_stalled or (is_level and _is_fitted(store)))
        ):
            self._taken = entry
        return self._taken is entry


def has_reached_goal(store: ModelStore) -> bool:
    return _has_reached(store, dict(enumerate(store.origin.goal if store.origin else ())))


def _has_reached(store: ModelStore, offsets: Mapping[int, int]) -> bool:
    return all(store.offset(partition) >= offset for partition, offset in offsets.items())


def _is_fitted(store: ModelStore) -> bool:
    if not (store.scoring.calibrate and (coverage := store.weights.latest.coverage)):
        return True
    return _MOST_GROWTH * sum(coverage.classes.values()) >= store.model.counts.events
