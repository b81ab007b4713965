"""The commit loop that every consumer runs: poll, step, one transaction."""

import logging
import math
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from stream_nb.common.errors import KafkaTrouble
from stream_nb.common.records import ROLL_KEY, Committed, Record
from stream_nb.common.times import now_in_ms
from stream_nb.formats.events.headers import events_for
from stream_nb.operations.status import group_positions
from stream_nb.service.erasure.topic import ErasureFollower
from stream_nb.service.settings import Settings
from stream_nb.service.topics import ensure_topics
from stream_nb.transport.cluster import Cluster, Topic
from stream_nb.transport.scan import EndWatch
from stream_nb.transport.time_order import TimeOrderedReader

from .batches import Batches, BatchSize, Polled
from .metrics import LoopMetrics
from .outbox import Outbox
from .progress import Progress, Work
from .resume import resumable
from .rolling import Roller
from .session import Connection, Options, Rebalanced, Session, Stopped, require_same_topics
from .step import Offsets, Step

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_SAMPLE_SECONDS = 1.0
_LONGEST_BACKOFF = 8.0


class CommitLoop:
    def __init__(self, kind: type[Step], settings: Settings, options: Options) -> None:
        self.progress = Progress()
        self.metrics = LoopMetrics(settings.name, kind.role)
        self._kind, self._settings, self._options = kind, settings, options
        self._written = (*kind.writes, "dead_letters")
        # Kept across sessions, so that a new producer ends the last one's open transaction.
        self._instance = uuid.uuid4().hex
        self._topics: dict[str, Topic] = {}
        self._outbox: Outbox
        self._erasures: ErasureFollower
        self._backoff = self._sampled_at = 0.0

    @property
    def has_connected(self) -> bool:
        return bool(self._topics)

    def run(self) -> None:
        """Serve until stopped or idle. Outages are retried, except on the first connection."""
        with suppress(Stopped):
            while not self._options.stop.is_set():
                try:
                    step = self._kind(self._settings)
                    with self._session(step) as session:
                        while True:
                            with suppress(Rebalanced):
                                self._serve(session, step)
                except KafkaTrouble as trouble:
                    if not self.has_connected:
                        raise
                    self._backoff = min(_LONGEST_BACKOFF, max(0.25, 2 * self._backoff))
                    log.warning("%s Restoring from Kafka in %g s.", trouble, self._backoff)
                    self.progress.pause()
                    self.metrics.set_lag(math.nan)
                    self.metrics.restores.inc()
                    self._options.stop.wait(self._backoff)
        if not self._options.only_erases:
            self.progress.report()

    @contextmanager
    def _session(self, step: Step) -> Iterator[Session]:
        kind, settings, written = self._kind, self._settings, self._written
        with ExitStack() as cleanup:
            cluster = cleanup.enter_context(Cluster(settings.kafka))
            if self._topics:
                names = [topic.name for topic in self._topics.values()]
                require_same_topics(self._topics, cluster.topics(names))
            self._topics = ensure_topics(cluster, settings, (*kind.reads, *kind.follows, *written))
            max_bytes = cluster.max_bytes(map(settings.topic, written))
            step.connect(Connection(self._options, cluster, cleanup, self._beat_alone))
            self._outbox = Outbox(cluster, step, max_bytes)
            writer = cleanup.enter_context(
                cluster.writer(max_bytes, f"{step.group}.{self._instance}")
            )
            inputs = list(map(settings.topic, kind.reads))
            member = cleanup.enter_context(cluster.member(step.group, inputs))
            erasures = ErasureFollower(cluster, settings, step.sieve.erasures)
            self._erasures = cleanup.enter_context(erasures)
            beat = partial(self._beat, step)
            yield Session(self._options, cluster, self._topics, member, writer, max_bytes, beat)

    def _beat_alone(self) -> None:
        self.progress.beat()
        self.metrics.set_lag(0)  # It has no partitions yet.
        if self._options.stop.is_set():
            raise Stopped

    def _beat(self, step: Step, session: Session) -> None:
        self.progress.beat()
        due = self.progress.last_beat - self._sampled_at > _SAMPLE_SECONDS
        if due and self._options.with_gauges:
            self._sampled_at = self.progress.last_beat
            self.metrics.set_lag(self._lag(session, step))
            if self.progress.ready:
                self.metrics.sample(step.readings())

    def _lag(self, session: Session, step: Step) -> float:
        if not session.assignment:
            return math.nan
        positions = self.progress.positions
        if not self.progress.ready:  # its own positions are not restored yet
            of_group = group_positions(session.cluster, self._settings, step.role, step.group)
            positions = {p: at for p, at in of_group.items() if p in session.assignment.partitions}
        # Up to the very end, so that what waits behind an open transaction counts too.
        ends = session.cluster.offsets(positions, "end")
        return sum(max(0, ends[partition] - at) for partition, at in positions.items())

    def _serve(self, session: Session, step: Step) -> None:
        """Restore one assignment and process it until it ends."""
        self.progress.pause()
        assignment = session.join()
        self._erasures.refresh(session.keep_alive)
        starts = step.restore(session, assignment.partitions)
        roller = Roller(session, step.holds_events_in)
        if self._options.only_erases:
            self._only_erase(session, step, starts)
            roller.poll(len(step.sieve.erasures))
            raise Stopped
        starts = resumable(session, starts)
        self.progress.resume(starts, session.cluster.offsets(starts, "stable"))
        while not starts:  # more members than partitions
            if self._options.until_idle and session.cluster.members(step.group) > 1:
                raise Stopped
            session.wait(_POLL_SECONDS)

        end = EndWatch(session.cluster)
        committed: Offsets = {}
        with session.cluster.reader(starts) as reader:
            size = BatchSize(self._settings.kafka.transaction_timeout, step.largest_batch)
            times_of = step.times_of if len(starts) > 1 else None
            source = TimeOrderedReader(session.cluster, reader, times_of) if times_of else reader
            batches = Batches(source, size, step.most_events)
            while True:
                session.keep_alive()
                records = batches.take(0.1 if self._options.until_idle else _POLL_SECONDS)
                positions = batches.positions()
                self._prepare(session, step, records)
                if not step.is_erasing():
                    roller.poll(len(step.sieve.erasures))

                if records or positions != committed or step.has_work():
                    committed = self._transact(session, step, batches.starting_with(records))
                    self._backoff = 0.0
                    batches.rest(step.pace)
                elif (
                    self._options.until_idle
                    and end.reached(positions, session.cluster.offsets(positions, "end"))
                    and step.is_done(session)
                ):
                    self._wait_until_readable(session)
                    raise Stopped

    def _prepare(self, session: Session, step: Step, records: Sequence[Record]) -> None:
        self._erasures.refresh(session.keep_alive)
        while not step.prepare(session, records):
            session.wait(0.2)
            self._erasures.refresh(session.keep_alive)

    def _only_erase(self, session: Session, step: Step, positions: Offsets) -> None:
        while positions:
            self._prepare(session, step, [])
            if step.has_work():
                self._transact(session, step, [([], positions)])
            elif step.is_done(session):
                return
            else:
                session.wait(0.05)

    def _transact(self, session: Session, step: Step, batches: Iterable[Polled]) -> Offsets:
        """Run the step, and commit its outputs and its input offsets in one transaction."""
        work = Work()
        positions: Offsets = {}
        session.writer.begin()
        for records, positions in batches:
            if records and any(not erasure.let_in for erasure in step.sieve.erasures):
                self._erasures.catch_up("end")  # No event that follows a let-in may be skipped.
            events = events_for(step.group, records)
            outcome = step.process(events, positions, now_in_ms())
            session.writer.send(self._outbox.sendable(outcome))
            rolls = sum(r.key == ROLL_KEY for r in records) if len(events) < len(records) else 0
            work.add(len(events), len(records) - len(events) - rolls, outcome)
            if step.must_commit():
                break
        began = time.monotonic()
        session.check_topics()
        # Every transaction carries offsets, even unchanged ones: only then does Kafka reject the
        # commit of a process that has lost its partitions (a zombie).
        offsets = {p: Committed(offset, step.offset_metadata(p)) for p, offset in positions.items()}
        assert session.assignment
        session.writer.commit(offsets, session.assignment)
        self.progress.committed(work, positions)
        self.metrics.committed(work, time.monotonic() - began)
        return positions

    def _wait_until_readable(self, session: Session) -> None:
        """A crashed predecessor's open transaction hides our output until it times out."""
        partitions = [p for role in self._written for p in session.topics[role].partitions]
        ends, end = session.cluster.offsets(partitions, "end"), EndWatch(session.cluster)
        while not end.reached(session.cluster.offsets(partitions, "stable"), ends):
            session.wait(0.1)
