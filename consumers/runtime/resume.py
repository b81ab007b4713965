"""Where a consumer resumes, and checks that its input is still the log that it was reading."""

import logging
from collections.abc import Sequence

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Partition
from stream_nb.formats.predictions.reader import PredictionReader
from stream_nb.service.topics import IF_COPIED, OffsetMetadata, ids_differ
from stream_nb.transport.cluster import Topic

from .last_outcomes import last_dead_letters, last_predictions
from .session import Session
from .step import Offsets

log = logging.getLogger(__name__)


def from_group_offsets(
    session: Session, group: str, partitions: Sequence[Partition], predictions: PredictionReader
) -> dict[Partition, tuple[int, OffsetMetadata]]:
    """The offset to resume from, and its metadata, for each of a scorer's `partitions`."""
    topic = session.topics["unlabeled"]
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
    unknown = [
        p for p in topic.partitions[:original_size] if p in partitions and p not in committed
    ]
    first_start = _without_offsets(session, group, unknown, predictions, bool(committed))
    resumed = {}
    for partition in set(partitions) & set(topic.partitions):
        known = committed.get(partition)
        offset = known.offset if known else first_start.get(partition, 0)
        first = stored[partition].first if partition in stored else offset
        metadata = OffsetMetadata(topic_id=topic.id, first=first, partitions=original_size)
        resumed[partition] = (offset, metadata)
    return resumed


def _without_offsets(
    session: Session,
    group: str,
    partitions: Sequence[Partition],
    predictions: PredictionReader,
    knows_topic: bool,
) -> Offsets:
    """Where to start in partitions that have no offset: after the last outcome, or at --start.

    The group may be new, or its offsets may have expired. Kafka also deletes them with their
    topic. To tell that case apart, we look for the last prediction's event in the input.
    """
    if not partitions:
        return {}
    cluster, start = session.cluster, session.options.start
    used = [partition for partition, end in cluster.offsets(partitions, "end").items() if end]
    predicted = last_predictions(session, predictions, used)
    if predicted and predicted[-1].is_in_input(session):
        if start == "stable":  # What came while the scorers were down must not be passed over.
            start = predicted[-1].scored_at
    elif predicted and not (knows_topic or session.options.accept_lost_input):
        raise StreamNBError(
            f"The topic {session.topics['unlabeled'].name} was re-created: the event behind the "
            f"last prediction in {session.topics['predictions'].name} is not in it, and unread "
            "events may be lost. To score the new topic, add --accept-lost-input."
        )
    outcomes = predicted + last_dead_letters(session, group)
    after: dict[Partition, int] = {}
    for scored in sorted(outcomes, key=lambda scored: -scored.offset):
        if scored.partition in used and scored.partition not in after:
            if scored.is_in_input(session):
                after[scored.partition] = scored.offset + 1
            session.keep_alive()
    if after:
        log.info("The group has no offsets. Going on after the last predictions and dead letters.")
    return cluster.offsets(partitions, start) | after


def _check_copy(
    session: Session, topic: Topic, offsets: Offsets, predictions: PredictionReader
) -> None:
    """Require that each partition's last prediction finds its event before the group's offset."""
    last = {scored.partition: scored for scored in last_predictions(session, predictions)}
    for partition in sorted(last.keys() & offsets.keys()):
        offset = last[partition].offset
        if offset >= offsets[partition]:
            cause = f"offset {offset} has a prediction, but the group is at {offsets[partition]}"
        elif not last[partition].is_in_input(session):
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


def warn_of_old_backlog(session: Session, starts: Offsets, learned_at: int | None) -> None:
    """Warn of events from before the model last learned, since it may have learned them."""
    if learned_at is None:
        return
    topic = session.topics["unlabeled"]
    newer = session.cluster.offsets(topic.partitions, learned_at)
    if older := sum(max(0, newer[partition] - start) for partition, start in starts.items()):
        log.warning(
            "The first %s offsets to score in %s are older than the model. If it has learned those "
            "events, their predictions will look better than it is. To score only new events, give "
            "a new scorer --start latest.",
            f"{older:,}",
            topic.name,
        )
