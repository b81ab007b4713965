"""A scorer without group offsets may be new, or its input may have been re-created.

Kafka deletes a group's offsets with their topic, so the two cases look alike. To tell them apart,
we look for the last prediction's event in the input.
"""

import logging
from contextlib import suppress

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.common.records import Partition, Record
from stream_nb.formats.predictions.reader import PredictionReader
from stream_nb.formats.predictions.record import Prediction
from stream_nb.transport.scan import scan, scan_latest

from .session import Session

log = logging.getLogger(__name__)


def check_first_start(session: Session, predictions: PredictionReader) -> None:
    earlier = max(
        scan_latest(session.cluster, session.topics["predictions"], 100),
        key=lambda record: record.time,
        default=None,
    )
    if earlier is None:
        return
    with suppress(BadEvent):
        if event_is_there(session, earlier, predictions.read(earlier)):
            log.warning(
                "There are predictions, but the group's offsets have expired or were deleted. "
                "Events from the --start position on are scored again."
            )
        elif not session.options.accept_lost_input:
            raise StreamNBError(
                f"The topic {session.topics['unlabeled'].name} was re-created: the event behind "
                f"the last prediction in {earlier.topic} is not in it, and unread events may be "
                "lost. To score the new topic, add --accept-lost-input."
            )


def warn_of_old_backlog(session: Session, learned_at: int | None) -> None:
    """Events from before the model last learned may be among those that it learned."""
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


def event_is_there(session: Session, record: Record, prediction: Prediction) -> bool:
    cluster, topic, offset = session.cluster, session.topics["unlabeled"], prediction.source.offset
    partition = Partition(topic.name, prediction.source.partition)
    if partition.number >= topic.size or offset >= cluster.offsets([partition], "end")[partition]:
        return False
    if offset < cluster.offsets([partition], "first")[partition]:
        return True  # retention removed it, so assume that it was there
    found = list(scan(cluster, {partition: offset}, {partition: offset + 1}))
    return all(e.key in (None, record.key) and e.time == prediction.time for e in found)
