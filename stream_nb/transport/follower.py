"""Reading a changelog topic of one partition from its start, and then keeping up with it."""

from collections.abc import Callable
from typing import Literal

from stream_nb.common.records import Partition, Record
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.interface import Closable
from stream_nb.transport.scan import EndWatch, KeepAlive, blocked

End = Literal["stable", "end"]


class Follower(Closable):
    def __init__(self, cluster: Cluster, topic: str, apply: Callable[[Record], None]) -> None:
        self._cluster, self._apply = cluster, apply
        self._partition = Partition(topic, 0)
        self._restored = False
        self._reader = cluster.reader(cluster.offsets([self._partition], "first"))

    def poll(self, timeout: float = 0) -> None:
        """Pass the records that have arrived to `apply`."""
        for record in self._reader.poll(timeout, 200):
            self._apply(record)

    def catch_up(self, place: End, keep_alive: KeepAlive = lambda: None) -> None:
        """Apply all that was committed before this call.

        "stable" stops at the first open transaction, and so may miss commits that follow it.
        "end" waits for open transactions to finish.
        """
        self._read_to(self._end(place), keep_alive)
        if not self._restored:
            # During a long read, compaction may replace a key's records with ones further on.
            self._read_to(self._end("stable"), keep_alive)
            self._restored = True

    def rewind(self) -> None:
        self._reader.close()
        self._reader = self._cluster.reader(self._cluster.offsets([self._partition], "first"))
        self._restored = False

    def close(self) -> None:
        self._reader.close()

    def _read_to(self, end: int, keep_alive: KeepAlive) -> None:
        watch = EndWatch(self._cluster)
        while not watch.reached(self._reader.positions(), {self._partition: end}):
            self.poll(0.003)  # briefly: librdkafka does not return early for a marker
            if self._position() < end:
                keep_alive()
        if self._position() < end:
            raise blocked(self._partition, self._position())

    def _position(self) -> int:
        return self._reader.positions()[self._partition]

    def _end(self, place: End) -> int:
        return self._cluster.offsets([self._partition], place)[self._partition]


class PatientFollower(Closable):
    """Follows a topic that need not exist yet. Until it does, it counts as empty."""

    def __init__(self, cluster: Cluster, topic: str, apply: Callable[[Record], None]) -> None:
        self._cluster, self._topic, self._apply = cluster, topic, apply
        self._follower: Follower | None = None

    def catch_up(self, place: End, keep_alive: KeepAlive = lambda: None) -> None:
        if not self._follower and self._cluster.topics([self._topic]):
            self._follower = Follower(self._cluster, self._topic, self._apply)
        if self._follower:
            self._follower.catch_up(place, keep_alive)

    def close(self) -> None:
        if self._follower:
            self._follower.close()
