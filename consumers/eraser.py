"""A trainer's part in erasures: it takes back what it has learned, and skips what follows.

A tenant's counts lie apart, and are dropped. A person's events are looked up in the labelled topic
and subtracted, so no copy of them is written. Each shard notes the offset at which it obeyed.
"""

import logging
from collections.abc import Collection, Sequence

from stream_nb.common.records import Output, Partition, Record
from stream_nb.formats.events.parser import Parsed
from stream_nb.service.erasure.migrate import missing_erasures
from stream_nb.service.erasure.rules import Erasure, digest_of
from stream_nb.service.erasure.subjects import Sieve
from stream_nb.service.erasure.topic import erasure_record
from stream_nb.service.labelled_log import LabelledLog
from stream_nb.service.model_topic.records import Shard
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.service.settings import Settings
from stream_nb.service.topics import ensure_topics
from stream_nb.transport.scan import scan

from .runtime.session import Session

log = logging.getLogger(__name__)


class Eraser:
    def __init__(
        self, store: ModelStore, settings: Settings, sieve: Sieve, partitions: Collection[int]
    ) -> None:
        self._store, self._settings, self._sieve = store, settings, sieve
        self._partitions = partitions
        self._log = LabelledLog(None, settings, store)
        self._found: dict[int, dict[str, list[Record]]] = {}
        """For each partition, the erasures that it is about to obey, with their records."""

    @property
    def is_behind(self) -> bool:
        return any(map(self._pending, self._partitions))

    def prepare(self, session: Session, records: Sequence[Record]) -> None:
        """Finds the records of new erasures. Call it between commits."""
        self._list_old_erasures(session, records)
        if self.is_behind and not self._found:
            self._log = LabelledLog(session.cluster, self._settings, self._store)
            self._found = {p: self._find(session, p) for p in self._partitions if self._pending(p)}

    def obey(self) -> set[int]:
        """Obeys what was prepared, and returns the partitions that did."""
        store, (found, self._found) = self._store, (self._found, {})
        for partition, by_name in found.items():
            if partition not in store.shards:
                store.shards[partition] = Shard(store.offset(partition), store.new_counts())
            shard = store.shards[partition]
            for name, records in by_name.items():
                if self._is_of_tenant(erasure := self._sieve.erasures.by_name[name]):
                    store.erase_tenant(partition, erasure)
                elif records:
                    self._take_back(partition, self._log.undoing(records))
                shard.obeyed[name] = shard.offset
        if found:
            store.model.counts.sharing.sweep()
        return set(found)

    def blanked_class_maps(self) -> list[Output]:
        """The names of an erased tenant's classes must go too."""
        maps, topic = self._store.class_maps, self._settings.topic("model")
        shut_out = self._sieve.erasures.shut_out_tenants()
        erased = (tenant for tenant in maps.tenants() if digest_of(tenant) in shut_out)
        return [output for tenant in erased for output in maps.erasing(topic, tenant)]

    def kept(self, records: Sequence[Record]) -> Sequence[Record]:
        """An erasure that came a moment ago takes its events back when it is obeyed."""
        if not self._sieve.erasures:
            return records
        shards, sifted = self._store.shards, self._sieve.sift(records)
        return [r for r, by in sifted if not by or by.name not in shards[r.partition].obeyed]

    def _pending(self, partition: int) -> list[Erasure]:
        shard = self._store.shards.get(partition)
        return [each for each in self._sieve.erasures if not shard or each.name not in shard.obeyed]

    def _is_of_tenant(self, erasure: Erasure) -> bool:
        return erasure.is_of_whole_tenant(self._store.schema.tenant)

    def _find(self, session: Session, number: int) -> dict[str, list[Record]]:
        pending, origin = self._pending(number), self._store.origin
        found: dict[str, list[Record]] = {erasure.name: [] for erasure in pending}
        if not origin or all(map(self._is_of_tenant, pending)):
            return found
        partition = Partition(origin.topic, number)
        first = max(
            origin.start_of(number), session.cluster.offsets([partition], "first")[partition]
        )
        span = {partition: first}, {partition: self._store.offset(number)}
        for sifted in self._log.sift(scan(session.cluster, *span, session.keep_alive)):
            for record, erasure in sifted:
                if erasure and erasure.name in found and not self._is_of_tenant(erasure):
                    found[erasure.name].append(record)
        return found

    def _take_back(self, partition: int, undone: Parsed) -> None:
        store = self._store
        change, refused = store.learner(partition).learn(self._log.spelled(undone, store))
        store.model.add(change)
        if sample := store.shards[partition].sample:
            sample.learn(undone.batch.without(refused))
        if refused:
            log.warning(
                "%d erased event(s) are not in the counts as they read today. If the transform has "
                "changed since they were learned, train a new model.",
                len(refused),
            )

    def _list_old_erasures(self, session: Session, records: Sequence[Record]) -> None:
        cluster, listed = session.cluster, self._sieve.erasures
        if missing := missing_erasures(cluster, self._store, listed, records, session.keep_alive):
            ensure_topics(cluster, self._settings, ["erasures"])
            session.write_at_once([erasure_record(self._settings, erasure) for erasure in missing])
            for erasure in missing:
                listed.add(erasure)
