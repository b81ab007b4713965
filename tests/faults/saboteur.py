"""Runs stream-nb with a fault planted: `saboteur.py POINT:CALL:SIGNAL[:unfenced] COMMAND ...`.

On the given call of a point, the process says so and sends itself the signal.
"""

import os
import signal
import sys
from itertools import count

from kafka.structs import ConsumerGroupMetadata
from stream_nb_consumers.cli import main as cli
from stream_nb_consumers.runtime import batches
from stream_nb_consumers.scorer import Scorer
from stream_nb_consumers.trainer import Trainer

from stream_nb.service.joining.checkpoints import Checkpoints
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.transport import confluent, kafka_python
from stream_nb.transport.interface import Assignment

WRITERS = (kafka_python.Writer, confluent.Writer)
POINTS = {  # the fault strikes just before these
    "restore": ((ModelStore, Checkpoints), "apply"),
    "assigned": ((Trainer, Scorer), "restore"),
    "begin": (WRITERS, "_begin"),
    "offsets": (WRITERS, "_send_offsets"),
    "commit": (WRITERS, "_end"),
}


def plant(owner, method, call, name):
    original, calls = getattr(owner, method), count(1)

    def sabotaged(*args):
        if next(calls) == call:
            print("STRUCK", flush=True)
            os.kill(os.getpid(), signal.Signals[name])
        return original(*args)

    setattr(owner, method, sabotaged)


def remove_fencing():
    """Send offsets with generation -1, as kafka-python's own answer would be after an eviction."""
    send = kafka_python.Writer._send_offsets

    def unfenced(writer, offsets, assignment):
        anonymous = ConsumerGroupMetadata(group_id=assignment.generation.group_id)
        send(writer, offsets, Assignment((), anonymous))

    kafka_python.Writer._send_offsets = unfenced


def main(argv):
    point, call, name, *unfenced = argv[0].split(":")
    owners, method = POINTS[point]
    for owner in owners:
        plant(owner, method, int(call), name)
    if unfenced:
        remove_fencing()
    batches._TRANSACTION_SECONDS = 0  # a batch in each, so that work remains on any machine
    return cli.main(argv[1:])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
