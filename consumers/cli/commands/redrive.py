"""`redrive` lists the dead letters. With --yes it sends each back to its topic, once."""

import logging
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator

from stream_nb.service.dead_letters import REMEDIES, DeadLetters, Letter
from stream_nb.service.ledger import SoleWriter
from stream_nb.service.model_topic.store import read_store
from stream_nb.service.topics import ensure_topics
from stream_nb.transport.cluster import Cluster

from ..terminal import list_lines
from ..views.feed import LETTER_ROWS
from . import settings_from

log = logging.getLogger(__name__)


def run(args: Namespace) -> int:
    settings, reasons, unsendable = settings_from(args), Counter[str](), Counter[str]()

    def counted(letters: Iterable[Letter]) -> Iterator[Letter]:
        for letter in letters:
            (reasons if letter.original else unsendable)[letter.reason] += 1
            yield letter

    with Cluster(settings.kafka) as cluster:
        trainers = read_store(cluster, settings).trainers
        if args.yes:
            ledger = ensure_topics(cluster, settings, ["ledger"])["ledger"]
            with SoleWriter(cluster, settings, "redrive", [ledger.name]) as writer:
                letters = DeadLetters(cluster, settings, trainers)
                letters.send_back(writer, counted(letters.waiting(args.reason)))
        else:
            waiting = counted(DeadLetters(cluster, settings, trainers).waiting(args.reason))
            list_lines(LETTER_ROWS.cells(letter.record) for letter in waiting)

    if unsendable:
        log.warning(
            "%s cannot be sent back: cut short, or not of one of our input topics.",
            _summary(unsendable),
        )
    if not reasons:
        log.info("No dead letter waits to be sent back.")
    elif args.yes:
        log.info("Sent back %s.", _summary(reasons))
    else:
        log.info("%s. Mend the cause, then add --yes to send them back.", _summary(reasons))
        for reason in sorted(REMEDIES.keys() & reasons):
            log.info("%s: %s", reason, REMEDIES[reason])
    return 0


def _summary(reasons: Counter[str]) -> str:
    each = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
    return f"{reasons.total():,} dead letter(s) ({each})"
