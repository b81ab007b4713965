"""Erasing a tenant: sending the markers, seeing them obeyed, and finding what they leave."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from stream_nb.common.errors import StreamNBError
from stream_nb.formats.events.headers import marker_record
from stream_nb.learning.erasure import Marker
from stream_nb.service.joining.checkpoints import has_erased
from stream_nb.service.ledger import SoleWriter
from stream_nb.service.model_topic.store import ModelFollower, ModelStore, read_store
from stream_nb.service.settings import Settings
from stream_nb.service.topics import ensure_topics
from stream_nb.transport.cluster import Cluster

_LONGEST_WAIT, _PAUSE = 60.0, 0.2
_HOLD_EVENTS = ("labeled", "unlabeled", "labels", "predictions", "dead_letters")


class Remainder(NamedTuple):
    """A topic that may still hold a tenant's records."""

    topic: str
    retention: float | None
    """For how many seconds it keeps a record. It is None if no age makes Kafka delete one."""


def uses_joiner(cluster: Cluster, settings: Settings) -> bool:
    return bool(cluster.topics(map(settings.topic, ("labels", "joiner_queue"))))


def send_markers(cluster: Cluster, settings: Settings, marker: Marker) -> None:
    """Marks every partition of the trainers' and the joiners' input, all in one transaction."""
    roles = ["labeled", "labels"] if uses_joiner(cluster, settings) else ["labeled"]
    names = [topic.name for topic in ensure_topics(cluster, settings, roles).values()]
    with SoleWriter(cluster, settings, "erase", names) as writer:
        writer.commit([marker_record(*place, marker) for place in cluster.partitions(names)])


def require_joiners_caught_up(cluster: Cluster, settings: Settings, marker: Marker) -> None:
    """A joiner that has yet to erase a tenant would pass its old labels on after it was let in."""
    shards = read_store(cluster, settings).shards.values()
    is_out = any(marker.digest in shard.erasures.shut_out() for shard in shards)
    has_joiners = cluster.topics([settings.topic("joiner_queue")])
    if is_out and has_joiners and not wait_for_joiners(cluster, settings, marker):
        raise StreamNBError(
            "The joiners have not erased this tenant yet, so its old labels could come back. "
            "Run a joiner until it has caught up, and try again."
        )


def wait_for_trainers(cluster: Cluster, settings: Settings, marker: Marker) -> bool:
    """Whether every partition of the model has obeyed the marker. It waits while trainers run."""
    if not cluster.topics([topic := settings.topic("model")]):
        return False
    partitions = [number for _, number in cluster.partitions([settings.topic("labeled")])]
    store = ModelStore(settings, adopt_stored_schema=True, with_samples=False)
    with ModelFollower(cluster, topic, store) as follower:

        def has_obeyed() -> bool:
            follower.catch_up("end")
            shards = [store.shards.get(number) for number in partitions]
            return all(shard and marker.digest in shard.erasures.shut_out() for shard in shards)

        return _wait_for(cluster, settings.group("trainer"), has_obeyed)


def wait_for_joiners(cluster: Cluster, settings: Settings, marker: Marker) -> bool:
    """Whether the joiner's state is free of the tenant. It waits while joiners run."""
    is_done = partial(has_erased, cluster, settings, marker.digest)
    return _wait_for(cluster, settings.group("joiner"), is_done)


def _wait_for(cluster: Cluster, group: str, is_done: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _LONGEST_WAIT
    while not is_done():
        if time.monotonic() > deadline or not cluster.members(group):
            return False
        time.sleep(_PAUSE)
    return True


def remainders(cluster: Cluster, settings: Settings) -> list[Remainder]:
    names = list(dict.fromkeys(map(settings.topic, _HOLD_EVENTS)))
    found, existing = [], cluster.topics(names)
    for name in filter(existing.__contains__, names):
        config = cluster.config(name)
        kept = int(config.get("retention.ms", -1))
        expires = kept >= 0 and "delete" in config.get("cleanup.policy", "delete")
        found.append(Remainder(name, kept / 1000 if expires else None))
    return found
