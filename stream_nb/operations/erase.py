"""Making an erasure: finding what it covers, listing it, and telling when the last copy goes."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from msgspec.structs import replace

from stream_nb.common.records import Output, Partition, Record
from stream_nb.common.times import now_in_ms
from stream_nb.formats.stored.versions import FORMAT
from stream_nb.service.erasure.rules import Erasure, Erasures, LetIn, digest_of, name_digest
from stream_nb.service.erasure.subjects import Sieve
from stream_nb.service.erasure.topic import erasure_record, read_erasures
from stream_nb.service.labelled_log import BATCH, LabelledLog, first_offsets
from stream_nb.service.ledger import SoleWriter
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.service.settings import Settings
from stream_nb.service.topics import ensure_topics
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import scan

_HOLD_EVENTS = ("labeled", "unlabeled", "labels", "predictions")
_IDS_IN_A_RECORD = 5000
_CENTURY_MS = 100 * 365 * 86_400_000


def new_erasure(settings: Settings, tenant: str | None, where: tuple[str, str] | None) -> Erasure:
    """`where` is a field and its canonical value."""
    tenant_digest = tenant and digest_of(tenant)
    erasure = Erasure(FORMAT, _new_name(), settings.model_schema.tenant, tenant_digest)
    if not where:
        return erasure
    field, value = where
    return replace(erasure, field=field, value=digest_of(value))


class IdTracer:
    """Adds to a person's erasure the ids of the events that have the value, in any topic."""

    def __init__(self, cluster: Cluster, settings: Settings, erasure: Erasure) -> None:
        self._cluster, self._settings, self._erasure = cluster, settings, erasure
        self._sieve = Sieve(settings, Erasures([replace(erasure, ids=set())]))
        self._read: dict[Partition, int] = {}

    def trace(self) -> None:
        """Reads what has come since the last call."""
        for topic in set(map(self._settings.topic, _HOLD_EVENTS)):
            starts = self._cluster.offsets(self._cluster.partitions([topic]), "first")
            starts = {p: max(first, self._read.get(p, 0)) for p, first in starts.items()}
            ends = self._cluster.offsets(starts, "stable")
            records = (r for r in scan(self._cluster, starts, ends) if r.value is not None)
            while batch := list(islice(records, BATCH)):
                self._note([record for record, by in self._sieve.sift(batch) if by])
            self._read |= ends

    def _note(self, records: list[Record]) -> None:
        for record in records:
            for subject in self._sieve.subjects(record).values():
                if name := name_digest(subject.id):
                    self._erasure.ids.add((name, subject.tenant_digest(self._erasure.tenant_field)))


@dataclass
class Survey:
    """What the labelled topic says of a person's erasure."""

    covered: int = 0
    """The events that it would take back."""
    with_field: int = 0
    without_field: int = 0
    """Of these it cannot tell whose they are."""


def survey(cluster: Cluster, settings: Settings, store: ModelStore, erasure: Erasure) -> Survey:
    log, found, covered = LabelledLog(cluster, settings, store), Survey(), list[Record]()
    log.sieve.erasures.add(erasure)
    firsts = first_offsets(cluster, settings.topic("labeled"), store.origin)
    for sifted in log.sift(scan(cluster, firsts)):
        lacking = []
        for record, by in sifted:
            subjects = log.sieve.subjects(record).values()
            has_field = any(subject.read(erasure.field) for subject in subjects)
            tenants = {subject.tenant_digest(erasure.tenant_field) for subject in subjects}
            found.with_field += has_field
            if by is erasure:
                covered.append(record)
            elif not (by or has_field) and erasure.tenant in (None, *tenants):
                lacking.append(record)
        batch = log.parse(lacking).batch
        found.without_field += batch.size - 2 * sum(batch.retractions)
    found.covered = log.undoing(covered).batch.size
    return found


def list_erasure(cluster: Cluster, settings: Settings, erasure: Erasure) -> None:
    """Writes what the list lacks of this erasure, so a second run adds nothing."""
    with _writer(cluster, settings) as writer:
        alike = in_force(cluster, settings, erasure)
        ids = sorted(erasure.ids.difference(*(each.ids for each in alike)))
        parts = [ids[at : at + _IDS_IN_A_RECORD] for at in range(0, len(ids), _IDS_IN_A_RECORD)]
        if not (parts or alike):  # A new erasure is listed even if it has no ids.
            parts = [[]]
        for part in parts:
            writer.add(erasure_record(settings, replace(erasure, name=_new_name(), ids=set(part))))
        writer.commit()


def let_in(cluster: Cluster, settings: Settings, erasure: Erasure) -> bool:
    """Ends the erasures like this one, and returns whether there were any."""
    partitions = sorted(cluster.partitions([settings.topic("labeled")]))

    def endings() -> list[Output]:
        ends = cluster.offsets(partitions, "end")
        since = LetIn(now_in_ms(), [ends[partition] for partition in partitions])
        return [erasure_record(settings, replace(each, let_in=since)) for each in alike]

    with _writer(cluster, settings) as writer:
        alike = in_force(cluster, settings, erasure)
        # The first endings hold the trainers up, so none has skipped an event past the second ones.
        writer.commit(endings(), last=endings)
    return bool(alike)


def in_force(cluster: Cluster, settings: Settings, erasure: Erasure) -> list[Erasure]:
    listed = read_erasures(cluster, settings)
    return [each for each in listed if each.is_alike(erasure) and not each.let_in]


def _writer(cluster: Cluster, settings: Settings) -> SoleWriter:
    topic = ensure_topics(cluster, settings, ["erasures"])["erasures"]
    return SoleWriter(cluster, settings, "erase", [topic.name])


def _new_name() -> str:
    return uuid.uuid4().hex[:16]


def remainders(cluster: Cluster, settings: Settings) -> dict[str, int | None]:
    """The topics that may still hold erased records, each with the time when those are gone.

    That is in epoch milliseconds, or None if no age makes Kafka delete a record.
    """
    names = list(map(settings.topic, (*_HOLD_EVENTS, "dead_letters")))
    existing = cluster.topics(names)
    return {name: _gone_by(cluster.config(name)) for name in names if name in existing}


def _gone_by(config: Mapping[str, str]) -> int | None:
    """Kafka deletes a segment when its newest record has expired, and may fill it for a while."""
    kept = int(config.get("retention.ms", -1))
    if not 0 <= kept < _CENTURY_MS or "delete" not in config.get("cleanup.policy", "delete"):
        return None
    filling = int(config.get("segment.ms", 0))
    return now_in_ms() + kept + filling if filling < _CENTURY_MS else None
