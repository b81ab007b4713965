"""The model, put together from the model topic's records and kept up to date with them."""

import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from msgspec import structs

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Record
from stream_nb.formats.predictions.record import Reached
from stream_nb.formats.stored.versions import FORMAT, Damaged, parse_versioned
from stream_nb.model.batch import Label
from stream_nb.model.counts import Counts
from stream_nb.model.features import Features
from stream_nb.model.learner import Learner
from stream_nb.model.model import Model, counts_for
from stream_nb.model.sample import Sample
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.model.vocabulary import ONLY_TENANT
from stream_nb.quality.quality import Quality
from stream_nb.service.erasure.rules import Erasure
from stream_nb.service.model_topic.catalog import Catalog, Entry, split_key, trainers_of
from stream_nb.service.model_topic.classes import CLASSES_PREFIX, ClassMaps
from stream_nb.service.model_topic.records import (
    DROPPED_KEY,
    HEADER,
    ORIGIN_PREFIX,
    ChunkHeader,
    Delta,
    Origin,
    Shard,
)
from stream_nb.service.model_topic.weights import WEIGHTS_PREFIX, PublishedWeights
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.follower import End, Follower
from stream_nb.transport.scan import KeepAlive

log = logging.getLogger(__name__)

RETRAIN = (
    "To begin another service beside it, give that another `name`; "
    "to start again, run `stream-nb reset`."
)


class ModelStore:
    """A shard for each input partition, and their sum.

    A snapshot or a delta is applied only once all its chunks have come, so no model is torn.

    Of the topic's models, it holds the one with the settings' schema. Learn and score with its own
    `schema` and `scoring`: when its origin comes, that fills in what the settings leave out.
    """

    def __init__(
        self,
        settings: Settings,
        or_newest: bool = False,
        with_samples: bool = True,
        number: int | None = None,
    ) -> None:
        """With `or_newest` or a model's `number`, it may hold a model with another schema.

        A process that only scores saves memory without the samples.
        """
        self._settings, self._with_samples = settings, with_samples
        self._or_newest, self._number = or_newest, number
        self.catalog, self.class_maps = Catalog(), ClassMaps()
        self.must_reread = False
        """Whether it has turned to a model whose records it had passed over."""
        self._turn_to(None)

    def _turn_to(self, entry: Entry | None) -> None:
        self.entry, self._scoring = entry, self._settings.scoring
        self.schema = entry.schema if entry else self._settings.model_schema
        if entry:
            self._scoring = self._scoring.completed(entry.origin.calibrate, entry.origin.trees)
            if self.catalog.matching(self._settings.model_schema) is entry:
                self.schema = self._settings.model_schema.completed(entry.schema)
        self.weights = PublishedWeights(self.schema, entry.origin.format if entry else FORMAT)
        self._features, self._blank = Features(self.schema), counts_for(self.schema)
        self.shards: dict[int, Shard] = {}
        self.incomplete: set[int] = set()
        """The partitions that are in the middle of an entry, or wait for a snapshot after a gap."""
        self.keys: defaultdict[int, dict[bytes, ChunkHeader]] = defaultdict(dict)
        """For each input partition, the header of the latest record under each of its keys."""
        self._chunks: dict[int, tuple[ChunkHeader, list[bytes]]] = {}
        self._sum: Model | None = None

    @property
    def origin(self) -> Origin | None:
        return self.entry.origin if self.entry else None

    @property
    def number(self) -> int:
        """Its model's number, or the one that a new model would get."""
        return self.entry.number if self.entry else len(self.catalog.entries) + 1

    @property
    def trainers(self) -> str:
        """The group of its model's trainers."""
        return trainers_of(self._settings.topic("model"), self.number)

    @property
    def has_others(self) -> bool:
        return any(entry is not self.entry for entry in self.catalog.entries.values())

    @property
    def is_dropped(self) -> bool:
        return bool(self.entry and self.entry.is_dropped)

    def differences(self, entry: Entry) -> list[str]:
        """How the settings differ from a model's schema."""
        return self._settings.model_schema.completed(entry.schema).differences(entry.schema)

    def drop_counts(self) -> None:
        self.shards = {partition: shard.emptied() for partition, shard in self.shards.items()}
        self._sum = None

    def new_counts(self) -> Counts:
        """Empty counts that can be added to the shards' and to their sum."""
        return self._blank.empty()

    def learner(self, partition: int) -> Learner:
        shard = self.shards.get(partition)
        return Learner(self._features, shard.counts if shard else self.new_counts())

    @property
    def model(self) -> Model:
        if self._sum is None:
            shares = (each.counts for each in self.shards.values())
            self._sum = Model.summed(self.schema, self.new_counts(), shares, self.class_maps.latest)
            self._sum.weights = self.weights.latest
        return self._sum

    @property
    def scoring(self) -> Scoring:
        """The `positive` class goes by the name that it is served under."""
        class_map, positive = self.class_maps.latest, self._scoring.positive
        name = None if positive is None else class_map.served(ONLY_TENANT, positive)
        if name in (None, positive):
            return self._scoring
        return self._scoring.model_copy(update={"positive": name})

    def spelled(self, tenant: str | None, label: Label) -> Label | None:
        """The spelling under which a label is counted, if it has been."""
        return self._blank.vocabulary.spelled(tenant or ONLY_TENANT, label)

    def model_to_keep(self) -> Model:
        """The `model` for one who goes on learning by itself, and so starts a sample of its own."""
        self.model.weights = replace(self.model.weights, coverage=None)
        return self.model

    def erase_tenant(self, partition: int, erasure: Erasure) -> None:
        """Drops all that a partition holds of the erasure's tenant."""
        shard, shares = self.shards[partition], [each.counts for each in self.shards.values()]
        for tenant in erasure.tenants_among(
            [*shard.counts.tenants_named(), *shard.quality.tenants]
        ):
            shard.erase(tenant)
            self.model.erase(tenant, shard.counts, shares)

    def has_obeyed(self, erasure: Erasure) -> bool:
        return all(erasure.name in shard.obeyed for shard in self.shards.values())

    def sample_of(self, partition: int) -> Sample:
        shard = self.shards[partition]
        if shard.sample is None:
            shard.sample = Sample(self.schema)
        return shard.sample

    @property
    def quality(self) -> Quality:
        quality = Quality.combine(shard.quality for shard in self.shards.values())
        return quality.renamed(lambda label: self.model.class_of(None, label))

    @property
    def time(self) -> int | None:
        """When the model last learned."""
        return max((shard.time for shard in self.shards.values()), default=0) or None

    def offset(self, partition: int) -> int:
        """The next input offset to learn."""
        if partition in self.shards:
            return self.shards[partition].offset
        return self.origin.start_of(partition) if self.origin else 0

    def version(self) -> list[int]:
        known = [len(self.origin.start) if self.origin else 0, *(p + 1 for p in self.shards)]
        return [self.offset(partition) for partition in range(max(known))]

    @property
    def reached(self) -> Reached:
        offsets = self.version()
        erasures = [
            len(self.shards[p].obeyed) if p in self.shards else 0 for p in range(len(offsets))
        ]
        return Reached(offsets, erasures if any(erasures) else None)

    @property
    def progress(self) -> int:
        """It grows with every change of the served counts."""
        return self.reached.steps + self.class_maps.latest.version

    def apply(self, record: Record) -> None:
        number, key = split_key(record.key)
        is_ours = bool(self.entry) and number == self.number and not self.must_reread
        where = f"The model in {record.topic}"
        try:
            if key.startswith(ORIGIN_PREFIX):
                self.catalog.note_origin(number, key, record)
                self._choose_model(self.catalog.entries[number], key, where)
            elif key.startswith(CLASSES_PREFIX):
                self.class_maps.apply(record)
                self._sum = None
            elif key.startswith(WEIGHTS_PREFIX):
                if is_ours:
                    self._apply_weights(structs.replace(record, key=key))
            elif record.value is None:
                for keys in self.keys.values() if is_ours else ():
                    keys.pop(key, None)
            elif (header := record.header(HEADER)) and record.value:
                chunk = parse_versioned(ChunkHeader, header, where)
                self.catalog.note_chunk(number, chunk)
                if is_ours:
                    self.keys[chunk.partition][key] = chunk
                    self._apply_chunk(chunk, record.value)
            else:
                raise Damaged("a record that stream-nb did not write")
        except Damaged as damage:
            raise StreamNBError(
                f"{where} is corrupt at offset {record.offset} ({damage}). {RETRAIN}"
            ) from None

    def _choose_model(self, changed: Entry, key: bytes, where: str) -> None:
        catalog, schema = self.catalog, self._settings.model_schema
        if self._number:
            wanted = catalog.entries.get(self._number)
        elif self._or_newest:
            wanted = catalog.matching(schema) or catalog.newest
        else:
            _require_same_task(schema, changed.schema, where)
            wanted = catalog.matching(schema)
        if wanted is not self.entry:
            self._turn_to(wanted)
            self.must_reread = wanted not in (None, changed)
        elif wanted is changed and key == DROPPED_KEY:
            self.drop_counts()

    def _apply_weights(self, record: Record) -> None:
        self.weights.apply(record)
        if self._sum:
            self._sum.weights = self.weights.latest

    def _apply_chunk(self, header: ChunkHeader, chunk: bytes) -> None:
        partition = header.partition
        shard = self.shards.get(partition)
        if shard and (header.end, header.erasures) <= shard.reached:
            if header.start is None and self._blank.sharing.doubtful:
                self._blank.sharing.sweep()  # A snapshot follows each retraction.
            return  # It is our own commit, or a snapshot of what we have.

        self.incomplete.add(partition)
        previous, chunks = self._chunks.pop(partition, (header, []))
        if header.chunk == 0:
            previous, chunks = header, []
        is_same_entry = (previous.start, previous.end) == (header.start, header.end)
        follows_on = header.start is None or (
            shard and header.start == shard.offset and header.erasures <= len(shard.obeyed)
        )
        if not (is_same_entry and header.chunk == len(chunks) and follows_on):
            return  # Compaction made a gap, so a later snapshot exists.
        chunks.append(chunk)
        if len(chunks) < header.chunks:
            self._chunks[partition] = (header, chunks)
            return

        respellings = self._blank.vocabulary.respellings
        delta = Delta.decode(header, b"".join(chunks), self.learner(partition), self._with_samples)
        if respellings != self._blank.vocabulary.respellings:
            self._sum = None
        if shard and header.start is not None:
            total = self.model  # It is summed first, if need be, to count the delta once.
            shard.counts.merge(delta.counts)
            total.add(delta.counts)
            if delta.sample:
                self.sample_of(partition).merge(delta.sample)
            shard.advance(delta)
        else:
            is_replaced = shard is not None
            shard = Shard(delta.offset, delta.counts, delta.quality, delta.time, delta.sample)
            shard.obeyed, shard.markers = dict(delta.obeyed), delta.markers
            self.shards[partition], self._sum = shard, None
            if is_replaced:  # That may have erased a tenant.
                self._blank.sharing.sweep()
        shard.guard.apply(delta.marks)
        shard.future.apply(delta.future)
        self.incomplete.remove(partition)


def _require_same_task(ours: Schema, stored: Schema, where: str) -> None:
    """A model with another label or tenant could not take over the readers and the joins."""
    for name in ("label", "tenant"):
        if (here := getattr(ours, name)) != (there := getattr(stored, name)):
            both = f"{here or 'not set'} here and {there or 'not set'} there"
            raise StreamNBError(f"{where} has another {name}: it is {both}. {RETRAIN}")


class ModelFollower(Follower):
    def __init__(
        self,
        cluster: Cluster,
        topic: str,
        store: ModelStore,
        lock: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """`lock` is held around each change of the store, for other threads that read it."""

        def apply(record: Record) -> None:
            with lock():
                store.apply(record)

        super().__init__(cluster, topic, apply)
        self._store = store

    def catch_up(self, place: End, keep_alive: KeepAlive = lambda: None) -> None:
        """Reads further if a partition still lacks records, as it can after compaction."""
        super().catch_up(place, keep_alive)
        while self._store.must_reread:
            self._store.must_reread = False
            self.rewind()
            super().catch_up(place, keep_alive)
        while self._store.incomplete:
            if (end := self._end("end")) <= self._position():
                raise StreamNBError(
                    f"The model in {self._partition.topic} is corrupt: records of input partition "
                    f"{min(self._store.incomplete)} are missing. {RETRAIN}"
                )
            self._read_to(end, keep_alive)


def fill(cluster: Cluster, settings: Settings, store: ModelStore) -> ModelStore:
    if cluster.topics([topic := settings.topic("model")]):
        with ModelFollower(cluster, topic, store) as follower:
            follower.catch_up("end")
    return store


def read_store(cluster: Cluster, settings: Settings) -> ModelStore:
    """The model that the settings name, or else the newest one. It is empty if there is none."""
    store = fill(cluster, settings, ModelStore(settings, or_newest=True))
    if store.entry and (differences := store.differences(store.entry)):
        log.warning(
            "No model has these settings yet. Using the model %s, which differs: %s.",
            store.schema.model_id,
            "; ".join(differences[:3]) + ("; and more" if differences[3:] else ""),
        )
    return store


def read_model(cluster: Cluster, settings: Settings, store: ModelStore, entry: Entry) -> ModelStore:
    """Any model in the catalog of a store that was read before."""
    if entry is store.entry:
        return store
    return fill(cluster, settings, ModelStore(settings, with_samples=False, number=entry.number))


def no_model(settings: Settings) -> StreamNBError:
    return StreamNBError(
        f"There is no model in {settings.topic('model')} yet. Send labelled events with "
        "`stream-nb replay FILE`, and run `stream-nb trainer`."
    )
