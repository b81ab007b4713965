"""`model`: what has been learned so far."""

import logging
from argparse import Namespace

from consumers.cli.commands import settings_from
from consumers.cli.terminal import print_json
from consumers.cli.views.model import show_model
from stream_nb.formats import export
from stream_nb.model.description import describe_ledger
from stream_nb.service.state.follower import no_model, read_ledger
from stream_nb.transport.cluster import Cluster

log = logging.getLogger(__name__)


def run(args: Namespace) -> int:
    settings = settings_from(args)
    with Cluster(settings.kafka) as cluster:
        ledger = read_ledger(cluster, settings)
    # As JSON, a trainer's empty model is an answer too.
    if not (ledger.model.counts.events or (args.json and ledger.origin)):
        raise no_model(settings)
    if args.export:
        export.save(args.export, ledger.model, settings)
        log.info("Wrote the model of %d events to %s.", ledger.model.counts.events, args.export)
    if args.json:
        print_json(describe_ledger(ledger, settings.alpha))
    elif not args.export:
        show_model(describe_ledger(ledger, settings.alpha))
    return 0
