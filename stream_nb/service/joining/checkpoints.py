"""The progress topic: how far the joiners have come in each partition that they read."""

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Output, Record
from stream_nb.common.strict import Strict
from stream_nb.formats.versions import Damaged, parse_versioned
from stream_nb.service.joining.served import Served
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.follower import Follower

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
    """How many the topic had at first. Those added since are read from their start."""
    layout: str
    """Names the queue, its size and the state topic, none of which may change."""
    offset: int
    time: int = 0
    """The latest time of any record so far."""
    read_at: int
    """When a record was last read, or else when reading began."""
    served: Served | None = None
    """Only for the queue."""

    def output(self, topic: str) -> Output:
        key = f"{self.role}/{self.partition}".encode()
        return Output(topic, key, self.model_dump_json().encode(), None, 0)


class Checkpoints(dict[tuple[str, int], Checkpoint]):
    """By role and partition."""

    def apply(self, record: Record) -> None:
        try:
            checkpoint = parse_versioned(
                Checkpoint, record.value or b"", f"The topic {record.topic}"
            )
        except Damaged as damage:
            raise corrupt(record, damage) from None
        self[checkpoint.role, checkpoint.partition] = checkpoint

    def of(self, role: str) -> list[Checkpoint]:
        return [checkpoint for checkpoint in self.values() if checkpoint.role == role]

    def served(self) -> Served:
        return Served.combine(
            checkpoint.served for checkpoint in self.values() if checkpoint.served
        )


def corrupt(record: Record, damage: Damaged) -> StreamNBError:
    place = f"{record.topic} partition {record.partition} is corrupt at offset {record.offset}"
    return StreamNBError(f"{place} ({damage}). {START_AGAIN}")


def read_checkpoints(cluster: Cluster, settings: Settings) -> Checkpoints:
    checkpoints, topic = Checkpoints(), settings.topic("joiner_progress")
    if cluster.topics([topic]):
        with Follower(cluster, topic, checkpoints.apply) as follower:
            follower.catch_up("end")
    return checkpoints
