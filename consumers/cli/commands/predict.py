"""`predict` scores one event and explains the answer, or classifies a whole file."""

import csv
import logging
import re
import sys
from argparse import Namespace
from dataclasses import asdict
from typing import Any

from stream_nb.common.errors import BadEvent
from stream_nb.common.values import fold
from stream_nb.formats.events.fields import Event, field
from stream_nb.formats.events.reader import EventReader
from stream_nb.formats.events.source import EventSource
from stream_nb.formats.predictions.record import Explained, ModelVersion
from stream_nb.model.description import why_skipped
from stream_nb.model.model import Model
from stream_nb.model.scoring import Scoring
from stream_nb.model.words import deciding_words
from stream_nb.service.codecs import event_source
from stream_nb.service.model_topic.store import no_model, read_store
from stream_nb.service.pinning import Pin
from stream_nb.transport.cluster import Cluster

from ..terminal import print_json, safe
from ..views.explanation import show_explanation, show_words
from . import UsageError, settings_from
from .file_input import BadRows, data_file, events_in

log = logging.getLogger(__name__)

_FORMULA = re.compile(r"(?![-+]?[\d.]+$)\s*[-+=@]")


def run(args: Namespace) -> int:
    if bool(args.fields) == bool(args.input):
        raise UsageError("Give either FIELD=VALUE pairs or --input FILE.")
    settings = settings_from(args)
    scoring = settings.scoring
    offsets: list[int] = []
    if args.model:
        pin = Pin.load(args.model)
        model, scoring = pin.model, pin.scoring_under(settings)
    else:
        with Cluster(settings.kafka) as cluster:
            store = read_store(cluster, settings)
        model, offsets = store.model, store.version()
        if not model.counts.events:
            raise no_model(settings)
    source, reader = event_source(settings), EventReader(model.schema, settings.id_column)
    if args.input:
        return _predict_file(args, model, scoring, source, reader)

    try:
        given = dict(args.fields) if source.transform else _event(args.fields, model)
        values = reader.values(event := source.to_score(given, reader))
    except BadEvent as error:
        raise UsageError(f"{error}.") from None
    explanation = model.explain(values, scoring)
    for name in event:
        if name in explanation.skipped:
            log.warning("%s: %s", name, why_skipped(model, name, event[name], values[name]))
    if args.json:
        print_json(Explained.of(explanation, ModelVersion.of(model, offsets, scoring)))
    else:
        show_explanation(explanation, event)
        show_words(deciding_words(model, event, explanation, scoring), explanation)
    return 0


def _event(pairs: list[list[str]], model: Model) -> Event:
    names = {fold(name): name for name in model.attributes}
    event = {}
    for given, value in pairs:
        name = given if given in model.attributes else names.get(fold(given))
        if name is None:
            known = ", ".join(model.attributes)
            raise UsageError(f"The model has no attribute {given!r}. It has: {known}.")
        if name in event:
            raise UsageError(f"{name} is given twice.")
        event[name] = value
    return event


def _predict_file(
    args: Namespace, model: Model, scoring: Scoring, source: EventSource, reader: EventReader
) -> int:
    file, id_field = data_file(args, args.input), reader.id_field or "id"
    rows, bad = events_in(file, source, reader), BadRows(file)
    writer, classes = csv.writer(sys.stdout, lineterminator="\n"), model.classes()
    if not args.json:
        writer.writerow(["row", "id", "prediction", *(_cell(f"P({c})") for c in classes)])
    done = 0
    for row, (name, values) in bad.skip(rows, lambda e: (field(e, id_field), reader.values(e))):
        if args.json:
            why = asdict(model.explain(values, scoring))
            if not scoring.calibrate:
                del why["weights"]
            print_json({"row": row.number, "id": name, **why})
        else:
            probabilities = model.probabilities(values, scoring)
            prediction, shares = scoring.predict(probabilities), probabilities.values()
            writer.writerow([row.number, _cell(name), _cell(prediction), *shares])
        done += 1
    log.info("Classified %d rows, and left out %d bad ones.", done, bad.count)
    return 1 if bad.count else 0


def _cell(value: Any) -> str:
    """Escape a CSV cell so that a spreadsheet shows it, and does not run it as a formula."""
    text = "" if value is None else safe(value)
    return f"'{text}" if _FORMULA.match(text) else text
