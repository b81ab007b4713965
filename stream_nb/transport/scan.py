"""Reading a bounded range of offsets."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from stream_nb.common.errors import KafkaTrouble
from stream_nb.common.records import Partition, Record
from stream_nb.transport.cluster import Cluster, Topic

log = logging.getLogger(__name__)

KeepAlive = Callable[[], object]


class EndWatch:
    """Tells when a reader is at the end of its partitions.

    An open transaction hides what was committed after it. We wait as long as one of ours could
    stay open. After that it must be another program's, and we treat its start as the end.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._patience = cluster.settings.transaction_timeout + 12  # brokers check every 10 s
        self._stuck_at: Mapping[Partition, int] = {}
        self._stuck_since = 0.0

    def reached(self, positions: Mapping[Partition, int], ends: Mapping[Partition, int]) -> bool:
        behind = {p: position for p, position in positions.items() if position < ends[p]}
        if not behind:
            return True
        if behind != self._stuck_at:
            self._stuck_at, self._stuck_since = behind, time.monotonic()
        if time.monotonic() - self._stuck_since < self._patience:
            return False
        if any(behind[p] < end for p, end in self._cluster.offsets(behind, "stable").items()):
            return False
        log.warning("A transaction stays open on %s; what follows it is unread.", min(behind))
        return True


def scan(
    cluster: Cluster,
    starts: Mapping[Partition, int],
    ends: Mapping[Partition, int] | None = None,
    keep_alive: KeepAlive = lambda: None,
) -> Iterator[Record]:
    """The committed records from `starts` up to `ends`, by default the present end."""
    ends = ends or cluster.offsets(starts, "end")
    starts = {partition: start for partition, start in starts.items() if start < ends[partition]}
    if not starts:
        return
    end = EndWatch(cluster)
    with cluster.reader(starts) as reader:
        while not end.reached(reader.positions(), ends):
            keep_alive()
            for record in reader.poll(0.1, 5000):
                if record.offset < ends[record.topic, record.partition]:  # type: ignore[index]
                    yield record


def latest_span(
    cluster: Cluster, partitions: Sequence[Partition], back: int
) -> tuple[dict[Partition, int], dict[Partition, int], bool]:
    """The starts and ends of the last `back` stable offsets, and whether there are older ones."""
    firsts, ends = (cluster.offsets(partitions, place) for place in ("first", "stable"))
    starts = {p: max(first, ends[p] - back) for p, first in firsts.items()}
    return starts, ends, starts != firsts


def scan_latest(cluster: Cluster, topic: Topic, back: int) -> Iterator[Record]:
    """The committed records among the last `back` offsets of each partition."""
    return scan(cluster, *latest_span(cluster, topic.partitions, back)[:2])


def scan_whole(cluster: Cluster, partition: Partition, alive: KeepAlive) -> Iterator[list[Record]]:
    """Read a whole partition in batches. Unlike `scan`, this fails rather than stop short."""
    starts, ends = (cluster.offsets([partition], place) for place in ("first", "end"))
    if starts == ends:
        return
    end = EndWatch(cluster)
    with cluster.reader(starts) as reader:
        while not end.reached(reader.positions(), ends):
            yield reader.poll(0.02, 2000)
            alive()
        if (position := reader.positions()[partition]) < ends[partition]:
            raise blocked(partition, position)


def blocked(partition: Partition, offset: int) -> KafkaTrouble:
    return KafkaTrouble(
        f"{partition} cannot be read past offset {offset}. If that lasts, find and abort the "
        "hanging transaction with Kafka's kafka-transactions.sh."
    )
