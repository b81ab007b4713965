"""`replay` sends the rows of a file to a topic, as a stream of events."""

import logging
import time
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import TypeVar

from stream_nb.common.errors import KafkaTrouble
from stream_nb.common.records import Output
from stream_nb.formats.events.reader import EventReader
from stream_nb.offline.files.rows import Row
from stream_nb.operations.retract.by_row import Retractions
from stream_nb.service.codecs import event_source
from stream_nb.service.sending import Sender
from stream_nb.transport.cluster import Cluster

from . import settings_from
from .file_input import BadRows, columns_for, data_file, events_in, rows_in, with_bar

log = logging.getLogger(__name__)

T = TypeVar("T")


def run(args: Namespace) -> int:
    settings, file = settings_from(args), data_file(args, args.file)
    role = "unlabeled" if args.unlabeled else "labels" if args.labels else "labeled"
    source = event_source(settings)
    reader = EventReader(settings.model_schema, settings.id_column, labeled=role == "labeled")
    if args.labels:
        rows = file.rows(columns_for(source, [settings.id_column, settings.label], []))
    else:  # the services apply the transform, but a retraction is sent as it was learned
        rows = (events_in if args.retract else rows_in)(file, source, reader)
    bad, last_line = BadRows(file), 0
    with Cluster(settings.kafka) as cluster, Sender(cluster, settings, role) as sender:
        rows = with_bar(rows, file, "Sending")
        outputs = (
            _retractions(Retractions(cluster, settings), rows, bad)
            if args.retract
            else bad.skip(rows, sender.prepare)
        )
        try:
            for row, output in paced(outputs, args.rate):
                sender.send(output)
                last_line = row.line
        except BaseException as error:
            _summarize(sender, bad, flush=not isinstance(error, KafkaTrouble))
            log.warning("Stopped after line %d. The rest was not sent.", last_line)
            raise
        _summarize(sender, bad, flush=True)
    if not (sender.sent or bad.count):
        log.warning("%s has no rows%s.", file, " in that range" if args.rows else "")
    return 1 if bad.count else 0


def paced(items: Iterable[T], rate: float | None) -> Iterator[T]:
    began = time.monotonic()
    for count, item in enumerate(items):
        if rate and (early := began + count / rate - time.monotonic()) > 0:
            time.sleep(early)
        yield item


def _retractions(
    retractions: Retractions, rows: Iterable[Row], bad: BadRows
) -> Iterator[tuple[Row, Output]]:
    checked, unmatched = list(bad.skip(rows, retractions.check)), []
    for (row, event), output in zip(checked, retractions.find([event for _, event in checked])):
        if not output:
            unmatched.append(row.line)
        yield row, output or retractions.dead_letter(event)
    if unmatched:
        log.warning(
            "%d row(s), from line %d, were never sent or are retracted already. "
            "They go to the dead letters.",
            len(unmatched),
            unmatched[0],
        )


def _summarize(sender: Sender, bad: BadRows, flush: bool) -> None:
    try:
        if flush:
            sender.flush()
    finally:
        topics = " and ".join(sorted(sender.reached)) or sender.topic.name
        summary = f"Sent {sender.confirmed} events to {topics}."
        if in_doubt := sender.sent - sender.confirmed:
            summary += f" Kafka did not confirm the next {in_doubt}; some may have arrived."
        if bad.count:
            summary += f" Not sent: {bad.count} bad row(s)."
        log.info("%s", summary)
