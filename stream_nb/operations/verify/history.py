"""The model as it was at any version, recomputed from the labelled log.

If the log has lost its start, the counts from there on are subtracted from the stored ones. That
gives the model where the log now begins, and the later versions follow from it.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from stream_nb.common.errors import StreamNBError, quoted
from stream_nb.common.records import Partition, Record
from stream_nb.formats.events.parser import Parsed
from stream_nb.formats.predictions.record import Reached
from stream_nb.learning.retractions import Guard
from stream_nb.model.batch import Batch
from stream_nb.model.learner import Learner
from stream_nb.model.listing import Listing, differences, negative_counts
from stream_nb.model.model import Model
from stream_nb.operations.verify.findings import Findings
from stream_nb.service.erasure.rules import Erasure
from stream_nb.service.labelled_log import LabelledLog, what_retention_removed
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.service.settings import Settings
from stream_nb.service.topics import COPY_FLAG, ids_differ
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import KeepAlive, scan


class _Replay:
    """One partition of the log, read forward."""

    def __init__(
        self, records: Iterator[Record], start: int, learner: Learner, obeyed: dict[str, int]
    ) -> None:
        self.offset, self.learner = start, learner
        self._records, self._next = records, next(records, None)
        self._obeyed, self.guards = obeyed, defaultdict[int, Guard](Guard)
        self.ahead = {name: offset for name, offset in obeyed.items() if offset >= start}
        """The erasures that the partition obeyed later, with their offsets."""
        self.covered: defaultdict[str, list[Record]] = defaultdict(list)
        """The records that were learned, and that each of those will take back."""

    @property
    def reached(self) -> tuple[int, int]:
        return self.offset, len(self._obeyed) - len(self.ahead)

    def erasures_at(self, offset: int, erasures: int) -> int:
        """How many erasures a version had obeyed. Release 1.2 did not say."""
        return max(erasures, sum(at < offset for at in self._obeyed.values()))

    def has_obeyed(self, name: str) -> bool:
        return name in self._obeyed and name not in self.ahead

    def take_until(self, offset: int) -> Iterator[Record]:
        self.offset = offset
        while self._next and self._next.offset < offset:
            record, self._next = self._next, next(self._records, None)
            yield record


class History:
    """Recomputes the model at any version. Asking for versions in order reads the log once."""

    def __init__(
        self,
        cluster: Cluster,
        store: ModelStore,
        settings: Settings,
        findings: Findings,
        is_copy: bool = False,
        keep_alive: KeepAlive = lambda: None,
        tenant: str | None = None,
        since: Sequence[int] = (),
    ) -> None:
        """With `is_copy`, the log may have another id than the one that the model learned from.

        With a `tenant`, only its counts are recomputed, which is too little to `conclude` from.
        With `since`, the log is taken to begin at those offsets.
        """
        assert store.origin
        self.schema, self.latest, self.weights = store.schema, store.version(), store.weights
        self._cluster, self._store, self._findings = cluster, store, findings
        self._origin, self._log = store.origin, LabelledLog(cluster, settings, store)
        self.sieve = self._log.sieve
        self._partitions = [Partition(self._origin.topic, p) for p in range(len(self.latest))]
        self._starts = self._floors = [self._origin.start_of(p.number) for p in self._partitions]
        self._keep_alive, self._tenant = keep_alive, tenant
        self.available = self._log_exists(is_copy)
        self.removed = what_retention_removed(cluster, store) if self.available else None
        if self.available:
            firsts = cluster.offsets(self._partitions, "first")
            floors = map(max, self._pad(since), (firsts[p] for p in self._partitions))
            self._floors = list(map(min, floors, self.latest))
        if store.is_dropped and not self.is_whole:  # There is nothing to subtract from.
            self._floors = [end + 1 for end in self.latest]
        if not self.is_whole:
            self._log.leave_out_what_counts_refused()
        self._bases: dict[int, Listing] = {}
        self._replays: list[_Replay] = []
        self._sum = Model(self.schema)
        self._retracted: set[bytes] = set()
        self._lost: dict[tuple[int, int], str | None] = {}

    @property
    def is_whole(self) -> bool:
        return self._floors == self._starts

    def reaches(self, version: Reached) -> bool:
        """Whether the log still has all that came after this version."""
        offsets = zip(self._pad(version.offsets), self._starts, self._floors)
        return not any(start <= at < floor for at, start, floor in offsets)

    def is_exact_at(self, version: Reached) -> bool:
        """Subtracting cannot restore what was forgotten, refused at a limit, or erased since."""
        if self.is_whole:
            return True
        if self.schema.is_timed or self._store.model.counts.refused:
            return False
        erased = dict(enumerate(version.erasures or ()))
        shards = self._store.shards.items()
        later = (name for p, shard in shards for name in [*shard.obeyed][erased.get(p, 0) :])
        return all(self._erasure(name).is_of_whole_tenant(self.schema.tenant) for name in later)

    def at(self, version: Reached, class_map: int | None = None) -> Model | None:
        """None if the stored model never had that version, or if the log does not reach it."""
        offsets = self._pad(version.offsets)
        spans = zip(self._floors, offsets, self.latest)
        if len(offsets) > len(self.latest) or not all(low <= at <= end for low, at, end in spans):
            return None
        if not self._replays:
            self._rewind()
        erased = dict(enumerate(version.erasures or ()))
        goals = [
            (offset, replay.erasures_at(offset, erased.get(partition, 0)))
            for partition, (replay, offset) in enumerate(zip(self._replays, offsets))
        ]
        if any(goal < replay.reached for goal, replay in zip(goals, self._replays)):
            self._rewind()
        if (wanted := self._store.class_maps.at(class_map)) != self._sum.class_map:
            shares = (replay.learner.counts for replay in self._replays)
            self._sum = Model.summed(self.schema, self._sum.counts.empty(), shares, wanted)
        for replay, goal in zip(self._replays, goals):
            self._advance(replay, *goal)
        return self._sum

    def conclude(self) -> None:
        """Compare the stored counts with the recomputed ones, partition by partition."""
        if not self.available or not (model := self.at(self._store.reached)):
            return
        before = 0
        for partition, shard in self._store.shards.items():
            if partition in self._bases:
                base = self._bases[partition].counts(model.counts)
                before += base.events
                wrong = [
                    f"{cell} is {-n} lower in the model than in the log"
                    for cell, n in negative_counts(base)
                ]
            else:
                found = sorted(differences(shard.counts, self._replays[partition].learner.counts))
                wrong = [
                    f"{cell} is {ours} in the model and {true} in the log"
                    for cell, ours, true in found
                ]
            for difference in wrong:
                self._findings.fault("wrong count", f"in input partition {partition}, {difference}")
        events = sum(replay.learner.counts.events for replay in self._replays)
        has_several = len(self._store.catalog.live) > 1
        whose = f" for the model {self.schema.model_id}" if has_several else ""
        self._findings.checked[f"labelled events counted{whose}"] = max(0, events - before)
        if self.removed:
            self._findings.skip(f"The counts of {before:,} earlier events. {self.removed}")
        for (number, offset), name in self._lost.items():
            detail = f"{self._partitions[number]} offset {offset} takes back {quoted(name)}"
            self._findings.fault("lost retraction", f"{detail}, but was taken for a repeat")

    def _advance(self, replay: _Replay, offset: int, erasures: int) -> None:
        while replay.reached[1] < erasures and replay.ahead:
            name, obeyed_at = next(iter(replay.ahead.items()))
            self._read(replay, min(offset, obeyed_at))
            self._obey(replay, self._erasure(name))
        self._read(replay, offset)

    def _read(self, replay: _Replay, until: int) -> None:
        for sifted in self._log.sift(replay.take_until(until)):
            learned = [r for r, erasure in sifted if not erasure or self._was_learned(r, erasure)]
            parsed, guarded = self._log.guard(learned, replay.guards)
            self._check_guard(parsed, guarded)
            self._learn(replay, guarded)

    def _learn(self, replay: _Replay, parsed: Parsed) -> None:
        change, _ = replay.learner.learn(self._events(parsed))
        self._sum.add(change)
        self._keep_alive()

    def _events(self, parsed: Parsed) -> Batch:
        return self._log.spelled(parsed, self._store).of_tenant(self._tenant)

    def _obey(self, replay: _Replay, erasure: Erasure) -> None:
        del replay.ahead[erasure.name]
        if not erasure.is_of_whole_tenant(self.schema.tenant):
            self._learn(replay, self._log.undoing(replay.covered.pop(erasure.name, [])))
            return
        shares = [each.learner.counts for each in self._replays]
        for tenant in erasure.tenants_among(replay.learner.counts.tenants_named()):
            self._sum.erase(tenant, replay.learner.counts, shares)

    def _erasure(self, name: str) -> Erasure:
        if name not in self.sieve.erasures.by_name:
            raise StreamNBError(
                "The model has obeyed an erasure that is not listed. Restore the topic of erasures."
            )
        return self.sieve.erasures.by_name[name]

    def _was_learned(self, record: Record, erasure: Erasure) -> bool:
        replay = self._replays[record.partition]
        if erasure.name in replay.ahead and not erasure.is_of_whole_tenant(self.schema.tenant):
            replay.covered[erasure.name].append(record)
        return not replay.has_obeyed(erasure.name)

    def _check_guard(self, before: Parsed, after: Parsed) -> None:
        """A retraction may be dropped only if an equal one was applied. This shares no hash with
        the guard, so a fault of the guard cannot hide in the model and the replay alike."""
        if not any(before.batch.retractions):
            return
        applied = {id(r) for r, undoes in zip(after.records, after.batch.retractions) if undoes}
        for row, (name, record) in enumerate(zip(self._log.names(before), before.records)):
            if before.batch.retracts(row):
                event = repr((record.partition, name, self._log.content(before, row)))
                digest = hashlib.sha256(event.encode()).digest()
                if id(record) in applied:
                    self._retracted.add(digest)
                elif digest not in self._retracted:
                    self._lost[record.partition, record.offset] = name

    def _rewind(self) -> None:
        if not self._replays:
            floors = enumerate(zip(self._starts, self._floors))
            self._bases = {p: self._base(p) for p, (start, floor) in floors if start < floor}
        self._retracted.clear()
        self._sum, self._replays = Model(self.schema), []
        for partition, floor, end in zip(self._partitions, self._floors, self.latest):
            base = self._bases.get(partition.number, Listing()).counts(self._sum.counts)
            self._sum.add(base)
            shard = self._store.shards.get(partition.number)
            records = scan(self._cluster, {partition: floor}, {partition: end})
            learner = Learner(self._sum.features, base)
            self._replays.append(_Replay(records, floor, learner, shard.obeyed if shard else {}))

    def _base(self, number: int) -> Listing:
        """A partition's stored counts, less all that it has learned from what the log has."""
        shard, partition = self._store.shards[number], self._partitions[number]
        stored = Model(self.schema)
        stored.counts.merge(Listing.of(shard.counts).counts(stored.counts))
        base = stored.counts.empty()
        base.merge(stored.counts)
        guards = defaultdict[int, Guard](Guard)
        records = scan(self._cluster, {partition: self._floors[number]}, {partition: shard.offset})
        for sifted in self._log.sift(records):
            learned = [r for r, erasure in sifted if not (erasure and erasure.name in shard.obeyed)]
            _, guarded = self._log.guard(learned, guards)
            batch = self._events(guarded)
            for retracts, _, part in batch.split(batch.retractions or [False] * batch.size):
                change = stored.learner.tally(replace(part, retractions=()))
                for tenant in () if retracts else change.clocks:
                    base.clocks.pop(tenant, None)  # The replay sets it again.
                change.clocks = {}
                base.merge(change, 1 if retracts else -1)
            self._keep_alive()
        return Listing.of(base)

    def _log_exists(self, is_copy: bool) -> bool:
        name = self._origin.topic
        topic = self._cluster.topics([name]).get(name)
        if not topic or (ids_differ(self._origin.topic_id, topic.id) and not is_copy):
            hint = f". If it is a copy, start a trainer once with {COPY_FLAG}" if topic else ""
            self._findings.fault("cannot verify", f"{name} was deleted or re-created{hint}")
            return False
        if topic.size < len(self._partitions):
            self._findings.fault("wrong count", f"{name} has fewer partitions than the model")
            return False
        ends = self._cluster.offsets(self._partitions, "end")
        for partition, end in zip(self._partitions, self.latest):
            if end > ends[partition]:
                self._findings.fault("wrong count", f"the model is ahead of {partition}")
                return False
        return True

    def _pad(self, offsets: Sequence[int]) -> list[int]:
        return [*offsets, *self._starts[len(offsets) :]]
