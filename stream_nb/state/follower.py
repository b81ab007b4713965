"""Keeping a ledger up to date with the model topic."""

import logging
from collections.abc import Callable
from typing import Literal

from stream_nb.errors import KafkaTrouble, StreamNBError
from stream_nb.settings import Settings
from stream_nb.state.ledger import RETRAIN, Ledger
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.interface import Client, Partition
from stream_nb.transport.scan import EndWatch

log = logging.getLogger(__name__)


class Follower(Client):
    def __init__(self, cluster: Cluster, topic: str, ledger: Ledger) -> None:
        self._cluster, self._ledger = cluster, ledger
        self._partition = Partition(topic, 0)
        self._restored = False
        self._reader = cluster.reader(cluster.offsets([self._partition], "first"))

    def poll(self, timeout: float = 0) -> None:
        """Apply what has arrived."""
        for record in self._reader.poll(timeout, 200):
            self._ledger.apply(record)

    def catch_up(
        self, place: Literal["stable", "end"], keep_alive: Callable[[], object] = lambda: None
    ) -> None:
        """Read until the model is whole and holds all that was committed before this call.

        Only "end" waits for open transactions, which can hide later commits.
        """
        self._read_to(self._end(place), keep_alive)
        if not self._restored:
            # During a long read, compaction may replace all of a shard with records further on.
            self._read_to(self._end("stable"), keep_alive)
            self._restored = True
        while self._ledger.incomplete:
            if (end := self._end("end")) <= self._position():
                raise StreamNBError(
                    f"The model in {self._partition.topic} is corrupt: records of input partition "
                    f"{min(self._ledger.incomplete)} are missing. {RETRAIN}"
                )
            self._read_to(end, keep_alive)

    def close(self) -> None:
        self._reader.close()

    def _read_to(self, end: int, keep_alive: Callable[[], object]) -> None:
        watch = EndWatch(self._cluster)
        while not watch.reached(self._reader.positions(), {self._partition: end}):
            self.poll(0.003)  # briefly: librdkafka does not return early for a marker
            if self._position() < end:
                keep_alive()
        if self._position() < end:
            raise KafkaTrouble(
                f"The model cannot be read past offset {self._position()}. If that lasts, find "
                "and abort the hanging transaction with Kafka's kafka-transactions.sh."
            )

    def _position(self) -> int:
        return self._reader.positions()[self._partition]

    def _end(self, place: Literal["stable", "end"]) -> int:
        return self._cluster.offsets([self._partition], place)[self._partition]


def read_ledger(cluster: Cluster, settings: Settings) -> Ledger:
    """The current model with the schema that it was trained with; empty if there is none."""
    ledger, topic = Ledger(settings.model_schema, adopt_stored_schema=True), settings.topic("model")
    if cluster.topics([topic]):
        with Follower(cluster, topic, ledger) as follower:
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
