"""`evaluate`: test-then-train over a file, with no broker."""

import logging
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

from stream_nb.common.errors import BadEvent, StreamNBError, quoted
from stream_nb.common.times import ROW_NUMBER, has_unit
from stream_nb.formats.events.codecs.json import decode, encode
from stream_nb.formats.events.fields import Event
from stream_nb.formats.events.reader import EventReader
from stream_nb.formats.predictions.record import to_json
from stream_nb.formats.stored import export
from stream_nb.learning.refitting import refit
from stream_nb.model.batch import Batch
from stream_nb.model.description import looking_like_ids
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.files.rows import Row
from stream_nb.offline.trial.evaluation import (
    Evaluation,
    EvaluationReport,
    Place,
    Predicted,
    looks_sorted,
)
from stream_nb.offline.trial.labels import label_warnings
from stream_nb.offline.trial.sample import Runs
from stream_nb.offline.trial.search import FEWEST_EXAMPLES, Found, Search
from stream_nb.offline.trial.trials import Examples
from stream_nb.quality.cutoffs import Target
from stream_nb.service.codecs import event_source

from ..terminal import print_json
from ..views.comparison import describe_search, run_search, show_comparison
from ..views.evaluation import show_evaluation
from ..views.outlook import show_suggestion
from . import UsageError, settings_from
from .file_input import BadRows, Example, data_file, events_in, in_time_order

log = logging.getLogger(__name__)

_MOST_COMPARED = 100_000  # rows, which are held in memory
_BATCH_EVENTS, _BATCH_VALUES = 1000, 500_000
_MOST_WARNINGS = 20


def run(args: Namespace) -> int:
    settings, file = settings_from(args), data_file(args, args.file)
    schema, scoring, bad = settings.model_schema, settings.scoring, BadRows(file)
    _check(args, schema, scoring)
    # A search may choose a half-life, so it needs times too. Without any, row numbers stand in.
    timed = schema.for_reading_times() if args.compare or scoring.label_delay else schema
    timed = timed.model_copy(update={"time": schema.time or ROW_NUMBER})
    reader = EventReader(timed, settings.id_column, labeled=True)
    rows: Iterable[Row] = events_in(file, event_source(settings), reader)
    found = None
    if args.compare:
        rows, found = _search(timed, scoring, rows, bad)
        schema, scoring = found.chosen.schema, found.chosen.scoring
        timed = timed.model_copy(update={"attributes": schema.attributes})

    with _writing(args.predictions) as write:
        evaluation = Evaluation(schema, scoring, write, args.tenant)
        usable = bad.skip(rows, partial(_read, EventReader(timed)))
        _evaluate(evaluation, in_time_order(usable, timed, scoring, file), bad)
        report = evaluation.report(_target(args))
    if not report["events"]:
        whose = f" of the tenant {quoted(args.tenant)}" if args.tenant else ""
        raise StreamNBError(f"{file} has no usable row{whose}.")
    if args.save:  # before anything is printed, as a reader such as `head` may end the command
        refit(evaluation.model, scoring, from_overdue=0)
        export.save(args.save, evaluation.model, scoring)
    comparison = found and describe_search(found, settings.model_schema, report)
    if args.json:
        print_json({**(comparison or report), "bad_rows": bad.count})
    elif comparison:
        show_comparison(comparison)
    else:
        show_evaluation(report, schema, scoring)
    if not args.json:
        show_suggestion(report)

    _warn(report, evaluation.model, scoring, bad)
    if args.save:
        log.info("Wrote the model to %s.", args.save)
    return 1 if bad.count else 0


def _check(args: Namespace, schema: Schema, scoring: Scoring) -> None:
    if args.tenant and not schema.tenant:
        raise UsageError("--tenant needs a configuration that sets `tenant`.")
    if args.tenant and args.save:
        raise UsageError("--save writes the model of all tenants, so leave out --tenant.")
    if schema.is_timed and not schema.time and not args.compare:
        raise StreamNBError(
            "half_life is set, but a file's rows have no time of their own. Name the column of "
            f'times as `time`, or set time = "{ROW_NUMBER}" and give half_life as a number of rows.'
        )
    for flag, output in (("--predictions", args.predictions), ("--save", args.save)):
        if output and _is_the_input(output, args.file):
            raise UsageError(f"{flag} would overwrite the file that is being read.")
    if args.save and args.predictions and args.save.resolve() == args.predictions.resolve():
        raise UsageError("--save would overwrite the file of --predictions.")
    if has_unit(scoring.label_delay) and not schema.time:
        raise StreamNBError(
            f"label_delay is {scoring.label_delay}, but a file's rows have no time of their own. "
            "Name the column of times as `time`, or give label_delay as a number of rows."
        )


def _is_the_input(output: Path, file: str) -> bool:
    try:
        read = os.fstat(sys.stdin.fileno()) if file == "-" else Path(file).stat()
        return output.is_file() and os.path.samestat(output.stat(), read)
    except OSError:
        return False  # The reader says what is wrong with the input.


def _target(args: Namespace) -> Target | None:
    if args.precision:
        return Target("precision", args.precision)
    return Target("flag", args.flag) if args.flag else None


def _read(reader: EventReader, content: Event) -> Example:
    event = decode(encode(content))  # It is now as it would come off the topic.
    values, label = reader.values(event), reader.label(event)
    return Example(values, label, reader.time(event), reader.tenant(event))


def _evaluate(evaluation: Evaluation, usable: Iterable[tuple[Row, Example]], bad: BadRows) -> None:
    def report(refusals: dict[Place, BadEvent]) -> None:
        for place, error in refusals.items():
            bad.report(Row(*place, error), error)

    for chunk in _chunks(usable):
        found, examples = zip(*chunk)
        values, labels, times, tenants = zip(*examples)
        columns = Batch.of(values, evaluation.model.attributes).columns
        retractions = [row.retracts for row in found]
        tenants = tenants if any(tenants) else ()
        batch = Batch(len(found), columns, labels, times, retractions, tenants=tenants)
        report(evaluation.run(batch, [Place(row.number, row.line) for row in found]))
    report(evaluation.finish())


def _chunks(examples: Iterable[tuple[Row, Example]]) -> Iterator[list[tuple[Row, Example]]]:
    """Runs of examples that are short enough to hold in memory, however long their texts are."""
    chunk, size = [], 0
    for row, example in examples:
        chunk.append((row, example))
        size += sum(len(value) if type(value) is list else 1 for value in example.fields.values())
        if len(chunk) >= _BATCH_EVENTS or size >= _BATCH_VALUES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _search(
    schema: Schema, scoring: Scoring, rows: Iterable[Row], bad: BadRows
) -> tuple[list[Row], Found]:
    reader, runs, kept = EventReader(schema, labeled=True), Runs[tuple[Event, str]](), []
    valid = bad.skip(rows, reader.validated)
    for row, event in islice(valid, _MOST_COMPARED):
        kept.append(row)
        if not row.retracts:
            runs.append((event, reader.label(event)))
    if len(labelled := list(runs)) < FEWEST_EXAMPLES:
        raise StreamNBError(f"{bad.file} has too few usable rows to compare settings on.")
    more = " The rest is left out." if next(valid, None) else ""
    log.info("Comparing on %d rows.%s", len(kept), more)
    in_order = schema.has_own_time or bool(scoring.label_delay)
    examples = Examples(labelled, schema.attributes, in_order, schema.tenant)
    return kept, run_search(Search(schema, scoring, examples))


@contextmanager
def _writing(path: Path | None) -> Iterator[Callable[[Predicted], object] | None]:
    if path is None:
        yield None
        return
    try:
        output = path.open("wb")
    except OSError as error:
        raise StreamNBError(f"Cannot write {path}: {error.strerror}.") from None
    with output:
        yield lambda predicted: output.write(to_json(predicted) + b"\n")


def _warn(report: EvaluationReport, model: Model, scoring: Scoring, bad: BadRows) -> None:
    if looks_sorted(report) and not (model.schema.time or scoring.label_delay):
        log.warning(
            "The rows come in long runs of one label, as in a sorted file, and that distorts "
            "these figures. Unless your events really arrive so, add --shuffle 1."
        )
    models = list(map(model.of, model.counts.by_tenant()))
    slips = dict.fromkeys(w for own in models for w in label_warnings(map(str, own.classes)))
    for warning in islice(slips, _MOST_WARNINGS):
        log.warning("%s", warning)
    classes = [label for own in models for label in own.classes]
    if scoring.positive is not None and scoring.positive_place(classes) is None:
        log.warning("No row has the positive class %r.", scoring.positive)
    for warning in looking_like_ids(model).values():
        log.warning("%s", warning)
    for name, values in model.counts.over_limit().items():
        log.warning("%s: %d values over the limit counted as missing.", name, values)
    if bad.count:
        log.warning("Evaluated %d rows, and left out %d bad ones.", report["events"], bad.count)
