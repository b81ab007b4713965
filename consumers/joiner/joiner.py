"""The joiner: sends predictions and labels through a queue by id, and matches what comes out."""

import logging
import time
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.common.records import Partition, Record
from stream_nb.service.joining.checkpoints import Checkpoint, Checkpoints
from stream_nb.service.joining.intake import Intake
from stream_nb.service.joining.matching import Matcher
from stream_nb.service.joining.served import Served
from stream_nb.service.joining.store import disk_errors
from stream_nb.service.settings import CONSUMER_INPUTS, Settings
from stream_nb.transport.follower import Follower

from ..runtime.session import Session
from ..runtime.step import Offsets, Outcome, Readings, Step
from .restoring import QUEUE, entry_of, fill, own_checkpoints
from .watermark import Watermark

log = logging.getLogger(__name__)

_CLOCK_SECONDS, _TRIM_SECONDS = 2.0, 10.0


class Joiner(Step):
    role = "joiner"
    reads = CONSUMER_INPUTS[role]
    writes = ("labeled", QUEUE, "joiner_state", "joiner_progress")
    pace = 0.05

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._all_checkpoints = Checkpoints()
        self._checkpoints: dict[Partition, Checkpoint] = {}
        self._matchers: dict[Partition, Matcher] = {}
        self._follower: Follower | None = None
        self._clock_due = self._trim_due = 0.0
        self._trimmed: Offsets = {}

    @disk_errors()
    def restore(self, session: Session, partitions: Sequence[Partition]) -> Offsets:
        topics, settings = session.topics, self.settings
        self._follower = self._follower or session.cleanup.enter_context(
            Follower(session.cluster, topics["joiner_progress"].name, self._all_checkpoints.apply)
        )
        self._follower.catch_up("end", session.keep_alive)
        checkpoints = own_checkpoints(session, self._all_checkpoints, partitions)
        for partition in list(self._matchers):  # one that nobody else has moved is still good
            stored = checkpoints.get(partition)
            if not stored or stored.model_dump() != self._checkpoints[partition].model_dump():
                self._matchers.pop(partition).store.close()
        self._checkpoints = checkpoints
        for partition, checkpoint in checkpoints.items():
            if checkpoint.role == QUEUE and partition not in self._matchers:
                matcher = Matcher(settings, partition.number, topics["labeled"].size)
                fill(matcher.store, session, checkpoint)
                self._matchers[partition] = matcher
        self._unstored = {
            p for p, m in checkpoints.items() if (m.role, p.number) not in self._all_checkpoints
        }
        self._intake = Intake(settings, topics[QUEUE].size, session.max_bytes)
        self._watermark = Watermark(session, settings, self._follower, self._all_checkpoints)
        return {partition: checkpoint.offset for partition, checkpoint in checkpoints.items()}

    def prepare(self, session: Session, records: Sequence[Record]) -> bool:
        assert self._follower
        self._follower.poll()
        if time.monotonic() > self._clock_due and self._waiting():
            self._clock_due = time.monotonic() + _CLOCK_SECONDS
            self._watermark.advance(self._queue_offsets())
        if time.monotonic() > self._trim_due:
            self._trim(session)
        return True

    def has_work(self) -> bool:
        closings = (matcher.next_closing() for matcher in self._matchers.values())
        return any(end is not None and end < self._watermark.time for end in closings)

    def is_done(self, session: Session) -> bool:
        if not self._watermark.all_is_read():
            return False
        self._watermark.advance(self._queue_offsets())
        self._trim(session)
        return not self.has_work()

    @disk_errors()
    def process(self, records: Sequence[Record], positions: Offsets, now: int) -> Outcome:
        outcome = Outcome()
        changed, self._unstored = self._unstored, set()
        for place, run in groupby(records, attrgetter("topic", "partition")):
            if matcher := self._matchers.get(partition := Partition(*place)):
                for record in run:
                    matcher.add(record.offset, entry_of(record))
                    outcome.internal += 1
            else:
                self._enqueue(run, self._checkpoints[partition], now, outcome)

        for partition, matcher in self._matchers.items():
            matcher.close_windows(self._watermark.time)
            effects, served = matcher.take_effects(now)
            outcome.outputs += effects.outputs
            outcome.rejected += effects.rejected
            if (effects.outputs or effects.counters) and (
                total := self._checkpoints[partition].served
            ):
                total.merge(served)
                changed.add(partition)
        for partition, checkpoint in self._checkpoints.items():
            if partition in changed or checkpoint.offset != positions[partition]:
                checkpoint.offset = positions[partition]
                outcome.outputs.append(checkpoint.output(self.settings.topic("joiner_progress")))
        return outcome

    def readings(self) -> Readings:
        served = Served.combine(
            checkpoint.served for checkpoint in self._checkpoints.values() if checkpoint.served
        )
        report = served.report()
        return {
            "waiting": self._waiting(),
            "served_predictions": report["predictions"],
            "served_labelled_share": report["labelled_share"],
            "served_label_delay_seconds": report["mean_delay_seconds"],
            "served_recent_accuracy": report["recent"]["accuracy"],
            "served_recent_log_loss": report["recent"]["log_loss"],
        }

    def _enqueue(
        self, records: Iterable[Record], checkpoint: Checkpoint, now: int, outcome: Outcome
    ) -> None:
        times = []
        for record in records:
            try:
                entry = self._intake.read(record, now)
                outcome.outputs.append(self._intake.enqueue(entry))
                times.append(entry.time)
            except BadEvent as error:
                outcome.rejected.append((record, error.with_traceback(None)))
        if times:  # one from the future must not close the windows of the present
            checkpoint.time, checkpoint.read_at = max(checkpoint.time, min(max(times), now)), now

    def _trim(self, session: Session) -> None:
        """Only between transactions, when the checkpoints are what has been committed."""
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
