"""Reading several partitions in the order of their events' times."""

import heapq
import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import islice
from operator import itemgetter

from stream_nb.common.records import Partition, Record
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.interface import Reader

TimesOf = Callable[[Sequence[Record]], Sequence[float]]
_Timed = tuple[float, Record]

_MOST_BYTES = 64 * 2**20
_RECORD_BYTES = 200  # A record takes about this much memory beside its value.
_PATIENCE_SECONDS = 2.0


class TimeOrderedReader(Reader):
    """A client gives a backlog in long runs of one partition. This reads ahead, and merges them.

    If a partition is slow to come, or the others fill the memory, it goes on without the order.
    """

    def __init__(self, cluster: Cluster, reader: Reader, times_of: TimesOf) -> None:
        self._cluster, self._reader, self._times_of, self._bytes = cluster, reader, times_of, 0
        self._queues = {partition: deque[_Timed]() for partition in reader.positions()}
        self._ends = dict.fromkeys(self._queues, 0)

    def poll(self, timeout: float, limit: int) -> list[Record]:
        if not (self._bytes or self._fetch(timeout, limit)):
            return []
        if any(self._is_read(p) and len(queue) < limit for p, queue in self._queues.items()):
            self._ends = self._cluster.offsets(self._queues, "stable")
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._bytes < _MOST_BYTES and time.monotonic() < deadline and self._lacks(limit):
            self._fetch(0.01, limit)
        merged = heapq.merge(*self._queues.values(), key=itemgetter(0))
        records = [record for _, record in islice(merged, limit)]
        for record in records:
            self._queue_of(record).popleft()
        self._bytes -= _size(records)
        return records

    def positions(self) -> dict[Partition, int]:
        waiting = {p: queue[0][1].offset for p, queue in self._queues.items() if queue}
        return self._reader.positions() | waiting

    def close(self) -> None:
        self._reader.close()

    def _fetch(self, timeout: float, limit: int) -> bool:
        records = self._reader.poll(timeout, limit)
        for timed in zip(self._times_of(records), records) if records else ():
            self._queue_of(timed[1]).append(timed)
        self._bytes += _size(records)
        return bool(records)

    def _lacks(self, limit: int) -> bool:
        return any(len(queue) < limit and not self._is_read(p) for p, queue in self._queues.items())

    def _is_read(self, partition: Partition) -> bool:
        return self._reader.positions()[partition] >= self._ends[partition]

    def _queue_of(self, record: Record) -> deque[_Timed]:
        return self._queues[record.topic, record.partition]  # type: ignore[index]


def _size(records: list[Record]) -> int:
    return sum([len(record.value or b"") + _RECORD_BYTES for record in records])
