"""Release 1.2 erased a tenant by markers in the labelled topic. They become today's erasures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from stream_nb.common.records import Record
from stream_nb.formats.events.headers import MARKER_HEADER
from stream_nb.formats.stored.migrate import marker_name
from stream_nb.formats.stored.versions import FORMAT, Damaged, decode
from stream_nb.service.erasure.rules import Erasure, Erasures, LetIn
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import KeepAlive, scan


class _Marker(Struct):
    digest: str
    lets_in: bool = False


def missing_erasures(
    cluster: Cluster,
    store: ModelStore,
    erasures: Erasures,
    records: Sequence[Record] = (),
    keep_alive: KeepAlive = lambda: None,
) -> list[Erasure]:
    """The erasures that the list lacks, if the model or these records show that it lacks any."""
    if not (store.origin and store.schema.tenant):
        return []
    digests = {digest for shard in store.shards.values() for digest in shard.markers}
    digests.update(marker.digest for record in records if (marker := _marker_in(record)))
    if all(marker_name(digest) in erasures.by_name for digest in digests):
        return []
    found = _from_markers(cluster, store, store.origin.topic, keep_alive)
    return [erasure for erasure in found if erasure.name not in erasures.by_name]


def _from_markers(
    cluster: Cluster, store: ModelStore, topic: str, keep_alive: KeepAlive
) -> Iterator[Erasure]:
    let_in_at: defaultdict[str, dict[int, int | None]] = defaultdict(dict)
    for partition, shard in store.shards.items():
        for digest, (_, offset) in shard.markers.items():
            let_in_at[digest][partition] = offset
    times, erased_again = dict[str, int](), set[str]()
    partitions = cluster.partitions([topic])
    for record in scan(cluster, cluster.offsets(partitions, "first"), keep_alive=keep_alive):
        if not (marker := _marker_in(record)):
            continue
        own, times[marker.digest] = let_in_at[marker.digest], record.time
        if not marker.lets_in:
            if own.get(record.partition) and record.offset >= store.offset(record.partition):
                erased_again.add(marker.digest)
            own[record.partition] = None
        elif own.get(record.partition) is None:
            own[record.partition] = record.offset
    for digest, own in let_in_at.items():
        offsets = [own.get(partition) or 0 for partition in range(len(partitions))]
        let_in = None if None in own.values() else LetIn(times.get(digest, 0), offsets)
        for ending in ("", "/again") if digest in erased_again else ("",):
            name = marker_name(digest) + ending
            yield Erasure(FORMAT, name, store.schema.tenant, digest, let_in=let_in)


def _marker_in(record: Record) -> _Marker | None:
    if record.headers and (value := record.header(MARKER_HEADER)):
        with suppress(Damaged):  # Any producer can set this header.
            return decode(_Marker, value)
    return None
