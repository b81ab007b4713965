"""The trainers' backlog, for which a first scorer waits."""

import logging
import time

from stream_nb.common.records import Partition
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 60


class TrainerBacklog:
    """What was unlearned when it was first asked. Later events do not count, so it has an end."""

    def __init__(self, settings: Settings, store: ModelStore) -> None:
        self._settings, self._store = settings, store
        self._ends: dict[Partition, int] | None = None
        self._left = 0
        self._shrank_at = 0.0

    def is_being_worked_off(self, cluster: Cluster) -> bool:
        if self._ends is None:
            origin = self._store.origin
            topic = origin.topic if origin else self._settings.topic("labeled")
            self._ends = cluster.offsets(cluster.partitions([topic]), "stable")
        left = sum(max(0, end - self._store.offset(p.number)) for p, end in self._ends.items())
        if not left or not cluster.members(self._store.trainers):
            return False
        if not self._left:
            log.info("Waiting for the trainer to learn its backlog of %s offsets.", f"{left:,}")
        if left != self._left:
            self._left, self._shrank_at = left, time.monotonic()
        if time.monotonic() - self._shrank_at > _PATIENCE_SECONDS:
            log.warning("The trainer makes no progress. Scoring with what it has learned.")
            return False
        return True
