"""How the service stands: its consumers, its model and its dead letters."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

from stream_nb.common.records import Partition
from stream_nb.model.description import describe_model
from stream_nb.service.settings import CONSUMER_INPUTS, Settings
from stream_nb.service.state.store import ModelStore
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import scan

_DEAD_LETTERS_READ = 50_000  # in each partition


def consumers(cluster: Cluster, settings: Settings, store: ModelStore) -> dict[str, dict[str, Any]]:
    """What was read and the lag are in offsets, which transaction markers take too."""
    described = {}
    for consumer in CONSUMER_INPUTS:
        if consumer == "joiner" and not cluster.topics([settings.topic("joiner_queue")]):
            continue  # none has ever run
        group, done = settings.group(consumer), group_positions(cluster, settings, consumer)
        if consumer == "trainer" and store.origin:
            done = {partition: store.offset(partition.number) for partition in done}
        described[consumer] = {
            "group": group,
            "members": cluster.members(group),
            "read": sum(done.values()),
            "lag": lag(cluster, done),
        }
    return described


def group_positions(cluster: Cluster, settings: Settings, consumer: str) -> dict[Partition, int]:
    partitions = cluster.partitions(map(settings.topic, CONSUMER_INPUTS[consumer]))
    committed = cluster.group_offsets(settings.group(consumer))
    firsts = cluster.offsets([p for p in partitions if p not in committed], "first")
    return firsts | {p: committed[p].offset for p in partitions if p in committed}


def lag(cluster: Cluster, positions: Mapping[Partition, int]) -> int:
    ends = cluster.offsets(positions, "stable")
    return sum(max(0, ends[partition] - offset) for partition, offset in positions.items())


def describe_store(store: ModelStore, alpha: float) -> dict[str, Any]:
    live = {"offsets": store.version(), "time": store.time, "quality": store.quality.report()}
    return describe_model(store.model, alpha) | live


def model_summary(store: ModelStore) -> dict[str, Any]:
    counts = store.model.counts
    return {
        "id": store.schema.model_id,
        "events": counts.events,
        "classes": len(counts.classes),
        "values": sum(len(table.rows) for table in counts.tables.values()),
        "age_seconds": store.time and max(0.0, round(time.time() - store.time / 1000, 1)),
        "over_limit": {name: t.over_limit for name, t in counts.tables.items() if t.over_limit},
        "class_limit_reached": counts.classes_full,
    }


def model_readings(store: ModelStore) -> dict[str, float | None]:
    summary, quality = model_summary(store), store.quality
    recent = quality.recent().figures()
    return {
        "model_events": summary["events"],
        "model_age_seconds": summary["age_seconds"],
        "values_over_limit": sum(summary["over_limit"].values()),
        "recent_accuracy": recent["accuracy"],
        "recent_log_loss": recent["log_loss"],
        "recent_majority_accuracy": recent["majority"],
        "drift_alerts": quality.drifts,
    }


def dead_letters(cluster: Cluster, settings: Settings) -> dict[str, Any]:
    partitions = cluster.partitions([settings.topic("dead_letters")])
    firsts, ends = cluster.offsets(partitions, "first"), cluster.offsets(partitions, "stable")
    starts = {p: max(first, ends[p] - _DEAD_LETTERS_READ) for p, first in firsts.items()}
    reasons = Counter(
        (letter.header("reason") or b"unknown").decode(errors="replace")
        for letter in scan(cluster, starts, ends)
    )
    return {
        "total": reasons.total(),
        "reasons": dict(reasons.most_common()),
        "only_latest": starts != firsts,
    }
