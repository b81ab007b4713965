"""Following a topic, outside any group."""

import time

from stream_nb.common.records import Partition, Record
from stream_nb.transport.cluster import Cluster, Topic
from stream_nb.transport.interface import Closable, OutOfRange, Reader
from stream_nb.transport.scan import EndWatch


class Tail(Closable):
    """Follows a topic, even if it appears late, grows, is trimmed or is re-created."""

    def __init__(self, cluster: Cluster, name: str, back: int | None) -> None:
        """Start `back` offsets before the end of each partition, or with None at the beginning."""
        self._cluster, self._name = cluster, name
        self._topic: Topic | None = None
        self._reader: Reader | None = None
        self._end = EndWatch(cluster)
        self._described_at = 0.0
        self.skip_to(back)

    def poll(self, timeout: float, limit: int = 5000) -> list[Record]:
        if time.monotonic() - self._described_at > 2 and self._describe() != self._topic:
            self.skip_to(None)
        if not self._reader:
            time.sleep(timeout)
            return []
        try:
            return self._reader.poll(timeout, limit)
        except OutOfRange:
            self.skip_to(None)
            return []

    def at_end(self) -> bool:
        positions = self.positions()
        return not positions or self._end.reached(
            positions, self._cluster.offsets(positions, "end")
        )

    def positions(self) -> dict[Partition, int]:
        return self._reader.positions() if self._reader else {}

    def skip_to(self, back: int | None) -> None:
        """Skip ahead to `back` offsets before the end. None skips only deleted records."""
        before, self._topic = self._topic, self._describe()
        same = before and self._topic and before.id == self._topic.id
        floors = [self.positions() if same else {}]
        self.close()
        if self._topic:
            partitions = self._topic.partitions
            floors.append(self._cluster.offsets(partitions, "first"))
            if back is not None:
                ends = self._cluster.offsets(partitions, "stable")
                floors.append({partition: end - back for partition, end in ends.items()})
            starts = {p: max(floor.get(p, 0) for floor in floors) for p in partitions}
            self._reader = self._cluster.reader(starts)

    def close(self) -> None:
        if self._reader:
            self._reader.close()
            self._reader = None

    def _describe(self) -> Topic | None:
        self._described_at = time.monotonic()
        return self._cluster.topics([self._name]).get(self._name)
