"""`evaluate`: test-then-train over a file, with no broker."""

import logging
from argparse import Namespace
from bisect import insort
from itertools import islice

from stream_nb.common.errors import StreamNBError
from stream_nb.common.times import ROW_NUMBER
from stream_nb.formats import export
from stream_nb.formats.codecs.json import decode, encode
from stream_nb.formats.events import Event
from stream_nb.formats.reader import EventReader
from stream_nb.model.model import Model
from stream_nb.offline.files.rows import DataFile
from stream_nb.offline.trial.comparison import Trial, compare
from stream_nb.offline.trial.evaluation import Evaluation, EvaluationReport, looks_sorted
from stream_nb.service.settings import Settings

from ..terminal import print_json
from ..views.comparison import ComparisonReport, describe_trials, show_comparison
from ..views.evaluation import show_evaluation
from . import settings_from
from .file_input import BadRows, data_file, events_in

log = logging.getLogger(__name__)

_MOST_COMPARED = 100_000  # rows, which are held in memory


def run(args: Namespace) -> int:
    settings, file = settings_from(args), data_file(args, args.file)
    if settings.model_schema.half_life and not settings.model_schema.time:
        log.info("No `time` is set, so the half-life counts rows.")
    bad = BadRows(file)
    report: EvaluationReport
    if args.compare:
        model, report = _, comparison = _compare(settings, file, bad)
    else:
        model, report = _evaluate(settings, file, bad)
    if args.json:
        print_json({**report, "bad_rows": bad.count})
    elif args.compare:
        show_comparison(comparison)
    else:
        show_evaluation(report)

    if looks_sorted(report):
        log.warning(
            "The rows come in long runs of one label, as in a sorted file, and that distorts "
            "these figures. Unless your events really arrive so, add --shuffle 1."
        )
    if (
        settings.scoring.positive is not None
        and settings.scoring.positive_place(model.classes()) is None
    ):
        log.warning("No row has the positive class %r.", settings.scoring.positive)
    for name, table in model.counts.tables.items():
        if table.over_limit:
            log.warning("%s: %d values over the limit counted as missing.", name, table.over_limit)
    if bad.count:
        log.warning("Evaluated %d rows, and left out %d bad ones.", report["events"], bad.count)
    if args.save:
        export.save(args.save, model, settings.scoring)
        log.info("Wrote the model to %s.", args.save)
    return 1 if bad.count else 0


def _evaluate(settings: Settings, file: DataFile, bad: BadRows) -> tuple[Model, EvaluationReport]:
    timed = settings.model_schema.model_copy(
        update={"time": settings.model_schema.time or ROW_NUMBER}
    )
    reader, evaluation = EventReader(timed), Evaluation(settings.model_schema, settings.scoring)

    def test_then_train(row: Event) -> None:
        event = decode(encode(row))  # as it would come off the topic
        evaluation.update(reader.values(event), reader.label(event), reader.time(event))

    if not sum(1 for _ in bad.skip(events_in(file, timed, settings.id, True), test_then_train)):
        raise StreamNBError(f"{file} has no usable row.")
    return evaluation.model, evaluation.report()


def _compare(settings: Settings, file: DataFile, bad: BadRows) -> tuple[Model, ComparisonReport]:
    # With any half-life, the time is read and checked.
    changes = {
        "time": settings.model_schema.time or ROW_NUMBER,
        "half_life": settings.model_schema.half_life or 1e9,
    }
    timed = settings.model_schema.model_copy(update=changes)
    valid = bad.skip(
        events_in(file, timed, settings.id, True), EventReader(timed, labeled=True).validated
    )
    events = [event for _, event in islice(valid, _MOST_COMPARED)]
    if not events:
        raise StreamNBError(f"{file} has no usable row.")
    more = " The rest is left out." if next(valid, None) else ""
    log.info("Comparing on %d rows.%s", len(events), more)
    ranked: list[Trial] = []
    for trial in compare(settings.model_schema, settings.scoring, events):
        insort(ranked, trial, key=lambda trial: trial.loss)
        log.info("Variant %d (%s): log loss %.4f.", len(ranked), trial.schema.model, trial.loss)
    return ranked[0].model, describe_trials(ranked)
