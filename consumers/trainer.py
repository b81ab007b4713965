"""The trainer: grades and counts labelled events, one shard for each input partition."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from stream_nb.common.records import Partition, Record
from stream_nb.model.batch import Batch
from stream_nb.model.calibration.calibration import SLICE_SHARE
from stream_nb.model.cautions import looking_like_ids
from stream_nb.model.learner import Learner, Refusals
from stream_nb.model.prequential import reach_in_turn, score_in_turn
from stream_nb.operations.status import MISSED_HISTORY, missed_offsets, model_readings
from stream_nb.quality.drift import DriftWatch
from stream_nb.quality.grader import answers_of, grade
from stream_nb.service.identity import Namer, labelled_parser
from stream_nb.service.model_topic.calibrator import Calibrator
from stream_nb.service.model_topic.changelog import ChangelogWriter
from stream_nb.service.model_topic.follower import ModelFollower
from stream_nb.service.model_topic.records import Shard
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.service.settings import CONSUMER_INPUTS, Settings

from .runtime.origin import ensure_origin
from .runtime.session import Session
from .runtime.step import MOST_NUMBERS, Offsets, Outcome, Readings, Step

log = logging.getLogger(__name__)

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
    writes = ("model",)
    pace = 0.1

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.store = ModelStore(settings.model_schema)
        self._parser = labelled_parser(settings, settings.model_schema)
        self._names = Namer(settings)
        self._changelogs: dict[int, ChangelogWriter] = {}
        self._calibrator = Calibrator(self.store, settings.topic("model"), 0)
        self._follower: ModelFollower | None = None
        self._drift: defaultdict[int, DriftWatch] = defaultdict(DriftWatch)
        self._warned: set[tuple[str, str]] = set()

    def restore(self, session: Session, partitions: Sequence[Partition]) -> Offsets:
        is_first = not self._follower
        self._follower = self._follower or session.follow(self.store)
        self._follower.catch_up("end", session.keep_alive)
        ensure_origin(session, self._follower, self.store, self.settings)
        if is_first and (missed := missed_offsets(session.cluster, self.store)):
            log.warning("%s", MISSED_HISTORY.format(missed))
        self.own([partition.number for partition in partitions], session.max_bytes)
        # We resume from the stored model's offsets. The group's can expire; they only fence.
        return {partition: self.store.offset(partition.number) for partition in partitions}

    def own(self, partitions: Sequence[int], max_bytes: int) -> None:
        topic, model_id = self.settings.topic("model"), self.store.schema.model_id
        self._changelogs = {p: ChangelogWriter(topic, model_id, p, max_bytes) for p in partitions}
        self._calibrator = Calibrator(self.store, topic, max_bytes)

    def prepare(self, session: Session, records: Sequence[Record]) -> bool:
        assert self._follower
        self._follower.poll()  # what the other trainers learned, to grade with
        return True

    def most_events(self) -> int:
        model = self.store.model
        return MOST_NUMBERS // (len(model.attributes) + len(model.counts.classes) + 1)

    def process(self, records: Sequence[Record], positions: Offsets, now: int) -> Outcome:
        outcome, schema = Outcome(), self.store.schema
        by_partition = defaultdict(list)
        for record in records:
            by_partition[record.partition].append(record)

        for (_, partition), position in positions.items():
            start = self.store.offset(partition)
            if position == start:
                continue
            was_stored = partition in self.store.shards
            shard = self.store.shards.setdefault(partition, Shard(start, schema.new_counts()))
            delta = Shard(position, schema.new_counts())
            with self._calibrator.fitting(partition, delta):
                self._train(shard, delta, by_partition[partition], now, outcome)
            shard.advance(delta)
            changelog = self._changelogs[partition]
            outcome.outputs += changelog.write(start if was_stored else None, delta, shard)
            outcome.outputs += self._calibrator.publish(partition, position, now)
            self._warn(partition, shard, delta)
        if self.settings.shares_input:  # there, events without a label are the scorer's
            outcome.rejected = [why for why in outcome.rejected if why[1].reason != "no-label"]
        return outcome

    def readings(self) -> Readings:
        return model_readings(self.store)

    def _train(
        self, shard: Shard, delta: Shard, records: Sequence[Record], now: int, outcome: Outcome
    ) -> None:
        parsed, schema = self._parser.parse(records), self.store.schema
        parsed = shard.taken_back.screen(parsed, schema, self._names, delta.marks)
        records, refusals = parsed.records, Refusals()
        outcome.count_gaps(parsed.batch, used={})
        learner, done = Learner(schema, shard.counts), 0
        while done < len(records):
            batch = self._test_next(parsed.batch, done, delta, records[0].partition, now)
            change, refused = learner.learn(batch)
            refusals |= {done + row: error for row, error in refused.items()}
            self.store.model.counts.merge(change)
            delta.counts.merge(change)
            delta.time = now
            done += batch.size
        outcome.take(parsed.with_refusals(refusals))

    def _test_next(
        self, events: Batch, start: int, delta: Shard, partition: int, now: int
    ) -> Batch:
        """Grade the next slice, which is to be learned after that, and return it."""
        model, scoring = self.store.model, self.settings.scoring
        # Its events are scored with the same counts, so it must be small beside the model.
        size = max(
            1, int(model.remembered_events() * (SLICE_SHARE if scoring.calibrate else 1 / 8))
        )
        reach = reach_in_turn(model, scoring, events, start) if start + size < events.size else 0
        batch = events[start : start + max(size, reach)]
        if (tested := batch.without_retractions()).size and model.counts.events:
            in_turn = reach > size
            scores = (
                score_in_turn(model, scoring, tested) if in_turn else model.test(tested, scoring)
            )
            answers, baseline = answers_of(scores, tested.labels, scoring)
            quality = grade(answers, baseline, now)
            if drifts := self._drift[partition].update(~answers.right, now):
                quality.drifts, quality.last_drift = len(drifts), drifts[-1]
            delta.quality.merge(quality)
        return batch

    def _warn(self, partition: int, shard: Shard, delta: Shard) -> None:
        if drift := delta.quality.last_drift:
            rise = "{error_before:.1%} to {error_after:.1%}".format_map(drift)
            log.warning("Drift: the error in partition %d rose from %s.", partition, rise)
        schema = self.store.schema
        for name, warning in looking_like_ids(schema, shard.counts).items():
            self._warn_once("id", name, warning)
        for name, values in delta.counts.over_limit().items():
            if values > 0:
                warning = _FULL if name in schema.attributes else _PAIR_FULL
                self._warn_once("full", name, warning % name)

    def _warn_once(self, kind: str, name: str, warning: str) -> None:
        if (kind, name) not in self._warned:
            self._warned.add((kind, name))
            log.warning("%s", warning)
