"""The topics: missing ones are created, existing ones are checked."""

import logging
from collections.abc import Iterable
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.common.records import Committed
from stream_nb.formats.events.reader import counts_rows
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster, Topic

log = logging.getLogger(__name__)

FORGETFUL = {"segment.ms": 10 * 60_000, "max.compaction.lag.ms": 20 * 60_000}
"""With these limits or lower ones, Kafka removes what an erasure has replaced within the hour."""

_COMPACTED = {
    "cleanup.policy": "compact",
    # Small segments, because the newest is never compacted and every restart reads all of it.
    "segment.bytes": str(2**20),
    **{key: str(limit) for key, limit in FORGETFUL.items()},
    "min.cleanable.dirty.ratio": "0.1",
}
_KEPT = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_CONFIGS = {
    "model": _COMPACTED,
    "labeled": _KEPT,
    # A joiner deletes what it has read, which leaves the disk a segment at a time.
    "joiner_queue": _KEPT | {"segment.ms": _COMPACTED["segment.ms"]},
    "joiner_state": _COMPACTED
    | {  # it is large, so compacting it eagerly would keep the broker busy
        "segment.bytes": str(16 * 2**20),
        "min.cleanable.dirty.ratio": "0.5",
    },
    "joiner_progress": _COMPACTED,
    "ledger": _COMPACTED,
    "erasures": _COMPACTED,
}
_LEAST_RETENTION_SECONDS = 30 * 86_400
_ONE_PARTITION = ("model", "joiner_progress", "ledger", "erasures")
_SAME_SIZE = ("joiner_queue", "joiner_state")


def ensure_topics(cluster: Cluster, settings: Settings, roles: Iterable[str]) -> dict[str, Topic]:
    """The topic of each role, created if it is missing."""
    names = {role: settings.topic(role) for role in roles}
    existing = cluster.topics(names.values())
    for role, name in names.items():
        if name in existing:
            _check(cluster, role, existing[name])
    sizes = dict.fromkeys(_ONE_PARTITION, 1)
    for role in _SAME_SIZE:
        if made := existing.get(names.get(role, "")):
            sizes |= dict.fromkeys(_SAME_SIZE, made.size)
    if counts_rows(settings.model_schema):
        # Only one partition puts all producers' events in an order, which counting rows needs.
        sizes["labeled"] = 1
    for role, name in names.items():
        if name not in existing:
            role = "labeled" if name == settings.topic("labeled") else role
            config = _CONFIGS.get(role) or _expiring(cluster, settings, name)
            cluster.create(name, sizes.get(role, settings.kafka.partitions), config)
            log.debug("Created the topic %s.", name)
    found = cluster.topics(names.values())
    if missing := set(names.values()) - set(found):
        raise KafkaTrouble(f"The topic {min(missing)} was created but has not appeared. Try again.")
    return {role: found[name] for role, name in names.items()}


def _expiring(cluster: Cluster, settings: Settings, name: str) -> dict[str, str]:
    """The settings of a new topic for events to score, labels, predictions or dead letters."""
    return _KEPT | {"retention.ms": str(_retention_ms(cluster, settings, name))}


def _retention_ms(cluster: Cluster, settings: Settings, name: str) -> int:
    if settings.kafka.retention:
        return round(1000 * settings.kafka.retention)
    usual = cluster.default_retention_ms(name) or 0
    open_for = settings.joiner.window + settings.joiner.grace_seconds
    needed = round(1000 * max(_LEAST_RETENTION_SECONDS, open_for))
    return usual if usual < 0 else max(usual, needed)


def _check(cluster: Cluster, role: str, topic: Topic) -> None:
    if role not in _CONFIGS:
        return
    config = cluster.config(topic.name)
    wanted = _CONFIGS[role]["cleanup.policy"]
    if (policy := config.get("cleanup.policy")) is None:
        log.warning(
            "Kafka does not show the cleanup.policy of %s. It needs %s.", topic.name, wanted
        )
        policy = wanted
    if policy != wanted:
        raise StreamNBError(
            f"The topic {topic.name} has cleanup.policy={policy}, so Kafka would delete records "
            f"that are still needed. Set cleanup.policy={wanted} on it, or name another topic "
            "under [topics]."
        )
    if role in _ONE_PARTITION and topic.size != 1:
        raise StreamNBError(
            f"The topic {topic.name} has {topic.size} partitions and must have one. "
            f"Name another topic as [topics] {role}."
        )
    keeps_all = all(config.get(key, value) == value for key, value in _KEPT.items())
    if role == "joiner_queue" and not keeps_all:
        log.warning(
            "%s has limited retention, so Kafka may delete predictions and labels that no joiner "
            "has read yet. Set retention.ms=-1 and retention.bytes=-1 on it.",
            topic.name,
        )


COPY_FLAG = "--accept-copied-topics"
IF_COPIED = f"If this cluster is a mirror or was restored, start once with {COPY_FLAG}."

# Old brokers name no id. Format 1 may hold that as "None".
_UNKNOWN = (None, "", "None")


def ids_differ(stored: str | None, found: str | None) -> bool:
    """Whether two topic ids are both known, and differ.

    >>> ids_differ("a", "b"), ids_differ("a", "a"), ids_differ("", "b"), ids_differ("a", None)
    (True, False, False, False)
    """
    return stored != found and stored not in _UNKNOWN and found not in _UNKNOWN


class OffsetMetadata(BaseModel):
    """What a scorer stores beside each offset that it commits."""

    topic_id: str
    first: int
    """Where the group began in this partition."""
    partitions: int
    """The topic's size at that time. Partitions added since are read from offset 0."""
    model: str | None = None
    """The id of the live model that it scores with, which must not be dropped."""

    @classmethod
    def of(cls, committed: Committed) -> "OffsetMetadata | None":
        with suppress(ValidationError):  # Kafka's own tools leave none when they move an offset
            return cls.model_validate_json(committed.metadata)
        return None
