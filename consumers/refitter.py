"""A trainer's part in calibration: it fits weights beside its learning, and publishes them."""

import logging
import time
from collections import Counter
from concurrent.futures import Future, wait

from stream_nb.common.records import Output, oversized
from stream_nb.learning.refitting import fitted_weights, kept_after, overdue
from stream_nb.model.batch import Label
from stream_nb.model.model import Model
from stream_nb.model.sample import Coverage, Sample
from stream_nb.model.weights import INITIAL, Weights
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.service.settings import Settings
from stream_nb.transport.interface import in_background

log = logging.getLogger(__name__)

_REST = 20  # While there is input, a fit rests for this many times as long as it took.
_QUIET_SECONDS = 1.0
_WHEN_QUIET = 0.1  # This much of a due change is enough for a fit once the input pauses.
_YOUNG_EVENTS, _YOUNG_OVERDUE = 1000, 12


class Refitter:
    """Fits run in a thread, on a copy of the model, so that no transaction waits for them.

    The owner of partition 0 does them. A trainer that is about to exit does a last one in any case.
    """

    def __init__(
        self, store: ModelStore, settings: Settings, partitions: list[int], max_bytes: int
    ) -> None:
        self._store, self._settings, self._max_bytes = store, settings, max_bytes
        self._partition = min(partitions, default=None) if store.scoring.calibrate else None
        self._job: Future[Weights] | None = None
        self._version = self._seen_version = 0
        self._covered = Coverage({}, 0)
        self.failures = 0
        self._rests_until = self._quiet_since = 0.0

    @property
    def has_weights(self) -> bool:
        return bool(self._job and self._job.done())

    @property
    def is_young(self) -> bool:
        """Whether this trainer does the fits, and the model had few events at the last one."""
        latest = self._store.weights.latest
        events = sum(latest.coverage.classes.values()) if latest.coverage else latest.events
        return self._partition == 0 and events < _YOUNG_EVENTS

    @property
    def holds_back(self) -> bool:
        """Whether learning should wait: a young model has grown fourfold since its last fit.

        Such a fit is quick. Without it, a backlog would be graded with the starting weights.
        """
        is_ours = self._store.weights.latest.coverage is not None
        return self.is_young and is_ours and self._overdue() >= _YOUNG_OVERDUE

    def poll(self, now: int, is_last: bool = False) -> bool:
        """Starts a fit if one is due, and says if one is under way. Call it between commits."""
        if self._job is None and self._partition is not None and self._is_due(now, is_last):
            model, self._version = self._store.model.copy(), self._store.progress
            for sample in self._samples():
                model.sample.merge(sample.served(self._store.model.class_of))
            model.sample.retractions += self._store.class_maps.latest.version
            self._covered = model.sample.coverage
            self._job = in_background(lambda: self._fit(model))
        return self._job is not None

    def wait(self, seconds: float | None) -> None:
        wait([self._job] if self._job else [], seconds)

    def publish(self, now: int) -> list[Output]:
        """The weights of a finished fit. A new model first gets its starting weights published."""
        published, topic = self._store.weights, self._settings.topic("model")
        if self._job and self._job.done():
            weights, version, self._job = self._outcome(self._job), self._version, None
        elif self._partition is not None and published.latest.id == INITIAL:
            weights, version = Weights(coverage=Coverage({}, 0)), 0
        else:
            return []
        # Only a partition's owner passes an offset, so no other set can have this name.
        name = f"{self._partition}.{version}"
        if published.get(name):
            return []
        outputs = published.publishing(topic, name, weights, version, now)
        if oversized(outputs, self._max_bytes):
            size, self._partition = f"{outputs[0].size():,}", None
            log.warning("The weights take %s bytes. Raise max.message.bytes on %s.", size, topic)
            return []
        for output in outputs:
            published.apply(output)
        self._store.model.weights = published.latest
        return outputs

    def _outcome(self, job: Future[Weights]) -> Weights:
        if failure := job.exception():
            self.failures += 1
            return kept_after(failure, self._store.weights.latest, self._covered)
        return job.result()

    def _is_due(self, now: int, is_last: bool) -> bool:
        clock, version = time.monotonic(), self._store.progress
        if version != self._seen_version:
            self._seen_version, self._quiet_since = version, clock
        if version <= self._store.weights.version or not (found := self._overdue()):
            return False
        if is_last or self.holds_back:
            return True
        if self._partition != 0 or not self._store.weights.has_room(now):
            return False
        if clock - self._quiet_since > _QUIET_SECONDS:
            fitted = self._store.weights.latest.coverage
            retracted = fitted and fitted.retractions != self._coverage().retractions
            return found >= _WHEN_QUIET or bool(retracted)
        return found >= 1 and clock >= self._rests_until

    def _overdue(self) -> float:
        return overdue(self._store.model, self._coverage())

    def _coverage(self) -> Coverage:
        # A change of classes needs new weights as soon as a retraction does, so it counts as one.
        classes, retractions = Counter[Label](), self._store.class_maps.latest.version
        for sample in self._samples():
            classes.update(sample.classes)
            retractions += sample.retractions
        return Coverage(dict(classes), retractions).served(self._store.model.class_of)

    def _samples(self) -> list[Sample]:
        return [shard.sample for shard in self._store.shards.values() if shard.sample]

    def _fit(self, model: Model) -> Weights:
        began = time.monotonic()
        weights = fitted_weights(model, self._store.scoring)
        self._rests_until = time.monotonic() + _REST * (time.monotonic() - began)
        return weights
