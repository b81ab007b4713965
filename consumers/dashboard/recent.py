"""The latest records of a topic, in bounded memory and at a bounded cost."""

import time
from collections import deque
from collections.abc import Callable

from stream_nb.common.records import Record
from stream_nb.operations.status import lag
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.interface import Closable
from stream_nb.transport.tail import Tail

_MOST_BYTES = 8 * 2**20
_SAMPLED_SECONDS = 5


class Recent(Closable):
    """When the topic grows faster than `size` records a refresh, it skips ahead."""

    def __init__(
        self,
        cluster: Cluster,
        topic: str,
        size: int,
        readable: Callable[[Record], Record],
    ) -> None:
        self._readable = readable
        self._cluster, self._size = cluster, size
        self._tail = Tail(cluster, topic, back=size // 4)
        self._records: deque[Record] = deque()
        self._bytes = 0
        self._skipped_at = -float("inf")

    @property
    def sampled(self) -> bool:
        return time.monotonic() - self._skipped_at < _SAMPLED_SECONDS

    def refresh(self) -> list[Record]:
        """Newest first."""
        records = self._tail.poll(0.1, self._size)
        while len(records) < self._size and (more := self._tail.poll(0.01, self._size)):
            records += more
        for record in sorted(map(self._readable, records), key=lambda record: record.time):
            self._records.appendleft(record)
            self._bytes += len(record.value or b"")
            while len(self._records) > self._size or self._bytes > _MOST_BYTES:
                self._bytes -= len(self._records.pop().value or b"")
        if len(records) >= self._size and lag(self._cluster, self._tail.positions()) > self._size:
            self._tail.skip_to(self._size // 2)
            self._skipped_at = time.monotonic()
        return list(self._records)

    def close(self) -> None:
        self._tail.close()
