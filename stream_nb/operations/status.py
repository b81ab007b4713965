"""How the service stands: its consumers, its model and its dead letters."""

import heapq
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from math import inf
from typing import TypedDict

from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Partition, Record
from stream_nb.common.times import ROW_NUMBER, seconds_of
from stream_nb.formats.predictions.record import Prediction, decode_prediction
from stream_nb.learning.delay import counts_events
from stream_nb.model.batch import Batch
from stream_nb.model.description import ModelReport, describe_attribute, outline_model
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.operations.models import ListedModel, list_models
from stream_nb.operations.tenants import (
    TenantFields,
    TenantSize,
    quality_of,
    tenant_fields,
    tenant_sizes,
)
from stream_nb.quality.input_drift import (
    RECENT_BYTES,
    RECENT_EVENTS,
    InputDrift,
    distances,
    measure_input_drift,
)
from stream_nb.quality.quality import QualityReport
from stream_nb.service.codecs import prediction_reader
from stream_nb.service.dead_letters import MOST_COUNTED, DeadLetters
from stream_nb.service.erasure.subjects import Sieve
from stream_nb.service.joining.checkpoints import read_checkpoints
from stream_nb.service.joining.served import ServedReport
from stream_nb.service.labelled_log import all_erasures
from stream_nb.service.model_topic.store import ModelStore, read_store
from stream_nb.service.settings import CONSUMER_INPUTS, Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import scan_latest

MISSED_HISTORY = (
    "Retention has removed the first {:,} offsets of the labelled topic, and this model never "
    "learned the events there. If you have them in a file, `stream-nb seed FILE` adds them."
)
_ENOUGH_LABELS = 20


class ConsumerStatus(TypedDict):
    """A consumer group's state. `read` and `lag` count offsets, transaction markers included."""

    group: str
    members: int
    read: int
    lag: int


class ModelSummary(TypedDict):
    id: str
    events: int
    classes: int
    values: int
    age_seconds: float | None
    over_limit: dict[str, int]
    class_limit_reached: bool


class SizedModelSummary(ModelSummary):
    bytes: int
    missed_offsets: int


class DeadLetterCounts(TypedDict):
    total: int
    reasons: dict[str, int]
    only_latest: bool


class StatusReport(TenantFields):
    consumers: dict[str, ConsumerStatus]
    model: SizedModelSummary
    models: list[ListedModel]
    quality: QualityReport
    served: ServedReport | None
    label_delay_warning: str | None
    input_drift: dict[str, float]
    input_drift_details: InputDrift
    dead_letters: DeadLetterCounts


class Whose(TypedDict, total=False):
    """With tenants, a model's report has the chosen one's tables, or else a list of them all."""

    tenant: str
    tenants: list[TenantSize]


class LiveModelReport(ModelReport, Whose):
    offsets: list[int]
    time: int | None
    quality: QualityReport


def read_status(cluster: Cluster, settings: Settings, tenant: str | None = None) -> StatusReport:
    store, checkpoints = read_store(cluster, settings), read_checkpoints(cluster, settings)
    stored_bytes = sum(len(shard.snapshot().encode()) for shard in store.shards.values())
    erasures = all_erasures(cluster, settings, store)
    drift = read_input_drift(cluster, settings, store.model, Sieve(settings, erasures))
    served = checkpoints.served().report(settings.scoring) if checkpoints else None
    quality = store.quality
    return {
        "consumers": consumers(cluster, settings, store),
        "model": {
            **model_summary(store, tenant),
            "bytes": stored_bytes,
            "missed_offsets": missed_offsets(cluster, store),
        },
        "models": list_models(cluster, settings, store),
        "quality": quality_of(tenant, quality).report(),
        "served": None if tenant else served,
        "label_delay_warning": label_delay_warning(settings, served),
        "input_drift": distances(drift),
        "input_drift_details": drift,
        "dead_letters": dead_letters(cluster, settings, store.trainers, tenant),
        **tenant_fields(store, quality, checkpoints.served_by_tenant(), erasures, tenant),
    }


def label_delay_warning(settings: Settings, served: ServedReport | None) -> str | None:
    """Says so if labels take over twice, or under half, as long as the settings assume."""
    schema, scoring = settings.model_schema, settings.scoring
    if not served or served["labelled"] < _ENOUGH_LABELS or schema.time == ROW_NUMBER:
        return None
    measured, given = served["mean_delay_seconds"] or 0.0, scoring.label_delay
    took = f"Labels take {timedelta(seconds=round(measured))} on average"
    if not given:
        if measured > (schema.half_life or inf) / 10:
            return (
                f"{took}, which is long beside the half-life. Set label_delay, and evaluate again."
            )
    elif not (counts_events(schema, scoring) or 1 / 2 <= measured / seconds_of(given) <= 2):
        return f"{took}, but label_delay is {given}. Correct it, and evaluate again."
    return None


def consumers(cluster: Cluster, settings: Settings, store: ModelStore) -> dict[str, ConsumerStatus]:
    described: dict[str, ConsumerStatus] = {}
    for consumer in CONSUMER_INPUTS:
        if consumer == "joiner" and not _needs_joiner(cluster, settings):
            continue
        group = store.trainers if consumer == "trainer" else settings.group(consumer)
        done = group_positions(cluster, settings, consumer, group)
        if consumer == "trainer" and store.origin:
            done = {partition: store.offset(partition.number) for partition in done}
        described[consumer] = {
            "group": group,
            "members": cluster.members(group),
            "read": sum(done.values()),
            "lag": lag(cluster, done),
        }
    return described


def _needs_joiner(cluster: Cluster, settings: Settings) -> bool:
    """Whether a joiner has ever run, or labels are waiting for the first one."""
    if cluster.topics([settings.topic("joiner_queue")]):
        return True
    labels = cluster.partitions([settings.topic("labels")])
    return bool(labels and lag(cluster, cluster.offsets(labels, "first")))


def group_positions(
    cluster: Cluster, settings: Settings, consumer: str, group: str
) -> dict[Partition, int]:
    partitions = cluster.partitions(map(settings.topic, CONSUMER_INPUTS[consumer]))
    committed = cluster.group_offsets(group)
    firsts = cluster.offsets([p for p in partitions if p not in committed], "first")
    return firsts | {p: committed[p].offset for p in partitions if p in committed}


def lag(cluster: Cluster, positions: Mapping[Partition, int]) -> int:
    ends = cluster.offsets(positions, "stable")
    return sum(max(0, ends[partition] - offset) for partition, offset in positions.items())


def missed_offsets(cluster: Cluster, store: ModelStore) -> int:
    """How much of the labelled topic came before the model began, and is gone from Kafka."""
    if not (store.origin and any(store.origin.start)):
        return 0
    firsts = cluster.offsets(cluster.partitions([store.origin.topic]), "first")
    return sum(map(min, store.origin.start, (firsts[partition] for partition in sorted(firsts))))


def describe_store(store: ModelStore, alpha: float, tenant: str | None = None) -> LiveModelReport:
    own, whose = store.model.of(tenant), Whose()
    if tenant:
        whose["tenant"] = tenant
    elif store.schema.tenant:
        whose["tenants"] = tenant_sizes(store.model.counts)
    return {
        **outline_model(store.model, alpha, tenant),
        "attributes": {name: describe_attribute(own, name, alpha) for name in own.attributes},
        "offsets": store.version(),
        "time": store.time,
        "quality": quality_of(tenant, store.quality).report(),
        **whose,
    }


def model_summary(store: ModelStore, tenant: str | None = None) -> ModelSummary:
    counts = store.model.counts
    classes = counts.classes_of(tenant) if tenant else counts.classes
    return {
        "id": store.schema.model_id,
        "events": sum(classes.values()),
        "classes": len(classes),
        "values": counts.rows_of_values(tenant),
        "age_seconds": store.time and max(0.0, round(time.time() - store.time / 1000, 1)),
        "over_limit": counts.over_limit(tenant),
        "class_limit_reached": counts.classes_full(tenant),
    }


def model_readings(store: ModelStore) -> dict[str, float | None]:
    summary, quality = model_summary(store), store.quality
    recent = quality.recent().figures()
    return {
        "model_events": summary["events"],
        "model_age_seconds": summary["age_seconds"],
        "values_over_limit": sum(summary["over_limit"].values()),
        "recent_graded": recent["graded"],
        "recent_accuracy": recent["accuracy"],
        "recent_log_loss": recent["log_loss"],
        "recent_majority_accuracy": recent["majority"],
        "drift_alerts": quality.drifts,
    }


def drift_readings(drift: InputDrift) -> dict[str, dict[str, float]]:
    alerts = {name: float(found["drifting"]) for name, found in drift["attributes"].items()}
    return {"input_drift": distances(drift), "input_drifting": alerts}


def dead_letters(
    cluster: Cluster, settings: Settings, trainers: str, tenant: str | None
) -> DeadLetterCounts:
    letters = DeadLetters(cluster, settings, trainers, MOST_COUNTED)
    found = letters.distinct()
    if tenant:
        found = (letter for letter in found if letters.tenant_of(letter) == tenant)
    reasons = Counter(letter.reason for letter in found)
    return {
        "total": reasons.total(),
        "reasons": dict(reasons.most_common()),
        "only_latest": letters.only_latest,
    }


def read_input_drift(
    cluster: Cluster, settings: Settings, model: Model, sieve: Sieve
) -> InputDrift:
    name = settings.topic("predictions")
    topic = cluster.topics([name]).get(name)
    back = 2 * RECENT_EVENTS  # each prediction may be followed by a transaction's marker
    has_baseline = model.counts.events and not model.schema.tenant
    records = scan_latest(cluster, topic, back) if topic and has_baseline else ()
    predictions = decoded(map(prediction_reader(settings).as_json, records))
    kept = (found for found in predictions if not sieve.covers(found[1]))
    return measure_input_drift(model, scored_events(kept, model.schema))


def decoded(records: Iterable[Record]) -> Iterator[tuple[Record, Prediction]]:
    """Each record that holds a prediction as JSON, with that prediction."""
    for record in records:
        with suppress(BadEvent):
            yield record, decode_prediction(record.value)


def scored_events(predictions: Iterable[tuple[Record, Prediction]], schema: Schema) -> Batch:
    """Recover the latest events, by their timestamps, from this model's predictions only."""
    model_id, events, room = schema.model_id, [], RECENT_BYTES
    ours = (found for found in predictions if found[1].model.id == model_id)
    for record, latest in heapq.nlargest(RECENT_EVENTS, ours, lambda x: (x[1].time, x[0].offset)):
        room -= len(record.value or b"")
        if room < 0:
            break
        with suppress(BadEvent):
            raw = latest.attributes
            events.append({name: a.read(raw.get(name)) for name, a in schema.attributes.items()})
    return Batch.of(events, schema.attributes)
