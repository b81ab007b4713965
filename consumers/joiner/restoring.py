"""Restoring a joiner's checkpoints and stores, and checking that they fit the topics."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import ROLL_KEY, Partition, Record
from stream_nb.common.times import now_in_ms
from stream_nb.formats.stored.versions import FORMAT, Damaged
from stream_nb.service.joining.checkpoints import (
    START_AGAIN,
    Checkpoint,
    Checkpoints,
    corrupt,
    read_entry,
)
from stream_nb.service.joining.entries import decode_entry
from stream_nb.service.joining.served import Served
from stream_nb.service.joining.store import Store
from stream_nb.service.topics import IF_COPIED, ids_differ
from stream_nb.transport.cluster import Topic

QUEUE = "joiner_queue"


def owned_checkpoints(
    partitions: Sequence[Partition],
    topics: Mapping[str, Topic],
    committed: Checkpoints,
    start: Callable[[Partition], int],
    accept_copies: bool = False,
) -> dict[Partition, Checkpoint]:
    """A copy of each partition's committed checkpoint, or a new one.

    A joiner resumes from these because group offsets can expire, and labels would then be
    learned twice.
    """
    layout = _check_topics(topics, committed, accept_copies)
    owned = {}
    for role, topic in topics.items():
        original_size = min((other.partitions for other in committed.of(role)), default=topic.size)
        for partition in sorted(set(partitions) & set(topic.partitions)):
            if stored := committed.get((role, partition.number)):
                current = {"format": FORMAT, "topic_id": topic.id, "layout": layout}
                owned[partition] = stored.model_copy(update=current, deep=True)
                continue
            # --start applies neither to the queue nor to partitions that were added later.
            from_zero = role == QUEUE or partition.number >= original_size
            owned[partition] = Checkpoint(
                format=FORMAT,
                role=role,
                partition=partition.number,
                topic_id=topic.id,
                partitions=original_size,
                layout=layout,
                offset=0 if from_zero else start(partition),
                read_at=now_in_ms(),
                served=Served() if role == QUEUE else None,
            )
    return owned


def is_written(checkpoint: Checkpoint, committed: Checkpoints) -> bool:
    """Whether the progress topic has this checkpoint, under the ids that its topics have now."""
    stored = committed.get((checkpoint.role, checkpoint.partition))
    ids = (checkpoint.topic_id, checkpoint.layout)
    return stored is not None and (stored.topic_id, stored.layout) == ids


def restore_store(
    store: Store,
    changelog: Iterable[Sequence[Record]],
    checkpoint: Checkpoint,
    progress_topic: str,
    is_new: bool,
) -> None:
    """Fill a store from its changelog. `is_new` marks an unwritten checkpoint, as after a copy."""
    for records in changelog:
        entries, encoded, removed = {}, {}, []
        for record in records:
            if record.key == ROLL_KEY:
                continue
            if not (record.key or b"").isdigit():
                raise corrupt(record, Damaged("a record that stream-nb did not write"))
            if not checkpoint.offset:  # state is always committed together with a checkpoint
                raise StreamNBError(f"{progress_topic} was emptied or re-created. {START_AGAIN}")
            # A key is an offset of the queue. A zombie may see later ones, from the next owner.
            number = int(record.key or 0)
            if is_new and number >= checkpoint.offset:
                raise StreamNBError(f"{record.topic} is ahead of {progress_topic}. {START_AGAIN}")
            if record.value is None:
                removed.append(number)
            else:
                entries[number], encoded[number] = read_entry(record, decode_entry), record.value
        store.put(entries, encoded)
        store.remove(removed)  # last, as a number is never used again


def _check_topics(
    topics: Mapping[str, Topic], checkpoints: Checkpoints, accept_copies: bool
) -> str:
    """Raise if a topic is not the one that the checkpoints describe. Returns the layout."""
    queue, state = topics[QUEUE], topics["joiner_state"]
    if state.size < queue.size:
        raise StreamNBError(f"{state.name} needs {queue.size} partitions, as {queue.name} has.")
    for checkpoint in checkpoints.values():
        queue_id, _, rest = checkpoint.layout.partition("/")
        size, _, state_id = rest.partition("/")
        if size != str(queue.size):
            raise StreamNBError(f"{queue.name} was resized or re-created. {START_AGAIN}")
        source = topics[checkpoint.role]
        if source.size <= checkpoint.partition:
            raise StreamNBError(
                f"{source.name} was re-created with fewer partitions. {START_AGAIN}"
            )
        for topic, stored in ((queue, queue_id), (state, state_id), (source, checkpoint.topic_id)):
            if ids_differ(stored, topic.id) and not accept_copies:
                cause = f"{topic.name} was re-created, or is not the topic that the joiner has read"
                raise StreamNBError(f"{cause}. {START_AGAIN} {IF_COPIED}")
    return f"{queue.id}/{queue.size}/{state.id}"
