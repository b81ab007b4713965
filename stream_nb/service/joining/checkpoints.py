"""The progress topic: a checkpoint for each partition that the joiners read, and their tenants."""

from collections.abc import Callable
from typing import TypeVar

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Output, Record
from stream_nb.common.strict import Strict
from stream_nb.formats.stored.versions import Damaged, parse_versioned
from stream_nb.quality.trend import Sums
from stream_nb.service.joining.served import Served
from stream_nb.service.joining.tenants import KEY_PREFIX, TenantState, decode_tenant, sums_by_tenant
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.follower import Follower

T = TypeVar("T")

START_AGAIN = (
    "Restore it, or delete the joiner's three topics and start it with --start latest, "
    "which gives up what was waiting."
)


class Checkpoint(Strict, frozen=False):
    format: int
    role: str
    partition: int
    topic_id: str
    partitions: int
    """The topic's size when it was first read. Partitions added since are read from offset 0."""
    layout: str
    """The queue's id and size and the state topic's id. If one changes, the state is invalid."""
    offset: int
    time: int = 0
    """The partition's stream time: the highest timestamp read so far."""
    read_at: int
    """The wall-clock time at which a record was last read, or else at which reading began."""
    served: Served | None = None
    """How the predictions turned out. Only partitions of the queue have it."""

    def output(self, topic: str) -> Output:
        key = f"{self.role}/{self.partition}".encode()
        return Output(topic, key, self.model_dump_json().encode(), None, 0)


class Checkpoints(dict[tuple[str, int], Checkpoint]):
    """The latest checkpoints, by role and partition number."""

    def __init__(self) -> None:
        self.tenants: dict[tuple[int, str], TenantState] = {}
        """By partition of the queue and the tenant's digest."""

    def apply(self, record: Record) -> None:
        data, where = record.value or b"", f"The topic {record.topic}"
        try:
            if (record.key or b"").startswith(KEY_PREFIX):
                tenant = decode_tenant(data, where)
                self.tenants[tenant.partition, tenant.digest] = tenant
            else:
                checkpoint = parse_versioned(Checkpoint, data, where)
                self[checkpoint.role, checkpoint.partition] = checkpoint
        except Damaged as damage:
            raise corrupt(record, damage) from None

    def of(self, role: str) -> list[Checkpoint]:
        return [checkpoint for checkpoint in self.values() if checkpoint.role == role]

    def served(self) -> Served:
        return Served.combine(
            checkpoint.served for checkpoint in self.values() if checkpoint.served
        )

    def served_by_tenant(self) -> dict[str, Sums]:
        return sums_by_tenant(self.tenants.values())

    def has_erased(self, digest: str, queue_size: int, labels_size: int) -> bool:
        states = [self.tenants.get((partition, digest)) for partition in range(queue_size)]
        return bool(states) and all(s and s.is_erased(range(labels_size)) for s in states)


def read_entry(record: Record, decode: Callable[[bytes], T]) -> T:
    """Decodes a record of the queue or the state, and says where it is if it is damaged."""
    try:
        return decode(record.value or b"")
    except Damaged as damage:
        raise corrupt(record, damage) from None


def corrupt(record: Record, damage: Damaged) -> StreamNBError:
    place = f"{record.topic} partition {record.partition} is corrupt at offset {record.offset}"
    return StreamNBError(f"{place} ({damage}). {START_AGAIN}")


def read_checkpoints(cluster: Cluster, settings: Settings) -> Checkpoints:
    checkpoints, topic = Checkpoints(), settings.topic("joiner_progress")
    if cluster.topics([topic]):
        with Follower(cluster, topic, checkpoints.apply) as follower:
            follower.catch_up("end")
    return checkpoints


def has_erased(cluster: Cluster, settings: Settings, digest: str) -> bool:
    """Whether every partition of the queue has erased the tenant, and is skipping its records."""
    sizes = (len(cluster.partitions([settings.topic(role)])) for role in ("joiner_queue", "labels"))
    return read_checkpoints(cluster, settings).has_erased(digest, *sizes)
