"""Where a consumer resumes, and whether the log still holds what it has not read."""

import logging
from collections.abc import Sequence

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Partition
from stream_nb.service.offset_metadata import OffsetMetadata
from stream_nb.transport.cluster import Place, Topic

from .session import Session
from .step import Offsets

log = logging.getLogger(__name__)


def from_group_offsets(
    session: Session, topic: Topic, partitions: Sequence[Partition], start: Place
) -> dict[Partition, tuple[int, OffsetMetadata]]:
    """The offset to resume from, and its metadata, for each of `partitions` in `topic`."""
    committed = session.member.committed(topic.partitions)
    stored = {p: found for p, at in committed.items() if (found := OffsetMetadata.of(at))}
    if any(metadata.topic_id != topic.id for metadata in stored.values()):
        raise StreamNBError(
            f"The topic {topic.name} was re-created since this group last read it. Delete the "
            "group's offsets to read the new topic, or run `stream-nb reset`."
        )
    original_size = min((metadata.partitions for metadata in stored.values()), default=topic.size)
    first_start = session.cluster.offsets(topic.partitions[:original_size], start)
    resumed = {}
    for partition in set(partitions) & set(topic.partitions):
        known = committed.get(partition)
        offset = known.offset if known else first_start.get(partition, 0)
        new = OffsetMetadata(topic_id=topic.id, first=offset, partitions=original_size)
        resumed[partition] = (offset, stored.get(partition, new))
    return resumed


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
