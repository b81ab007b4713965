"""Where a consumer resumes, and checks that its input is still the log that it was reading."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.common.records import Partition, Record
from stream_nb.formats.predictions.reader import PredictionReader
from stream_nb.formats.predictions.record import Prediction
from stream_nb.service.topics import IF_COPIED, OffsetMetadata, ids_differ
from stream_nb.transport.cluster import Topic
from stream_nb.transport.scan import scan, scan_latest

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
    """Require that each partition's last prediction finds its event before the group's offset."""
    last = {
        Partition(topic.name, prediction.source.partition): (record, prediction)
        for record, prediction in _latest_scored(session, predictions)
    }
    for partition in sorted(last.keys() & offsets.keys()):
        record, prediction = last[partition]
        offset = prediction.source.offset
        if offset >= offsets[partition]:
            cause = f"offset {offset} has a prediction, but the group is at {offsets[partition]}"
        elif not _event_is_there(session, record, prediction):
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
    """Return the offsets to read from. Raise if input was lost, unless the user accepts that."""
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


def check_first_start(session: Session, predictions: PredictionReader) -> None:
    """Check whether a scorer without group offsets is new, or its input was re-created.

    Kafka deletes a group's offsets with their topic, so the two cases look alike. To tell them
    apart, we look for the last prediction's event in the input.
    """
    earlier = max(_latest_scored(session, predictions), key=lambda x: x[0].time, default=None)
    if earlier is None:
        return
    if _event_is_there(session, *earlier):
        log.warning(
            "There are predictions, but the group's offsets have expired or were deleted. "
            "Events from the --start position on are scored again."
        )
    elif not session.options.accept_lost_input:
        raise StreamNBError(
            f"The topic {session.topics['unlabeled'].name} was re-created: the event behind "
            f"the last prediction in {earlier[0].topic} is not in it, and unread events may be "
            "lost. To score the new topic, add --accept-lost-input."
        )


def _latest_scored(
    session: Session, predictions: PredictionReader
) -> Iterator[tuple[Record, Prediction]]:
    """The last predictions in each partition, without those that `serve` made."""
    for record in scan_latest(session.cluster, session.topics["predictions"], 100):
        with suppress(BadEvent):
            if not (prediction := predictions.read(record)).source.is_call:
                yield record, prediction


def warn_of_old_backlog(session: Session, learned_at: int | None) -> None:
    """Warn of events from before the model last learned, since it may have learned them."""
    if learned_at is None:
        return
    topic = session.topics["unlabeled"]
    starts = session.cluster.offsets(topic.partitions, session.options.start)
    newer = session.cluster.offsets(topic.partitions, learned_at)
    if older := sum(max(0, newer[partition] - start) for partition, start in starts.items()):
        log.warning(
            "The first %s offsets to score in %s are older than the model. If it has learned those "
            "events, their predictions will look better than it is. To score only new events, give "
            "a new scorer --start latest.",
            f"{older:,}",
            topic.name,
        )


def _event_is_there(session: Session, record: Record, prediction: Prediction) -> bool:
    cluster, topic, offset = session.cluster, session.topics["unlabeled"], prediction.source.offset
    partition = Partition(topic.name, prediction.source.partition)
    if partition.number >= topic.size or offset >= cluster.offsets([partition], "end")[partition]:
        return False
    if offset < cluster.offsets([partition], "first")[partition]:
        return True  # retention removed it, so assume that it was there
    found = list(scan(cluster, {partition: offset}, {partition: offset + 1}))
    return all(e.key in (None, record.key) and e.time == prediction.time for e in found)
