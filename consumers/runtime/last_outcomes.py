"""The last predictions and dead letters of the scorers, which tell how far they came."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Partition, Record
from stream_nb.formats.events.dead_letters import describe
from stream_nb.formats.events.headers import GROUP_HEADER, SENT_HEADER
from stream_nb.formats.predictions.reader import PredictionReader
from stream_nb.transport.cluster import Topic
from stream_nb.transport.scan import scan

from .session import Session

_FIRST_SPAN, _LONGEST_SPAN = 100, 100_000


class Scored(NamedTuple):
    """An event that has an outcome."""

    partition: Partition
    offset: int
    time: int | None
    key: bytes | None
    """The time and the key are None if the outcome does not tell them."""
    scored_at: int

    def is_in_input(self, session: Session) -> bool:
        """Whether the event is at its offset. In a topic that was re-created, it is not."""
        cluster, partition, offset = session.cluster, self.partition, self.offset
        if partition not in session.topics["unlabeled"].partitions:
            return False
        if offset >= cluster.offsets([partition], "end")[partition]:
            return False
        if offset < cluster.offsets([partition], "first")[partition]:
            return True  # Retention removed it, so we assume that it was there.
        return all(map(self._is, scan(cluster, {partition: offset}, {partition: offset + 1})))

    def _is(self, event: Record) -> bool:
        has_key = None in (event.key, self.key) or event.key == self.key
        return has_key and self.time in (None, event.time)


def last_predictions(
    session: Session, reader: PredictionReader, wanted: Collection[Partition] = ()
) -> list[Scored]:
    """The last ones of each input partition, oldest first. Those of `serve` do not count.

    It reads back until it has each of `wanted`, from the partition that is now written for it.
    """
    source, output = session.topics["unlabeled"].name, session.topics["predictions"]
    needed = {(partition, partition.number % output.size) for partition in wanted}
    last: dict[tuple[Partition, int], Scored] = {}
    for records in _spans_backwards(session, output):
        in_span = {}
        for record in records:
            with suppress(BadEvent):
                prediction = reader.read(record)
                if not prediction.source.is_call:
                    partition = Partition(source, prediction.source.partition)
                    in_span[partition, record.partition] = Scored(
                        partition,
                        prediction.source.offset,
                        prediction.time,
                        record.key,
                        record.time,
                    )
        last = in_span | last
        if needed <= last.keys():
            break
    return sorted(last.values(), key=lambda scored: scored.scored_at)


def last_dead_letters(session: Session, group: str) -> list[Scored]:
    """A letter goes where its key leads, so each partition of the letters is read in full."""
    source = session.topics["unlabeled"].name
    last: dict[tuple[Partition, int], Scored] = {}
    for records in _spans_backwards(session, session.topics["dead_letters"]):
        in_span = {}
        for record in records:
            letter, sent = describe(record), record.header(SENT_HEADER) or b""
            is_of_input = (letter["role"], letter["topic"]) == ("scorer", source)
            is_ours = record.header(GROUP_HEADER) in (None, group.encode())
            has_place = letter["partition"].isdecimal() and letter["offset"].isdecimal()
            if is_of_input and is_ours and has_place:
                partition = Partition(source, int(letter["partition"]))
                time = int(sent) if sent.isdigit() else None
                scored = Scored(partition, int(letter["offset"]), time, None, record.time)
                in_span[partition, record.partition] = scored
        last = in_span | last
    return list(last.values())


def _spans_backwards(session: Session, topic: Topic) -> Iterator[Iterator[Record]]:
    """The topic in spans that grow, from its end to its start. Each span is read forwards."""
    firsts, ends = (session.cluster.offsets(topic.partitions, place) for place in ("first", "end"))
    span = _FIRST_SPAN
    while ends != firsts:
        starts = {partition: max(firsts[partition], end - span) for partition, end in ends.items()}
        yield scan(session.cluster, starts, ends)
        session.keep_alive()
        ends, span = starts, min(10 * span, _LONGEST_SPAN)
