"""The trainer: grades and counts labelled events, one shard for each input partition."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from stream_nb.common.errors import KafkaTrouble
from stream_nb.common.records import Partition, Record
from stream_nb.common.times import now_in_ms
from stream_nb.formats.events.parser import Parsed
from stream_nb.learning.loop import Prequential, Tested
from stream_nb.learning.refitting import learn_sample
from stream_nb.model.batch import Batch, rows_by
from stream_nb.model.description import looking_like_ids
from stream_nb.model.learner import Refusals
from stream_nb.operations.models import (
    MOSTLY_MISSING,
    mostly_missing,
    new_attributes,
    spellings_before,
)
from stream_nb.operations.status import MISSED_HISTORY, missed_offsets, model_readings
from stream_nb.quality.grader import answers_of, grade
from stream_nb.quality.quality import DriftWatch
from stream_nb.service.labelled_log import LabelledParser
from stream_nb.service.model_topic.catalog import of_model
from stream_nb.service.model_topic.changelog import ChangelogWriter
from stream_nb.service.model_topic.records import Delta, Shard
from stream_nb.service.model_topic.store import ModelFollower, ModelStore
from stream_nb.service.model_topic.takeover import has_reached_goal
from stream_nb.service.settings import CONSUMER_INPUTS, Settings

from .eraser import Eraser
from .refitter import Refitter
from .runtime.batches import MOST_BYTES, Chore
from .runtime.origin import ensure_origin
from .runtime.session import Connection, Session
from .runtime.step import MOST_NUMBERS, Offsets, Outcome, Readings, Step

log = logging.getLogger(__name__)

_BACKLOG, _LARGE_MODEL = 1000, 10_000
_GRADED_OF_A_BATCH, _FIRST_BATCH = 250, 20
_FULL = (
    "%s has reached the limit of values in a partition. New values count as missing. "
    "To keep them, retrain with a higher [limits] values."
)
_PAIR_FULL = (
    "The pair %s has reached its limit in a partition, and now counts as independent. "
    "To keep it, retrain with a higher [limits] pairs."
)


class Trainer(Step):
    role = "trainer"
    reads = CONSUMER_INPUTS[role]
    writes = holds_events_in = ("model",)
    pace = 0.1
    largest_batch = 32_000  # Its work follows the distinct values of a batch, which grow slowly.
    _follower: ModelFollower

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.store = ModelStore(settings)
        self._parser = LabelledParser(settings, settings.model_schema)
        self.times_of = self._parser.times if settings.model_schema.is_timed else None
        self._changelogs: dict[int, ChangelogWriter] = {}
        self.refitter = Refitter(self.store, settings, [], 0)
        self.eraser = Eraser(self.store, settings, self.sieve, [])
        self._drift = DriftWatch()
        self._purging = Chore()
        self._warned: set[tuple[str, str]] = set()
        self._may_lack = True
        self._failed_fits = self._next_look_for_ids = 0

    def connect(self, connection: Connection) -> None:
        cluster = connection.cluster
        follower = ModelFollower(cluster, self.settings.topic("model"), self.store)
        self._follower = connection.cleanup.enter_context(follower)
        self._follower.catch_up("end", connection.keep_alive)
        self.group = self.store.trainers
        self._parser.inherited = spellings_before(cluster, self.settings, self.store)

    def restore(self, session: Session, partitions: Sequence[Partition]) -> Offsets:
        self._follower.catch_up("end", session.keep_alive)
        self._require_own_model()
        ensure_origin(session, self._follower, self.store, self.settings)
        if missed := missed_offsets(session.cluster, self.store):
            self._warn_once("missed", "", MISSED_HISTORY.format(missed))
        self.own([partition.number for partition in partitions], session.max_bytes)
        # We resume from the stored model's offsets. The group's can expire; they only fence.
        return {partition: self.store.offset(partition.number) for partition in partitions}

    def own(self, partitions: Sequence[int], max_bytes: int) -> None:
        """Call it once the store has its origin, which says how events are read."""
        earlier = self._parser
        self._parser = LabelledParser(self.settings, self.store.schema, source=earlier.source)
        self._parser.origin, self._parser.inherited = self.store.origin, earlier.inherited
        topic = self.settings.topic("model")
        self._changelogs = {p: ChangelogWriter(topic, self.store, p, max_bytes) for p in partitions}
        self._failed_fits += self.refitter.failures
        self.refitter = Refitter(self.store, self.settings, list(partitions), max_bytes)
        self.eraser = Eraser(self.store, self.settings, self.sieve, partitions)

    def prepare(self, session: Session, records: Sequence[Record]) -> bool:
        self._follower.poll()  # Events are graded with what the other trainers learned too.
        self._require_own_model()
        self.eraser.prepare(session, records)
        self._purging.is_urgent = session.options.until_idle
        if self.refitter.poll(now_in_ms()) and self.refitter.holds_back:
            self.refitter.wait(1.0)
            return self.refitter.has_weights
        return True

    def must_commit(self) -> bool:
        return self.refitter.holds_back

    def is_done(self, session: Session) -> bool:
        self._follower.catch_up("end", session.keep_alive)  # The last trainer to end fits on all.
        return not self.refitter.poll(now_in_ms(), is_last=True)

    def most_events(self) -> int:
        most = MOST_NUMBERS // (len(self.store.schema.attributes) + 1)
        if self.refitter.is_young:  # It then commits, and gets new weights, between its batches.
            return min(most, max(_FIRST_BATCH, 3 * self.store.model.counts.events))
        return most

    def has_work(self) -> bool:
        return self.refitter.has_weights or self.is_erasing() or self._purge_is_due(is_idle=True)

    def is_erasing(self) -> bool:
        return self.eraser.is_behind

    def process(self, records: Sequence[Record], positions: Offsets, now: int) -> Outcome:
        outcome, store = Outcome(), self.store
        for partition in (erased := self.eraser.obey()):
            outcome.outputs += self._changelogs[partition].rewrite()
        deltas = {
            partition: Delta(position, store.new_counts())
            for (_, partition), position in positions.items()
            if position != store.offset(partition)
        }
        starts = {p: store.offset(p) if p in store.shards else None for p in deltas}
        for partition in deltas.keys() - store.shards.keys():
            store.shards[partition] = Shard(store.offset(partition), store.new_counts())
        if records or self.refitter.has_weights:
            outcome.outputs += self.refitter.publish(now)
        if records:
            self._train(self._events_in(records, deltas, now), deltas, now, outcome)
        for partition, delta in deltas.items():
            shard = store.shards[partition]
            delta.marks, delta.future = shard.guard.take_changes(), shard.future.since(shard.offset)
            shard.advance(delta)
            outcome.outputs += self._changelogs[partition].write(starts[partition], delta)
            self._warn(delta)
        if self._purge_is_due(is_idle=not records):
            with self._purging.doing():
                for changelog in self._changelogs.values():
                    outcome.outputs += changelog.purge() if changelog.needs_purge else []
        outcome.outputs = of_model(store.number, outcome.outputs)
        outcome.outputs += self.eraser.blanked_class_maps() if erased else []
        if self.settings.shares_input:  # There, events without a label are the scorer's.
            outcome.rejected = [why for why in outcome.rejected if why[1].reason != "no-label"]
        return outcome

    def readings(self) -> Readings:
        failed_fits = self._failed_fits + self.refitter.failures
        return {**model_readings(self.store), "failed_fits": failed_fits}

    def _require_own_model(self) -> None:
        if self.store.trainers != self.group:
            raise KafkaTrouble("The service's models have changed.")

    def _events_in(self, records: Sequence[Record], deltas: dict[int, Delta], now: int) -> Parsed:
        parser, shards = self._parser, self.store.shards
        kept = self.eraser.kept(records)
        deltas[min(deltas)].quality.shut_out += max(0, len(records) - len(kept))
        parsed = parser.without_future_events(parser.parse(kept), shards, now)
        guards = {p: shards[p].guard for p in self._changelogs if p in shards}
        return parser.without_repeated_retractions(parsed, guards)

    def _train(self, parsed: Parsed, deltas: dict[int, Delta], now: int, outcome: Outcome) -> None:
        store, scoring = self.store, self.store.scoring
        partitions = [record.partition for record in parsed.records]
        spelled = self._parser.spelled(parsed, store)
        learned: defaultdict[int, list[int]] = defaultdict(list)
        first = min(deltas)  # Grades are only ever added up, so any partition can hold them.
        errors: dict[int, bool] = {}

        def add_grades(tested: Tested) -> None:
            graded = tested.with_a_model()
            # But a tenant's must be with its events, so that both are erased together.
            holders = [partitions[row] if graded.tenants else first for row in graded.tags]
            for holder, rows in rows_by(holders).items():
                own = graded if len(rows) == len(holders) else graded.select(rows)
                answers, baseline = answers_of(own.scores, own.labels, scoring)
                deltas[holder].quality.merge(grade(answers, baseline, now, own.tenants))
                errors.update(zip(own.tags, (~answers.right).tolist()))

        def learn(batch: Batch, keys: Sequence[int]) -> Refusals:
            refusals = Refusals()
            batch = replace(batch, labels=[spelled.labels[row] for row in keys])
            for partition, own, part in batch.split([partitions[row] for row in keys]):
                change, refused = store.learner(partition).learn(part)
                store.model.add(change)
                delta = deltas[partition]
                if delta.time:
                    delta.counts.merge(change)
                else:
                    delta.counts, delta.time = change, now
                learned[partition] += [keys[at] for row, at in enumerate(own) if row not in refused]
                self._changelogs[partition].needs_purge |= any(part.retractions)
                refusals |= {own[row]: error for row, error in refused.items()}
            return refusals

        batch, refusals = spelled, Refusals()
        rows: Sequence[int] = range(batch.size)
        if store.model.class_map.tenants:
            batch = spelled.relabelled(store.model.class_of)
            # The events of a retired class are counted, in case it is restored, but not graded.
            retired = [row for row in rows if batch.labels[row] is None]
            refused = learn(batch.select(retired), retired)
            refusals = {retired[row]: error for row, error in refused.items()}
            rows = [row for row in rows if batch.labels[row] is not None]
            batch = batch.select(rows)
        loop = Prequential(store.model, scoring, add_grades, learn=learn)
        most_tested, quality = self._most_tested(parsed), deltas[first].quality
        refusals |= loop.run(batch, rows, most_tested)
        if most_tested < batch.size:
            quality.ungraded += batch.size - sum(batch.retractions) - len(errors)
        if drifts := self._drift.update([errors[row] for row in sorted(errors)], now):
            quality.drifts, quality.last_drift = len(drifts), drifts[-1]
        for partition, own in learned.items():
            if scoring.calibrate or store.shards[partition].sample:
                self._sample(parsed.batch.select(own), partition, deltas[partition])
        deltas[first].quality.count_missing(parsed.batch.without(refusals), new_attributes(store))
        outcome.count_gaps(parsed.batch, used={})
        outcome.take(parsed.with_refusals(refusals))

    def _most_tested(self, parsed: Parsed) -> int:
        """Under a backlog, a large model that is costly to grade is graded on a sample."""
        schema, size = self.store.schema, parsed.batch.size
        is_costly = self.store.scoring.calibrate or schema.is_timed or schema.tenant
        if not is_costly or self.store.model.counts.events < _LARGE_MODEL:
            return size
        sizes = (len(record.value or b"") for record in parsed.records)
        is_behind = size >= _BACKLOG or sum(sizes) >= MOST_BYTES / 2
        return _GRADED_OF_A_BATCH if is_behind else size

    def _sample(self, learned: Batch, partition: int, delta: Delta) -> None:
        if self.store.scoring.calibrate:
            delta.sample = learn_sample(
                self.store.sample_of(partition), self.store.scoring, learned
            )
        elif sample := self.store.shards[partition].sample:  # Retracted events must still leave it.
            retractions = [row for row in range(learned.size) if learned.retracts(row)]
            delta.sample = sample.learn(learned.select(retractions))

    def _purge_is_due(self, is_idle: bool) -> bool:
        is_needed = any(changelog.needs_purge for changelog in self._changelogs.values())
        return self._purging.is_due(is_needed, is_idle)

    def _warn(self, delta: Delta) -> None:
        if drift := delta.quality.last_drift:
            rise = "{error_before:.1%} to {error_after:.1%}".format_map(drift)
            log.warning("Drift: the error rose from %s.", rise)
        schema = self.store.schema
        if (events := self.store.model.counts.events) >= self._next_look_for_ids:
            self._next_look_for_ids = events + events // 8
            for name, warning in looking_like_ids(self.store.model).items():
                self._warn_once("id", name, warning)
        if self.store.number > 1 and self._may_lack and has_reached_goal(self.store):
            self._may_lack = False
            for name in mostly_missing(self.store):
                self._warn_once("missing", name, MOSTLY_MISSING.format(name))
        for name, values in delta.counts.over_limit().items():
            if values > 0:
                warning = _FULL if name in schema.attributes else _PAIR_FULL
                self._warn_once("full", name, warning % name)

    def _warn_once(self, kind: str, name: str, warning: str) -> None:
        if (kind, name) not in self._warned:
            self._warned.add((kind, name))
            log.warning("%s", warning)
