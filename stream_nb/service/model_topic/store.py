"""The model, put together from the model topic's records and kept up to date with them."""

import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from pydantic import ValidationError

from stream_nb.common.errors import StreamNBError, summarize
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
from stream_nb.service.model_topic.classes import CLASSES_PREFIX, ClassMaps
from stream_nb.service.model_topic.records import (
    COPY_KEY,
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

RETRAIN = (
    "To retrain beside it, name another topic as [topics] model; "
    "to start again, run `stream-nb reset`."
)


class ModelStore:
    """A shard for each input partition, and their sum.

    A snapshot or a delta is applied only once all its chunks have come, so no model is torn.

    Learn and score with its `schema` and `scoring`, and not with those of the settings. When the
    origin comes, it fills in what the settings leave out.
    """

    def __init__(
        self, settings: Settings, adopt_stored_schema: bool = False, with_samples: bool = True
    ) -> None:
        """A process that only scores saves memory without the samples."""
        self._scoring = settings.scoring
        self.class_maps = ClassMaps()
        self._with_samples = with_samples
        self.origin: Origin | None = None
        self.shards: dict[int, Shard] = {}
        self.incomplete: set[int] = set()
        """The partitions that are in the middle of an entry, or wait for a snapshot after a gap."""
        self.keys: defaultdict[int, dict[bytes, ChunkHeader]] = defaultdict(dict)
        """For each input partition, the header of the latest record under each of its keys."""
        self._adopt = adopt_stored_schema
        self._chunks: dict[int, tuple[ChunkHeader, list[bytes]]] = {}
        self._begin(settings.model_schema, FORMAT)

    def _begin(self, schema: Schema, format: int) -> None:
        self.schema, self.weights = schema, PublishedWeights(schema, format)
        self._features, self._blank = Features(schema), counts_for(schema)
        self._sum: Model | None = None

    def new_counts(self) -> Counts:
        """Empty counts that can be added to the shards' and to their sum."""
        return self._blank.empty()

    def learner(self, partition: int) -> Learner:
        shard = self.shards.get(partition)
        return Learner(self._features, shard.counts if shard else self.new_counts())

    @property
    def model(self) -> Model:
        if self._sum is None:
            shares, class_map = (
                (each.counts for each in self.shards.values()),
                self.class_maps.latest,
            )
            self._sum = Model.summed(self.schema, self.new_counts(), shares, class_map)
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
        where = f"The model in {record.topic}"
        try:
            if record.key == COPY_KEY:
                self._apply_copy(parse_versioned(Origin, record.value or b"", where))
            elif (record.key or b"").startswith(ORIGIN_PREFIX):
                self._apply_origin(parse_versioned(Origin, record.value or b"", where), where)
            elif (record.key or b"").startswith(WEIGHTS_PREFIX):
                self.weights.apply(record)
                if self._sum:
                    self._sum.weights = self.weights.latest
            elif (record.key or b"").startswith(CLASSES_PREFIX):
                self.class_maps.apply(record)
                self._sum = None
            elif record.value is None:
                for keys in self.keys.values():
                    keys.pop(record.key or b"", None)
            elif (header := record.header(HEADER)) and record.value:
                chunk = parse_versioned(ChunkHeader, header, where)
                self.keys[chunk.partition][record.key or b""] = chunk
                self._apply_chunk(chunk, record.value)
            else:
                raise Damaged("a record that stream-nb did not write")
        except Damaged as damage:
            raise StreamNBError(
                f"{where} is corrupt at offset {record.offset} ({damage}). {RETRAIN}"
            ) from None

    def _apply_origin(self, origin: Origin, where: str) -> None:
        if self.origin:
            return
        try:
            stored = Schema.from_stored(origin.schema_)
        except ValidationError as error:
            raise StreamNBError(
                f"{where} has a schema that this stream-nb does not know ({summarize(error)}). "
                "Upgrade stream-nb."
            ) from None
        schema = stored if self._adopt else self.schema.completed(stored)
        if differences := schema.differences(stored):
            raise StreamNBError(
                f"{where} has another schema than these settings: {'; '.join(differences)}. "
                f"{RETRAIN}"
            )
        self.origin = origin
        self._scoring = self._scoring.completed(origin.calibrate, origin.trees)
        self._begin(schema, origin.format)

    def _apply_copy(self, copy: Origin) -> None:
        if not self.origin or copy.model != self.origin.model:
            raise Damaged("the copy of an origin that is not there")
        self.origin = self.origin.model_copy(update={"topic_id": copy.topic_id})

    def _apply_chunk(self, header: ChunkHeader, chunk: bytes) -> None:
        if not self.origin or header.model != self.origin.model:
            raise Damaged("counts without their schema")
        partition = header.partition
        shard = self.shards.get(partition)
        if shard and (header.end, header.erasures) <= shard.reached:
            if header.start is None and self._blank.sharing.doubtful:
                self._blank.sharing.sweep()  # A snapshot follows each retraction.
            return  # It is our own commit, or a snapshot of what we have.

        self.incomplete.add(partition)
        first, chunks = self._chunks.pop(partition, (header, []))
        if header.chunk == 0:
            first, chunks = header, []
        continues = (first.start, first.end, len(chunks)) == (
            header.start,
            header.end,
            header.chunk,
        )
        follows_on = header.start is None or (
            shard and header.start == shard.offset and header.erasures <= len(shard.obeyed)
        )
        if not (continues and follows_on):
            return  # Compaction made a gap, so a later snapshot exists.
        chunks.append(chunk)
        if len(chunks) < header.chunks:
            self._chunks[partition] = (first, chunks)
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
            is_replaced = partition in self.shards
            shard = Shard(delta.offset, delta.counts, delta.quality, delta.time, delta.sample)
            shard.obeyed, shard.markers = dict(delta.obeyed), delta.markers
            self.shards[partition], self._sum = shard, None
            if is_replaced:  # That may have erased a tenant.
                self._blank.sharing.sweep()
        shard.guard.apply(delta.marks)
        shard.future.apply(delta.future)
        self.incomplete.remove(partition)


log = logging.getLogger(__name__)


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
        while self._store.incomplete:
            if (end := self._end("end")) <= self._position():
                raise StreamNBError(
                    f"The model in {self._partition.topic} is corrupt: records of input partition "
                    f"{min(self._store.incomplete)} are missing. {RETRAIN}"
                )
            self._read_to(end, keep_alive)


def read_store(cluster: Cluster, settings: Settings) -> ModelStore:
    """The current model with the schema that it was trained with; empty if there is none."""
    store = ModelStore(settings, adopt_stored_schema=True)
    topic = settings.topic("model")
    if cluster.topics([topic]):
        with ModelFollower(cluster, topic, store) as follower:
            follower.catch_up("end")
    if differences := settings.model_schema.completed(store.schema).differences(store.schema):
        log.warning(
            "Using the schema stored in %s, which differs from these settings: %s.",
            topic,
            "; ".join(differences[:3]) + ("; and more" if differences[3:] else ""),
        )
    return store


def no_model(settings: Settings) -> StreamNBError:
    return StreamNBError(
        f"There is no model in {settings.topic('model')} yet. Send labelled events with "
        "`stream-nb replay FILE`, and run `stream-nb trainer`."
    )
