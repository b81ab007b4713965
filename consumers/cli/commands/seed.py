"""`seed` sends a history file to be learned. Running it again sends no row twice."""

import logging
import sys
import time
from argparse import Namespace
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.formats.events.reader import EventReader
from stream_nb.offline.files.rows import DataFile, Row
from stream_nb.operations.seed.seeder import Mode, Seeder
from stream_nb.service.codecs import event_source
from stream_nb.service.labelled_log import what_retention_removed
from stream_nb.transport.cluster import Cluster

from . import UsageError, flags_of, settings_from
from .file_input import BadRows, data_file, rows_in, with_bar

log = logging.getLogger(__name__)

_REPORT_SECONDS = 5
_REUSED = (
    "To put rows in the place of the learned events with their ids, add --replace. "
    "If they are other events whose ids only repeat, add --as-new."
)


def run(args: Namespace) -> int:
    if args.file == "-":
        raise UsageError("Standard input cannot be resumed. Save it as a file, and seed that.")
    settings, file = settings_from(args), data_file(args, args.file)
    if settings.model_schema.is_timed and not settings.model_schema.time:
        raise StreamNBError(
            "With a half_life and no `time`, all of the history would count as today's. Set `time` "
            'to the column that says when each row happened, or to "@row" for a half-life in rows.'
        )
    reader = EventReader(settings.model_schema, settings.id_column, labeled=True)
    rows, bad = partial(rows_in, file, event_source(settings), reader), BadRows(file)
    mode: Mode = "as-new" if args.as_new else "replace" if args.replace else "once"
    part_of_it = (file.sheet or "") + (f" rows {args.rows}" if args.rows else "")
    first_pass = rows()  # which checks the header before anything is created
    reasons = set[str]()

    def report(row: Row, error: BadEvent) -> None:
        reasons.add(error.reason)
        bad.report(row, error)

    with (
        Cluster(settings.kafka) as cluster,
        Seeder(cluster, settings, Path(args.file), part_of_it) as seeder,
    ):
        seed, topic = seeder.find(rows, args.as_new), settings.topic("labeled")
        if seed.sent:
            log.info("%s rows were seeded before, from %s.", f"{seed.sent:,}", seed.file)
        try:
            seeder.send(seed, _with_progress(first_pass, file), mode, report)
        except BaseException:
            log.warning(
                "Stopped after %s rows. Run it again for the rest.", f"{seeder.done['sent']:,}"
            )
            raise
        done = seeder.done
        log.info("Seeded %s rows into %s.", f"{done['sent']:,}", topic)
        if done["replaced"]:
            log.info("%s of them replace earlier events.", f"{done['replaced']:,}")
        if done["skipped"]:
            log.info("Skipped %s rows that are learned already, or erased.", f"{done['skipped']:,}")
        if mode == "replace" and not done["replaced"]:
            log.info("Nothing was replaced. Only the fields in this configuration are compared.")
        if done["sent"] and (removed := what_retention_removed(cluster, seeder.store)):
            log.warning("%s The ids of earlier events could not be looked up.", removed)
        if bad.count:
            log.warning("Left out %d bad row(s). Mend them in place, and seed it again.", bad.count)
        if "reused-id" in reasons and mode == "once":
            log.warning(_REUSED)
        if done["sent"] and not cluster.members(seeder.store.trainers):
            command = f"stream-nb trainer --until-idle{flags_of(args)}"
            log.info("No trainer runs with these settings. To learn them: %s", command)
    return 1 if bad.count else 0


def _with_progress(rows: Iterable[Row], file: DataFile) -> Iterator[Row]:
    """Pass the rows on. A terminal shows a bar; elsewhere a line is logged now and then."""
    due = time.monotonic() + _REPORT_SECONDS
    for row in with_bar(rows, file, "Seeding"):
        if row.number % 1000 == 0 and time.monotonic() > due and not sys.stderr.isatty():
            due = time.monotonic() + _REPORT_SECONDS
            log.info("At row %s.", f"{row.number:,}")
        yield row
