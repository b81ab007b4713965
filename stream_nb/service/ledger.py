"""The ledger topic, where a command notes what it has done, in the transaction that does it."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import TypeVar

from pydantic import BaseModel

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.common.records import Output
from stream_nb.formats.stored.versions import Damaged, parse_versioned
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.interface import Closable, Fenced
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


_MOST_RECORDS, _MOST_BYTES = 10_000, 8 * 2**20  # in a transaction, to stay far below its timeout


class SoleWriter(Closable):
    """Writes a job's transactions. Opening it fences earlier writers and ends their transaction.

    A later read thus shows all that earlier runs have done, and they can add nothing.
    """

    def __init__(self, cluster: Cluster, settings: Settings, job: str, topics: Iterable[str]):
        self.max_bytes = cluster.max_bytes(topics)
        self._job, self._timeout = job, settings.kafka.transaction_timeout
        self._writer = cluster.writer(self.max_bytes, f"{settings.name}.{job}")
        self._waiting: list[Output] = []
        self._waiting_bytes = 0

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= _MOST_RECORDS or self._waiting_bytes >= _MOST_BYTES

    def add(self, output: Output) -> None:
        self._waiting.append(output)
        self._waiting_bytes += len(output.value or b"")

    def commit(
        self, more: Sequence[Output] = (), last: Callable[[], Sequence[Output]] | None = None
    ) -> None:
        """Write all that was added, or none of it."""
        outputs, self._waiting, self._waiting_bytes = [*self._waiting, *more], [], 0
        try:
            if outputs:
                self._writer.write_atomically(outputs, last)
        except Fenced:
            raise StreamNBError(
                f"This run stopped, because another `stream-nb {self._job}` has started, or "
                f"because it stalled for over {self._timeout:g} s. Only one can write at a time. "
                "When no other is running, run this one again: it goes on where it stopped."
            ) from None
        except KafkaTrouble as trouble:
            raise KafkaTrouble(f"{trouble} Run it again: it goes on where it stopped.") from None

    def close(self) -> None:
        self._writer.close()
