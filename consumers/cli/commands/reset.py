"""`reset` deletes the topics and groups that stream-nb made under this name."""

import logging
import re
from argparse import Namespace

from stream_nb.common.errors import StreamNBError
from stream_nb.service.settings import CONSUMER_INPUTS, Settings
from stream_nb.transport.cluster import Cluster

from . import settings_from

log = logging.getLogger(__name__)
_NUMBER = re.compile(r"\.[0-9]+$")


def run(args: Namespace) -> int:
    settings = settings_from(args)
    named = settings.topics.model_dump()
    users_own = set(filter(None, named.values()))
    # If the labelled topic is kept, so are the lists of what was seeded into it and erased from it.
    lists = map(settings.topic, ("ledger", "erasures")) if settings.topics.labeled else ()
    spared = users_own.union(lists)
    with Cluster(settings.kafka) as cluster:
        groups = _own_groups(cluster, settings)
        running = [group for group in groups if cluster.members(group)]
        groups = [group for group in groups if cluster.group_offsets(group)]
        topics = sorted(set(cluster.topics(map(settings.topic, named))) - spared)
        for kind, names in (("topic", topics), ("group", groups)):
            for name in names:
                print(f"delete {kind} {name}")
        for name in sorted(users_own):
            print(f"keep   topic {name} (named under [topics], so it is yours)")

        if not (topics or groups):
            log.info("There is nothing to delete.")
            return 0
        _require_no_other_model(cluster, settings, topics)
        if not args.yes:
            raise StreamNBError("Nothing was deleted. To delete all this for good, add --yes.")
        if running:
            raise StreamNBError(f"Nothing was deleted: {running[0]} has members. Stop them first.")
        for group in groups:
            cluster.delete_group(group)
        if topics:
            cluster.delete(topics)
    log.info("Deleted %d topics and %d groups.", len(topics), len(groups))
    if settings.topics.model:
        log.warning(
            "%s keeps its model. Delete it yourself, or name another.", settings.topics.model
        )
    return 0


def _own_groups(cluster: Cluster, settings: Settings) -> list[str]:
    """It does not read the model topic, which may be damaged."""
    later = re.compile(re.escape(settings.topic("model")) + r"\.[0-9]+\.trainer")
    return [*map(settings.group, CONSUMER_INPUTS), *filter(later.fullmatch, cluster.groups())]


def _require_no_other_model(cluster: Cluster, settings: Settings, doomed: list[str]) -> None:
    """Refuse if another model has learned from one of these topics, or its services read one."""
    for group in sorted(set(cluster.groups()) - set(_own_groups(cluster, settings))):
        owner, _, consumer = group.rpartition(".")
        if consumer not in CONSUMER_INPUTS:
            continue
        read = {partition.topic for partition in cluster.group_offsets(group)}
        if not (shared := sorted(read.intersection(doomed))):
            continue
        # A trainer's group is named after its model topic, and outlives it.
        if consumer == "trainer" and cluster.topics([owner, _NUMBER.sub("", owner)]):
            use = f"the model in {owner} learns from"
            remedy = "Reset that model or delete its topic"
        elif cluster.members(group):
            use = f"the {consumer}s of {owner} read"
            remedy = "Stop them"
        else:
            continue
        raise StreamNBError(
            f"Nothing was deleted: {use} {shared[0]}. {remedy} first, or keep {shared[0]} by "
            "naming it under [topics]."
        )
