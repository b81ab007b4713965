"""`replay`: a file as a stream."""

import logging
import sys
import time
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from consumers.commands import settings_from
from consumers.commands.file_input import BadRows, columns_for, data_file
from stream_nb.errors import KafkaTrouble
from stream_nb.files.rows import DataFile, Row
from stream_nb.sender import Sender
from stream_nb.transport.cluster import Cluster

log = logging.getLogger(__name__)

T = TypeVar("T")


def run(args: Namespace) -> int:
    settings, file = settings_from(args), data_file(args, args.file)
    role = "unlabeled" if args.unlabeled else "labeled"
    rows = file.rows(columns_for(settings, settings.id, labeled=role == "labeled"))
    bad, last_line = BadRows(file), 0
    with Cluster(settings.kafka) as cluster, Sender(cluster, settings, role) as sender:
        try:
            for row, output in paced(bad.skip(_with_bar(rows, file), sender.prepare), args.rate):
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


def _with_bar(rows: Iterable[Row], file: DataFile) -> Iterator[Row]:
    if not sys.stderr.isatty():
        yield from rows
        return
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        yield from bar.track(rows, file.estimate_rows(), description="Sending")


def _summarize(sender: Sender, bad: BadRows, flush: bool) -> None:
    try:
        if flush:
            sender.flush()
    finally:
        summary = f"Sent {sender.confirmed} events to {sender.topic.name}."
        if in_doubt := sender.sent - sender.confirmed:
            summary += f" Kafka did not confirm the next {in_doubt}; some may have arrived."
        if bad.count:
            summary += f" Not sent: {bad.count} bad row(s)."
        log.info("%s", summary)
