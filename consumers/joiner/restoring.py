"""A joiner's marks and waiting entries, from Kafka."""

from collections.abc import Sequence

from consumers.runtime.session import Session
from stream_nb.common.errors import StreamNBError
from stream_nb.common.times import now_in_ms
from stream_nb.formats.counts import FORMAT, Damaged
from stream_nb.service.joining.entries import Entry, decode_entry
from stream_nb.service.joining.marks import START_AGAIN, Mark, Marks, corrupt
from stream_nb.service.joining.served import Served
from stream_nb.service.joining.store import Store
from stream_nb.transport.interface import Partition, Record
from stream_nb.transport.scan import scan_whole

QUEUE = "joiner_queue"


def own_marks(
    session: Session, marks: Marks, partitions: Sequence[Partition]
) -> dict[Partition, Mark]:
    """Group offsets can expire, and then a label would be learned twice. Marks cannot."""
    layout = _check_topics(session, marks)
    owned = {}
    for role, topic in session.topics.items():
        for partition in sorted(set(partitions) & set(topic.partitions)):
            if stored := marks.get((role, partition.number)):
                owned[partition] = stored.model_copy(deep=True)
                continue
            original = min((mark.partitions for mark in marks.of(role)), default=topic.size)
            chosen = role != QUEUE and partition.number < original
            starts = session.cluster.offsets([partition], session.options.start) if chosen else {}
            owned[partition] = Mark(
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


def fill(store: Store, session: Session, mark: Mark) -> None:
    partition = Partition(session.topics["joiner_state"].name, mark.partition)
    for records in scan_whole(session.cluster, partition, session.keep_alive):
        for record in records:
            if not (record.key or b"").isdigit():
                raise corrupt(record, Damaged("a record that stream-nb did not write"))
            if not mark.offset:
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


def _check_topics(session: Session, marks: Marks) -> str:
    queue, state = session.topics[QUEUE], session.topics["joiner_state"]
    if state.size < queue.size:
        raise StreamNBError(f"{state.name} needs {queue.size} partitions, as {queue.name} has.")
    layout = f"{queue.id}/{queue.size}/{state.id}"
    for mark in marks.values():
        if mark.layout != layout:
            cause = f"{queue.name} or {state.name} was re-created, or the queue was resized"
            raise StreamNBError(f"{cause}. {START_AGAIN}")
        if mark.topic_id != (topic := session.topics[mark.role]).id:
            cause = f"{topic.name} was re-created, or is not the topic that the joiner has read"
            raise StreamNBError(f"{cause}. {START_AGAIN}")
    return layout
