"""Where a consumer resumes, and whether the log still holds what it has not read."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.common.records import Partition
from stream_nb.formats.predictions.reader import PredictionReader
from stream_nb.service.topics import IF_COPIED, OffsetMetadata, ids_differ
from stream_nb.transport.cluster import Topic
from stream_nb.transport.scan import scan_latest

from .first_start import event_is_there
from .session import Session
from .step import Offsets

log = logging.getLogger(__name__)


def from_group_offsets(
    session: Session, topic: Topic, partitions: Sequence[Partition], predictions: PredictionReader
) -> dict[Partition, tuple[int, OffsetMetadata]]:
    """The offset to resume from, and its metadata, for each of `partitions` in `topic`."""
    committed = session.member.committed(topic.partitions)
    stored = {p: found for p, at in committed.items() if (found := OffsetMetadata.of(at))}
    copied = {p for p, metadata in stored.items() if ids_differ(metadata.topic_id, topic.id)}
    if copied and not session.options.accept_copied_topics:
        raise StreamNBError(
            f"The topic {topic.name} was re-created since this group last read it. Delete the "
            f"group's offsets to read the new topic, or run `stream-nb reset`. {IF_COPIED}"
        )
    if ours := copied & set(partitions):
        _check_copy(session, topic, {p: committed[p].offset for p in ours}, predictions)
    original_size = min((metadata.partitions for metadata in stored.values()), default=topic.size)
    first_start = session.cluster.offsets(topic.partitions[:original_size], session.options.start)
    resumed = {}
    for partition in set(partitions) & set(topic.partitions):
        known = committed.get(partition)
        offset = known.offset if known else first_start.get(partition, 0)
        first = stored[partition].first if partition in stored else offset
        metadata = OffsetMetadata(topic_id=topic.id or "", first=first, partitions=original_size)
        resumed[partition] = (offset, metadata)
    return resumed


def _check_copy(
    session: Session, topic: Topic, offsets: Offsets, predictions: PredictionReader
) -> None:
    """In a true copy, a partition's last prediction finds its event before the group's offset."""
    last = {}
    for record in scan_latest(session.cluster, session.topics["predictions"], 100):
        with suppress(BadEvent):
            prediction = predictions.read(record)
            last[Partition(topic.name, prediction.source.partition)] = record, prediction
    for partition in sorted(last.keys() & offsets.keys()):
        record, prediction = last[partition]
        offset = prediction.source.offset
        if offset >= offsets[partition]:
            cause = f"offset {offset} has a prediction, but the group is at {offsets[partition]}"
        elif not event_is_there(session, record, prediction):
            cause = f"offset {offset} does not hold the event of the last prediction"
        else:
            session.keep_alive()
            continue
        raise StreamNBError(
            f"{partition} is not a copy, offset for offset, of what the scorers read: {cause}. "
            "Set the group's offsets with Kafka's kafka-consumer-groups.sh, to where scoring "
            "should go on."
        )
    log.info("Accepting %s as a copy: it agrees with the last predictions.", topic.name)


def resumable(session: Session, offsets: Offsets) -> Offsets:
    """The offsets, if the log still holds them or the user accepts the loss."""
    firsts = session.cluster.offsets(offsets, "first")
    ends = session.cluster.offsets(offsets, "end")
    for partition, offset in offsets.items():
        if offset > ends[partition]:
            raise StreamNBError(
                f"{partition} ends at offset {ends[partition]}, but was read up to {offset}: the "
                "log was truncated or re-created. Restore it, or run `stream-nb reset`."
            )
        if offset < firsts[partition]:
            loss = (
                f"Input was lost: retention removed offsets {offset} to {firsts[partition] - 1} "
                f"of {partition} before they were read."
            )
            if not session.options.accept_lost_input:
                raise StreamNBError(f"{loss} To go on without them, add --accept-lost-input.")
            log.warning("%s Going on without them.", loss)
    return {partition: max(offset, firsts[partition]) for partition, offset in offsets.items()}
