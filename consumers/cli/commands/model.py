"""`model`: what has been learned so far."""

import logging
from argparse import Namespace

from stream_nb.formats.stored import export
from stream_nb.operations.status import describe_store
from stream_nb.service.model_topic.follower import no_model, read_store
from stream_nb.transport.cluster import Cluster

from ..terminal import print_json
from ..views.model import show_model
from . import settings_from

log = logging.getLogger(__name__)


def run(args: Namespace) -> int:
    settings = settings_from(args)
    with Cluster(settings.kafka) as cluster:
        store = read_store(cluster, settings)
    # As JSON, a trainer's empty model is an answer too.
    if not (store.model.counts.events or (args.json and store.origin)):
        raise no_model(settings)
    if args.export:
        export.save(args.export, store.model_to_keep(), settings.scoring)
        log.info("Wrote the model of %d events to %s.", store.model.counts.events, args.export)
    if args.json:
        print_json(describe_store(store, settings.scoring.alpha))
    elif not args.export:
        show_model(describe_store(store, settings.scoring.alpha))
    return 0
