"""`reset` deletes the topics and groups that stream-nb made under this name."""

import logging
from argparse import Namespace

from stream_nb.common.errors import StreamNBError
from stream_nb.service.settings import CONSUMER_INPUTS
from stream_nb.transport.cluster import Cluster

from . import settings_from

log = logging.getLogger(__name__)


def run(args: Namespace) -> int:
    settings = settings_from(args)
    named = settings.topics.model_dump()
    users_own = set(filter(None, named.values()))
    # If the labelled topic is kept, so is the ledger, which records what was seeded into it.
    spared = users_own | ({settings.topic("ledger")} if settings.topics.labeled else set())
    with Cluster(settings.kafka) as cluster:
        groups = list(map(settings.group, CONSUMER_INPUTS))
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
