"""`replay` sends the rows of a file to a topic, as a stream of events."""

import logging
import time
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b
from typing import TypeVar

from msgspec import UNSET

from stream_nb.common.errors import KafkaTrouble
from stream_nb.common.records import Output
from stream_nb.common.times import ROW_NUMBER
from stream_nb.common.values import canonical
from stream_nb.formats.events.fields import Event, field, without_field
from stream_nb.formats.events.reader import EventReader
from stream_nb.offline.files.header import Columns
from stream_nb.offline.files.rows import DataFile, Row
from stream_nb.operations.retract.by_row import Retractions
from stream_nb.service.codecs import event_source
from stream_nb.service.sending import Sender
from stream_nb.service.settings import Settings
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
    if args.labels or args.unlabeled:
        columns = columns_for(file, source, reader, for_labels=args.labels)
        rows = rows_in(file, source, reader, for_labels=args.labels)
        rows = _with_ids(rows, file, columns, settings)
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


def _with_ids(
    rows: Iterator[Row], file: DataFile, columns: Columns, settings: Settings
) -> Iterator[Row]:
    """Gives a row without an id one from its number and its file, so that its label can find it."""
    name, digest = settings.id_column, ""
    is_taken = name in (settings.label, *settings.model_schema.attributes)
    can_make = file.can_be_reread and not (settings.input.envelope or is_taken)
    for row in rows:
        if can_make and isinstance(row.content, dict) and _needs_id(row.content, settings):
            digest = digest or _digest(file, columns, settings)
            row.content[name] = f"{row.number}-{digest}"
        yield row


def _needs_id(event: Event, settings: Settings) -> bool:
    """Whether it is an event without an id. None can be made for a row that holds only a label."""
    if field(event, settings.id_column) not in (None, ""):
        return False
    if settings.input.transform:
        return bool(event.keys() - {settings.label, settings.id_column, ROW_NUMBER})
    return any(field(event, path, UNSET) is not UNSET for path in settings.model_schema.attributes)


def _digest(file: DataFile, columns: Columns, settings: Settings) -> str:
    """A hash of the whole file but its labels, which may be filled in after it was scored."""
    whole = replace(file, first=1, last=None, shuffle=None)
    # No cell is parsed, since a file of labels is not parsed as a file of events is.
    unparsed = replace(columns, numbers=(), times=(), label=None, verbatim=columns.required)
    digest = blake2b(digest_size=8)
    for row in whole.rows(unparsed):
        event = without_field(row.content, settings.label) if isinstance(row.content, dict) else {}
        cells = {name: _spelling(raw) for name, raw in event.items()}
        filled = sorted((name, cell) for name, cell in cells.items() if cell is not None)
        digest.update(repr(filled).encode())
    return digest.hexdigest()


def _spelling(raw: object) -> str | None:
    """One spelling for 5 and 5.0, as a program that adds the labels may rewrite the numbers."""
    if isinstance(raw, list | dict):
        return repr(raw) if raw else None
    return canonical(raw)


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
