"""The model as it was at any version, recomputed from the labelled log."""

import hashlib
from collections.abc import Iterator, Sequence

from stream_nb.common.errors import quoted
from stream_nb.common.records import Partition, Record
from stream_nb.formats.events.parser import Parsed
from stream_nb.learning.erasure import named_by
from stream_nb.model.learner import Learner
from stream_nb.model.listing import differences
from stream_nb.model.model import Model
from stream_nb.operations.verify.findings import Findings
from stream_nb.service.labelled_log import LabelledLog
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.service.settings import Settings
from stream_nb.service.topics import COPY_FLAG, ids_differ
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import KeepAlive, scan


class _Replay:
    """One partition of the log, read forward."""

    def __init__(self, records: Iterator[Record], start: int, learner: Learner) -> None:
        self.offset, self.learner = start, learner
        self._records, self._next = records, next(records, None)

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
    ) -> None:
        """With `is_copy`, the log may have another id than the one that the model learned from.

        With a `tenant`, only its counts are recomputed, which is too little to `conclude` from.
        """
        assert store.origin
        self.schema, self.latest, self.weights = store.schema, store.version(), store.weights
        self._cluster, self._store, self._findings = cluster, store, findings
        self._origin, self._log = store.origin, LabelledLog(cluster, settings, store)
        self._starts = self._pad(store.origin.start, [0] * len(self.latest))
        self._partitions = [Partition(self._origin.topic, p) for p in range(len(self.latest))]
        self._keep_alive, self._tenant = keep_alive, tenant
        self.available = self._log_exists(is_copy) and self._log_is_whole()
        self._replays: list[_Replay] = []
        self._sum = Model(self.schema)
        self._log.on_guarded, self._log.on_erased = self._check_guard, self._erase
        self._retracted: set[bytes] = set()
        self._lost: dict[tuple[int, int], str | None] = {}

    def at(self, version: Sequence[int]) -> Model | None:
        """None if the stored model never had that version."""
        offsets = self._pad(version, self._starts)
        if len(offsets) > len(self.latest) or not all(
            first <= at <= last for first, at, last in zip(self._starts, offsets, self.latest)
        ):
            return None
        if not self._replays or any(at < r.offset for at, r in zip(offsets, self._replays)):
            self._rewind()
        for replay, offset in zip(self._replays, offsets):
            for parsed in self._log.read(replay.take_until(offset)):
                change, _ = replay.learner.learn(parsed.batch.of_tenant(self._tenant))
                self._sum.counts.merge(change)
                self._keep_alive()
        return self._sum

    def conclude(self) -> None:
        """Compare the stored counts with the recomputed ones, partition by partition."""
        if not self.available or not (model := self.at(self.latest)):
            return
        self._findings.checked["labelled events counted"] = model.counts.events
        for partition, shard in self._store.shards.items():
            true = self._replays[partition].learner.counts
            for cell, ours, theirs in sorted(differences(shard.counts, true)):
                difference = f"{cell} is {ours} in the model and {theirs} in the log"
                self._findings.fault("wrong count", f"in input partition {partition}, {difference}")

        for (number, offset), name in self._lost.items():
            detail = f"{self._partitions[number]} offset {offset} takes back {quoted(name)}"
            self._findings.fault("lost retraction", f"{detail}, but was taken for a repeat")

    def _erase(self, partition: int, digest: str) -> None:
        shares = [replay.learner.counts for replay in self._replays]
        for tenant in named_by(digest, shares[partition].tenants_named()):
            self._sum.counts.erase_from(tenant, shares[partition], shares)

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
        self._log.rewind()
        self._retracted.clear()
        self._sum = Model(self.schema)
        self._replays = [
            _Replay(scan(self._cluster, {p: start}, {p: end}), start, self._new_learner())
            for p, start, end in zip(self._partitions, self._starts, self.latest)
        ]

    def _new_learner(self) -> Learner:
        return Learner(self._sum.features, self._sum.counts.empty())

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
        return True

    def _log_is_whole(self) -> bool:
        firsts = self._cluster.offsets(self._partitions, "first")
        ends = self._cluster.offsets(self._partitions, "end")
        for partition, end in zip(self._partitions, self.latest):
            if end > ends[partition]:
                self._findings.fault("wrong count", f"the model is ahead of {partition}")
                return False
        for partition, start, end in zip(self._partitions, self._starts, self.latest):
            if start < min(firsts[partition], end):
                self._findings.fault(
                    "cannot verify",
                    f"retention removed offsets {start} to {firsts[partition] - 1} of {partition}, "
                    "so neither the model nor the probabilities can be recomputed",
                )
                return False
        return True

    @staticmethod
    def _pad(offsets: Sequence[int], defaults: Sequence[int]) -> list[int]:
        return [*offsets, *defaults[len(offsets) :]]
