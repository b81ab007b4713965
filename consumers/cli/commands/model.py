"""`model`: what has been learned so far."""

import logging
from argparse import Namespace

from consumers.cli.commands import settings_from
from consumers.cli.terminal import print_json
from consumers.cli.views.model import show_model
from stream_nb.formats import export
from stream_nb.model.description import describe_store
from stream_nb.service.state.follower import no_model, read_store
from stream_nb.transport.cluster import Cluster

log = logging.getLogger(__name__)


def run(args: Namespace) -> int:
    settings = settings_from(args)
    with Cluster(settings.kafka) as cluster:
        store = read_store(cluster, settings)
    # As JSON, a trainer's empty model is an answer too.
    if not (store.model.counts.events or (args.json and store.origin)):
        raise no_model(settings)
    if args.export:
        export.save(args.export, store.model, settings)
        log.info("Wrote the model of %d events to %s.", store.model.counts.events, args.export)
    if args.json:
        print_json(describe_store(store, settings.alpha))
    elif not args.export:
        show_model(describe_store(store, settings.alpha))
    return 0
