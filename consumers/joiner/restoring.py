"""A joiner's checkpoints and waiting entries, from Kafka."""

from collections.abc import Sequence

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Partition, Record
from stream_nb.common.times import now_in_ms
from stream_nb.formats.versions import FORMAT, Damaged
from stream_nb.service.joining.checkpoints import START_AGAIN, Checkpoint, Checkpoints, corrupt
from stream_nb.service.joining.entries import Entry, decode_entry
from stream_nb.service.joining.served import Served
from stream_nb.service.joining.store import Store
from stream_nb.transport.scan import scan_whole

from ..runtime.session import Session

QUEUE = "joiner_queue"


def own_checkpoints(
    session: Session, checkpoints: Checkpoints, partitions: Sequence[Partition]
) -> dict[Partition, Checkpoint]:
    """Group offsets can expire, and then a label would be learned twice. Checkpoints cannot."""
    layout = _check_topics(session, checkpoints)
    owned = {}
    for role, topic in session.topics.items():
        for partition in sorted(set(partitions) & set(topic.partitions)):
            if stored := checkpoints.get((role, partition.number)):
                owned[partition] = stored.model_copy(deep=True)
                continue
            original = min(
                (checkpoint.partitions for checkpoint in checkpoints.of(role)), default=topic.size
            )
            chosen = role != QUEUE and partition.number < original
            starts = session.cluster.offsets([partition], session.options.start) if chosen else {}
            owned[partition] = Checkpoint(
                format=FORMAT,
                role=role,
                partition=partition.number,
                topic_id=topic.id,
                partitions=original,
                layout=layout,
                offset=starts.get(partition, 0),
                read_at=now_in_ms(),
                served=Served() if role == QUEUE else None,
            )
    return owned


def fill(store: Store, session: Session, checkpoint: Checkpoint) -> None:
    partition = Partition(session.topics["joiner_state"].name, checkpoint.partition)
    for records in scan_whole(session.cluster, partition, session.keep_alive):
        for record in records:
            if not (record.key or b"").isdigit():
                raise corrupt(record, Damaged("a record that stream-nb did not write"))
            if not checkpoint.offset:
                progress = session.topics["joiner_progress"].name
                raise StreamNBError(f"{progress} was emptied or re-created. {START_AGAIN}")
            if record.value is None:
                store.remove(int(record.key or 0))
            else:
                store.put(int(record.key or 0), entry_of(record), record.value)


def entry_of(record: Record) -> Entry:
    try:
        return decode_entry(record.value or b"")
    except Damaged as damage:
        raise corrupt(record, damage) from None


def _check_topics(session: Session, checkpoints: Checkpoints) -> str:
    queue, state = session.topics[QUEUE], session.topics["joiner_state"]
    if state.size < queue.size:
        raise StreamNBError(f"{state.name} needs {queue.size} partitions, as {queue.name} has.")
    layout = f"{queue.id}/{queue.size}/{state.id}"
    for checkpoint in checkpoints.values():
        if checkpoint.layout != layout:
            cause = f"{queue.name} or {state.name} was re-created, or the queue was resized"
            raise StreamNBError(f"{cause}. {START_AGAIN}")
        if checkpoint.topic_id != (topic := session.topics[checkpoint.role]).id:
            cause = f"{topic.name} was re-created, or is not the topic that the joiner has read"
            raise StreamNBError(f"{cause}. {START_AGAIN}")
    return layout
