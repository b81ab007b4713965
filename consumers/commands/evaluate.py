"""`evaluate`: test-then-train over a file, with no broker."""

import logging
from argparse import Namespace

from consumers.commands import settings_from
from consumers.commands.file_input import BadRows, columns_for, data_file
from consumers.terminal import print_json
from consumers.views.evaluation import show_evaluation
from stream_nb import export
from stream_nb.errors import StreamNBError
from stream_nb.events import Event, decode, encode
from stream_nb.parsing import EventReader
from stream_nb.trial.evaluation import Evaluation

log = logging.getLogger(__name__)


def run(args: Namespace) -> int:
    settings, file = settings_from(args), data_file(args, args.file)
    schema, bad = settings.model_schema, BadRows(file)
    reader, evaluation = EventReader(schema), Evaluation(schema, settings)

    def test_then_train(row: Event) -> None:
        event = decode(encode(row))  # as it would come off the topic
        evaluation.update(reader.values(event), reader.label(event))

    for _ in bad.skip(file.rows(columns_for(schema, settings.id, labeled=True)), test_then_train):
        pass
    report = evaluation.report() | {"bad_rows": bad.count}
    if not report["events"]:
        raise StreamNBError(f"{file} has no usable row.")
    if args.json:
        print_json(report)
    else:
        show_evaluation(report)

    if evaluation.looks_sorted():
        log.warning(
            "The rows come in long runs of one label, as in a sorted file, and that distorts "
            "these figures. Unless your events really arrive so, add --shuffle 1."
        )
    classes = evaluation.model.classes()
    if settings.positive is not None and settings.positive_place(classes) is None:
        log.warning("No row has the positive class %r.", settings.positive)
    for name, table in evaluation.model.counts.tables.items():
        if table.over_limit:
            log.warning("%s: %d values over the limit counted as missing.", name, table.over_limit)
    if bad.count:
        log.warning("Evaluated %d rows, and left out %d bad ones.", report["events"], bad.count)
    if args.save:
        export.save(args.save, evaluation.model, settings)
        log.info("Wrote the model to %s.", args.save)
    return 1 if bad.count else 0
