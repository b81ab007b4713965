"""`broker` runs Apache Kafka in the foreground."""

import logging
from argparse import Namespace
from contextlib import suppress

from platformdirs import user_data_path

from stream_nb.broker.node import Node

log = logging.getLogger(__name__)


def run(args: Namespace) -> int:
    node = Node(args.data or user_data_path("stream-nb") / f"broker-{args.port}", args.port)
    with suppress(KeyboardInterrupt), node.running() as process:
        log.info(
            "Kafka is ready at %s, with its data in %s. Ctrl-C stops it.", node.address, node.folder
        )
        process.wait()
        raise node.failure("stopped")
    return 0
