"""`replay` sends the rows of a file to a topic, as a stream of events."""

import logging
import time
from argparse import Namespace
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import TypeVar

from stream_nb.common.errors import KafkaTrouble
from stream_nb.common.records import Output
from stream_nb.common.times import ROW_NUMBER
from stream_nb.formats.events.fields import field
from stream_nb.formats.events.reader import EventReader
from stream_nb.formats.events.source import EventSource
from stream_nb.offline.files.rows import Row
from stream_nb.operations.retract.by_row import Retractions
from stream_nb.service.codecs import event_source
from stream_nb.service.sending import Sender
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster

from . import settings_from
from .file_input import BadRows, data_file, events_in, rows_in, with_bar

log = logging.getLogger(__name__)

T = TypeVar("T")


def run(args: Namespace) -> int:
    settings, file = settings_from(args), data_file(args, args.file)
    role = "unlabeled" if args.unlabeled else "labels" if args.labels else "labeled"
    source = event_source(settings)
    reader = EventReader(settings.model_schema, settings.id_column, labeled=role == "labeled")
    if args.labels:
        rows = _with_ids(rows_in(file, source, reader, for_labels=True), settings, source)
    elif args.unlabeled:
        rows = _with_ids(rows_in(file, source, reader), settings, source)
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


def _with_ids(rows: Iterator[Row], settings: Settings, source: EventSource) -> Iterator[Row]:
    """Gives a row without an id one from its number and values, so that its label can find it."""
    name, label, attributes = settings.id_column, settings.label, settings.model_schema.attributes
    can_make = not source.envelope and name not in (label, *attributes)
    for row in rows:
        if can_make and isinstance(event := row.content, dict) and field(event, name) in (None, ""):
            paths = event.keys() - {label, name, ROW_NUMBER} if source.transform else attributes
            values = [field(event, path) for path in sorted(paths)]
            if any(value is not None for value in values):
                event[name] = (
                    f"{row.number}-{blake2b(repr(values).encode(), digest_size=6).hexdigest()}"
                )
        yield row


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
