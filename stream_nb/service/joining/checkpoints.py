"""The progress topic: a checkpoint for each partition that the joiners read, and their tenants."""

from collections.abc import Callable
from functools import reduce
from typing import TypeVar

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Output, Record
from stream_nb.common.strict import Strict
from stream_nb.formats.stored.versions import Damaged, decode, format_of, parse_versioned
from stream_nb.quality.trend import Sums, Tally, add_sums
from stream_nb.service.joining.served import Served
from stream_nb.service.joining.tenants import KEY_PREFIX, TenantState, sums_by_tenant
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
    """How the predictions turned out. An input's partition counts only what it skipped."""
    erasures: int = 0
    """In a partition of the queue: how many erasures have left nothing in its state."""

    def output(self, topic: str) -> Output:
        key = f"{self.role}/{self.partition}".encode()
        return Output(topic, key, self.model_dump_json().encode(), None, 0)


class Checkpoints(dict[tuple[str, int], Checkpoint]):
    """The latest checkpoints, by role and partition number."""

    def __init__(self) -> None:
        self.tenants: dict[bytes, TenantState] = {}

    def apply(self, record: Record) -> None:
        data, where = record.value or b"", f"The topic {record.topic}"
        try:
            if record.value is None:
                self.tenants.pop(record.key or b"", None)
            elif (record.key or b"").startswith(KEY_PREFIX):
                format_of(data, where)
                self.tenants[record.key or b""] = decode(TenantState, data)
            else:
                checkpoint = parse_versioned(Checkpoint, data, where)
                self[checkpoint.role, checkpoint.partition] = checkpoint
        except Damaged as damage:
            raise corrupt(record, damage) from None

    def of(self, role: str) -> list[Checkpoint]:
        return [checkpoint for checkpoint in self.values() if checkpoint.role == role]

    def served(self) -> Served:
        served = Served.combine(each.served for each in self.values() if each.served)
        if tenants := self.served_by_tenant():  # The lifetime baseline is the sum of their own.
            total, own = served.total, Tally.of(reduce(add_sums, tenants.values()))
            total.guessed = own.graded
            total.majority_correct, total.majority_loss = own.majority_correct, own.majority_loss
        return served

    def served_by_tenant(self) -> dict[str, Sums]:
        return sums_by_tenant(self.tenants.values())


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
