"""Keeping a ledger up to date with the model topic."""

import logging

from stream_nb.common.errors import StreamNBError
from stream_nb.service.settings import Settings
from stream_nb.service.state.ledger import RETRAIN, Ledger
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.follower import End, Follower
from stream_nb.transport.scan import KeepAlive

log = logging.getLogger(__name__)


class ModelFollower(Follower):
    def __init__(self, cluster: Cluster, topic: str, ledger: Ledger) -> None:
        super().__init__(cluster, topic, ledger.apply)
        self._ledger = ledger

    def catch_up(self, place: End, keep_alive: KeepAlive = lambda: None) -> None:
        """Also reads on until the model is whole."""
        super().catch_up(place, keep_alive)
        while self._ledger.incomplete:
            if (end := self._end("end")) <= self._position():
                raise StreamNBError(
                    f"The model in {self._partition.topic} is corrupt: records of input partition "
                    f"{min(self._ledger.incomplete)} are missing. {RETRAIN}"
                )
            self._read_to(end, keep_alive)


def read_ledger(cluster: Cluster, settings: Settings) -> Ledger:
    """The current model with the schema that it was trained with; empty if there is none."""
    ledger, topic = Ledger(settings.model_schema, adopt_stored_schema=True), settings.topic("model")
    if cluster.topics([topic]):
        with ModelFollower(cluster, topic, ledger) as follower:
            follower.catch_up("end")
    if differences := settings.model_schema.differences(ledger.schema):
        log.warning(
            "Using the schema stored in %s, which differs from these settings: %s.",
            topic,
            "; ".join(differences[:3]) + ("; and more" if differences[3:] else ""),
        )
    return ledger


def no_model(settings: Settings) -> StreamNBError:
    return StreamNBError(
        f"There is no model in {settings.topic('model')} yet. Send labelled events with "
        "`stream-nb replay FILE`, and run `stream-nb trainer`."
    )
