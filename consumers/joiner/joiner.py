"""The joiner: matches late labels to the predictions that were served.

A prediction and its label may arrive in any partitions, so there are two stages. The first
writes both to the queue, a repartition topic keyed by id. The second reads the queue, matches,
and keeps what still waits in a store, whose changelog is the state topic.
"""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from operator import attrgetter

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.common.records import Partition, Record
from stream_nb.service.joining.checkpoints import Checkpoint, Checkpoints, read_entry
from stream_nb.service.joining.entries import LateLabel, ServedEvent, decode_queued
from stream_nb.service.joining.intake import Intake
from stream_nb.service.joining.matching import Matcher
from stream_nb.service.joining.served import Served
from stream_nb.service.joining.store import disk_errors
from stream_nb.service.model_topic.classes import ClassMaps
from stream_nb.service.row_counter import RowCounter
from stream_nb.service.settings import CONSUMER_INPUTS, Settings
from stream_nb.transport.cluster import Topic
from stream_nb.transport.follower import Follower, PatientFollower
from stream_nb.transport.scan import scan_whole

from ..runtime.session import Connection, Session
from ..runtime.step import Offsets, Outcome, Readings, Step
from .others import note_for_others, refuse_joined_history, refuse_other_joiners
from .restoring import QUEUE, is_written, owned_checkpoints, restore_store
from .watermark import WatermarkTracker

log = logging.getLogger(__name__)

_WATERMARK_SECONDS, _TRIM_SECONDS = 2.0, 10.0


class Joiner(Step):
    """The joiner's step. Only `restore`, `prepare`, `is_done` and the row counter use Kafka."""

    role = "joiner"
    reads = CONSUMER_INPUTS[role]
    writes = ("labeled", QUEUE, "joiner_state", "joiner_progress")
    holds_events_in = (QUEUE, "joiner_state", "joiner_progress")
    pace = 0.05
    _follower: Follower
    _model: PatientFollower
    _intake: Intake

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.committed = Checkpoints()
        """The checkpoints of all joiners, as read from the progress topic."""
        self.watermark = 0
        """Windows that ended before this time are closed."""
        self._checkpoints: dict[Partition, Checkpoint] = {}
        self._unwritten: set[Partition] = set()  # those with no checkpoint in the topic yet
        self._matchers: dict[Partition, Matcher] = {}
        self.class_maps = ClassMaps()
        self._tracker: WatermarkTracker | None = None
        self._next_row: Callable[[], int | None] = lambda: None
        self._is_new = False
        self._watermark_due = self._trim_due = 0.0
        self._trimmed: Offsets = {}

    def connect(self, connection: Connection) -> None:
        cluster, topic = connection.cluster, self.settings.topic
        keep = connection.cleanup.enter_context
        self._follower = keep(Follower(cluster, topic("joiner_progress"), self.committed.apply))
        self._model = keep(PatientFollower(cluster, topic("model"), self.class_maps.apply))

    def restore(self, session: Session, partitions: Sequence[Partition]) -> Offsets:
        self._follower.catch_up("end", session.keep_alive)
        if not self._tracker:
            self._next_row = RowCounter(session.cluster, self.settings).next
            refuse_other_joiners(session, self.settings)
            self._is_new = not self.committed
            if self._is_new:
                refuse_joined_history(session, self.settings)
        offsets = self.own(
            partitions,
            session.topics,
            session.max_bytes,
            start=lambda p: session.cluster.offsets([p], session.options.start)[p],
            changelog=lambda p: scan_whole(session.cluster, p, session.keep_alive),
            accept_copies=session.options.accept_copied_topics,
        )
        self._tracker = WatermarkTracker(session, self.settings, self._follower, self.committed)
        return offsets

    @disk_errors()
    def own(
        self,
        partitions: Sequence[Partition],
        topics: Mapping[str, Topic],
        max_bytes: int,
        start: Callable[[Partition], int],
        changelog: Callable[[Partition], Iterable[Sequence[Record]]],
        accept_copies: bool = False,
    ) -> Offsets:
        """Take over these partitions from the committed checkpoints, and say where each resumes.

        `start` gives the offset for an input that was never read. `changelog` gives the records
        of a partition of the state topic, in batches.
        """
        checkpoints = owned_checkpoints(partitions, topics, self.committed, start, accept_copies)
        # A store can be kept, unless another joiner has worked on its partition meanwhile.
        for partition in list(self._matchers):
            stored = checkpoints.get(partition)
            if not stored or stored.model_dump() != self._checkpoints[partition].model_dump():
                self._matchers.pop(partition).store.close()
        self._checkpoints, self._unwritten = checkpoints, set()
        for partition, checkpoint in checkpoints.items():
            if not is_written(checkpoint, self.committed):
                self._unwritten.add(partition)
            if checkpoint.role == QUEUE and partition not in self._matchers:
                size = topics["labeled"].size
                matcher = Matcher(
                    self.settings,
                    partition.number,
                    size,
                    self._next_row,
                    self.class_maps,
                    self.sieve.erasures,
                )
                batches = changelog(Partition(topics["joiner_state"].name, partition.number))
                progress, is_new = topics["joiner_progress"].name, partition in self._unwritten
                restore_store(matcher.store, batches, checkpoint, progress, is_new)
                matcher.tenants.restore(self.committed.tenants.values())
                matcher.obeyed = checkpoint.erasures
                self._matchers[partition] = matcher
        self._intake = Intake(self.settings, topics[QUEUE].size, max_bytes)
        self.watermark = 0  # the old one says nothing about partitions that are new to us
        return {partition: checkpoint.offset for partition, checkpoint in checkpoints.items()}

    def prepare(self, session: Session, records: Sequence[Record]) -> bool:
        assert self._tracker
        self._follower.poll()
        if records or self.has_work():
            self._model.catch_up("stable", session.keep_alive)
        with disk_errors():
            for matcher in self._matchers.values():
                matcher.obey_erasures(session.keep_alive)
        if session.options.only_erases:
            return True
        if self._is_new and not self._unwritten:
            # Two that start together see each other after their first commits, which learn nothing.
            refuse_other_joiners(session, self.settings)
            self._is_new = False
        if time.monotonic() > self._watermark_due and self._waiting():
            self._watermark_due = time.monotonic() + _WATERMARK_SECONDS
            self.watermark = self._tracker.advance(self._queue_offsets())
        if time.monotonic() > self._trim_due:
            self._trim(session)
        return True

    def has_work(self) -> bool:
        if self.is_erasing():
            return True
        closings = (matcher.next_closing() for matcher in self._matchers.values())
        return any(end is not None and end < self.watermark for end in closings)

    def is_erasing(self) -> bool:
        listed = len(self.sieve.erasures)
        return any(self._checkpoints[partition].erasures < listed for partition in self._matchers)

    def is_done(self, session: Session) -> bool:
        assert self._tracker
        if session.options.only_erases:
            return True
        if not self._tracker.all_is_read():
            return False
        self.watermark = self._tracker.advance(self._queue_offsets())
        self._trim(session)
        return not self.has_work()

    @disk_errors()
    def process(self, records: Sequence[Record], positions: Offsets, now: int) -> Outcome:
        outcome = Outcome()
        changed, self._unwritten = self._unwritten, set()
        for partition, owned in self._matchers.items():
            owned.graded_at = (self._checkpoints[partition].served or Served()).next_time(now)
        for place, run in groupby(records, attrgetter("topic", "partition")):
            partition = Partition(*place)
            if matcher := self._matchers.get(partition):
                queued = {record.offset: read_entry(record, decode_queued) for record in run}
                matcher.add({number: entry for number, entry in queued.items() if entry})
                outcome.internal += len(queued)
            else:
                self._enqueue(list(run), self._checkpoints[partition], now, outcome)

        for partition, matcher in self._matchers.items():
            matcher.close_windows(self.watermark)
            effects, served = matcher.take_effects(matcher.graded_at or now)
            outcome.outputs += effects.outputs
            outcome.rejected += effects.rejected
            checkpoint = self._checkpoints[partition]
            if not matcher.leaving and checkpoint.erasures < matcher.obeyed:
                checkpoint.erasures = matcher.obeyed
                changed.add(partition)
            total = checkpoint.served
            if total and (effects.outputs or effects.counters):
                total.merge(served)
                total.revise(effects.grades)
                total.waiting_labels = matcher.store.unmatched(LateLabel) or None
                changed.add(partition)
        for partition, checkpoint in self._checkpoints.items():
            if partition in changed or checkpoint.offset != positions[partition]:
                checkpoint.offset = positions[partition]
                outcome.outputs.append(checkpoint.output(self.settings.topic("joiner_progress")))
        return outcome

    def offset_metadata(self, partition: Partition) -> str:
        return note_for_others(self.settings)

    def readings(self) -> Readings:
        served = Served.combine(
            checkpoint.served for checkpoint in self._checkpoints.values() if checkpoint.served
        )
        report, stores = served.report(), [matcher.store for matcher in self._matchers.values()]
        return {
            "waiting": self._waiting(),
            "waiting_for_label": sum(store.unmatched(ServedEvent) for store in stores),
            "waiting_labels": sum(store.unmatched(LateLabel) for store in stores),
            "served_predictions": report["predictions"],
            "served_labelled_share": report["labelled_share"],
            "served_label_delay_seconds": report["mean_delay_seconds"],
            "served_recent_graded": report["recent"]["graded"],
            "served_recent_accuracy": report["recent"]["accuracy"],
            "served_recent_log_loss": report["recent"]["log_loss"],
            "served_recent_majority_accuracy": report["recent"]["majority"],
        }

    def _enqueue(
        self, records: Sequence[Record], checkpoint: Checkpoint, now: int, outcome: Outcome
    ) -> None:
        times, kept = [], self.sieve.kept(records)
        if erased := max(0, len(records) - len(kept)):
            checkpoint.served = checkpoint.served or Served()
            checkpoint.served.shut_out = (checkpoint.served.shut_out or 0) + erased
        for record in kept:
            try:
                if not (entry := self._intake.read(record, now)):
                    outcome.skipped += 1
                    continue
                outcome.outputs.append(self._intake.enqueue(entry))
                times.append(entry.time)
            except BadEvent as error:
                outcome.rejected.append((record, error.with_traceback(None)))
        if times:
            # Capped at now, or one timestamp from the future would close every open window.
            checkpoint.time = max(checkpoint.time, min(max(times), now))
            checkpoint.read_at = now

    def _trim(self, session: Session) -> None:
        """Delete what was read of the queue. Call it only when all of that is committed."""
        self._trim_due = time.monotonic() + _TRIM_SECONDS
        if (offsets := self._queue_offsets()) and offsets != self._trimmed:
            try:
                session.cluster.trim(offsets)
                self._trimmed = offsets
            except StreamNBError as error:
                self._trim_due += 100 * _TRIM_SECONDS
                log.warning("The queue grows, as what was read cannot be deleted. %s", error)

    def _queue_offsets(self) -> Offsets:
        return {partition: self._checkpoints[partition].offset for partition in self._matchers}

    def _waiting(self) -> int:
        return sum(matcher.store.size for matcher in self._matchers.values())
