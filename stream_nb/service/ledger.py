"""The ledger topic, where a command notes what it has done, in the transaction that does it."""

from itertools import chain
from typing import TypeVar

from pydantic import BaseModel

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Output
from stream_nb.formats.versions import Damaged, parse_versioned
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import scan_whole

T = TypeVar("T", bound=BaseModel)


def ledger_entry(settings: Settings, key: str, entry: BaseModel) -> Output:
    return Output(settings.topic("ledger"), key.encode(), entry.model_dump_json().encode(), None, 0)


def read_ledger(cluster: Cluster, settings: Settings, prefix: str, shape: type[T]) -> list[T]:
    """The latest entry of each key with this prefix, the most recent first."""
    topic, latest = settings.topic("ledger"), dict[bytes, bytes | None]()
    for partition in cluster.partitions([topic]):
        for record in chain.from_iterable(scan_whole(cluster, partition, lambda: None)):
            if record.key and record.key.startswith(prefix.encode()):
                latest.pop(record.key, None)
                latest[record.key] = record.value
    try:
        values = filter(None, reversed(latest.values()))
        return [parse_versioned(shape, value, f"The topic {topic}") for value in values]
    except Damaged as damage:
        raise StreamNBError(f"The topic {topic} is corrupt ({damage}).") from None
