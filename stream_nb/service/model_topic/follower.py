"""Keeping a store up to date with the model topic."""

import logging

from stream_nb.common.errors import StreamNBError
from stream_nb.service.model_topic.store import RETRAIN, ModelStore
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.follower import End, Follower
from stream_nb.transport.scan import KeepAlive

log = logging.getLogger(__name__)


class ModelFollower(Follower):
    def __init__(self, cluster: Cluster, topic: str, store: ModelStore) -> None:
        super().__init__(cluster, topic, store.apply)
        self._store = store

    def catch_up(self, place: End, keep_alive: KeepAlive = lambda: None) -> None:
        """Reads further if a partition still lacks records, as it can after compaction."""
        super().catch_up(place, keep_alive)
        while self._store.incomplete:
            if (end := self._end("end")) <= self._position():
                raise StreamNBError(
                    f"The model in {self._partition.topic} is corrupt: records of input partition "
                    f"{min(self._store.incomplete)} are missing. {RETRAIN}"
                )
            self._read_to(end, keep_alive)


def read_store(cluster: Cluster, settings: Settings) -> ModelStore:
    """The current model with the schema that it was trained with; empty if there is none."""
    store = ModelStore(settings.model_schema, adopt_stored_schema=True)
    topic = settings.topic("model")
    if cluster.topics([topic]):
        with ModelFollower(cluster, topic, store) as follower:
            follower.catch_up("end")
    if differences := settings.model_schema.differences(store.schema):
        log.warning(
            "Using the schema stored in %s, which differs from these settings: %s.",
            topic,
            "; ".join(differences[:3]) + ("; and more" if differences[3:] else ""),
        )
    return store


def no_model(settings: Settings) -> StreamNBError:
    return StreamNBError(
        f"There is no model in {settings.topic('model')} yet. Send labelled events with "
        "`stream-nb replay FILE`, and run `stream-nb trainer`."
    )
