"""`watch` shows predictions, or dead letters, as they arrive."""

import logging
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import nullcontext, suppress

from stream_nb.common.errors import KafkaTrouble
from stream_nb.common.records import Record
from stream_nb.formats.events import dead_letters
from stream_nb.formats.predictions.record import to_json
from stream_nb.service.codecs import prediction_reader
from stream_nb.service.erasure.rules import Erasures
from stream_nb.service.erasure.subjects import Sieve
from stream_nb.service.erasure.topic import ErasureFollower
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.tail import Tail

from ..terminal import print_lines
from ..views.feed import LETTER_ROWS, feed, prediction_rows
from . import settings_from

log = logging.getLogger(__name__)


def run(args: Namespace) -> int:
    settings = settings_from(args)
    topic = settings.topic("dead_letters" if args.dead_letters else "predictions")
    as_json = prediction_reader(settings).as_json
    records: list[Record] = []
    rows = LETTER_ROWS if args.dead_letters else prediction_rows(settings.model_schema)
    sieve = Sieve(settings, Erasures())
    print_as_json = _print_letters if args.dead_letters else _print_values
    with (
        suppress(KeyboardInterrupt),
        Cluster(settings.kafka) as cluster,
        Tail(cluster, topic, back=None if args.from_beginning else 0) as tail,
        ErasureFollower(cluster, settings, sieve.erasures) as erasures,
    ):
        log.info("Watching %s%s.", topic, "" if tail.positions() else ", which does not exist yet")
        with nullcontext(print_as_json) if args.json else feed(rows) as show:
            while True:
                try:
                    records = records or tail.poll(0.2)  # kept while the registry is down
                    erasures.refresh()
                    if args.dead_letters:
                        show([letter for letter in records if not sieve.covers_letter(letter)])
                    else:
                        show(list(map(as_json, sieve.kept(records))))
                    if args.until_idle and not records and tail.at_end():
                        break
                    records = []
                except KafkaTrouble as trouble:
                    log.warning("%s Trying again.", trouble)
                    time.sleep(2)
    return 0


def _print_values(records: Sequence[Record]) -> None:
    print_lines((record.value or b"null").decode(errors="replace") for record in records)


def _print_letters(records: Sequence[Record]) -> None:
    print_lines(to_json(dead_letters.describe(record)).decode() for record in records)
