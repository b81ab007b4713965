"""`predict` scores one event and explains the answer, or classifies a whole file."""

import csv
import logging
import re
import sys
from argparse import Namespace
from dataclasses import asdict
from typing import Any

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.values import fold, is_missing
from stream_nb.formats.events.fields import Event, field
from stream_nb.formats.events.reader import EventReader
from stream_nb.formats.events.source import EventSource
from stream_nb.formats.predictions.record import (
    Explained,
    ModelVersion,
    Reached,
    as_served,
    can_tell_apart,
    explain_as_served,
)
from stream_nb.model.account import account_of
from stream_nb.model.batch import Values
from stream_nb.model.description import why_skipped
from stream_nb.model.model import Model
from stream_nb.model.scoring import Scoring
from stream_nb.model.words import deciding_words
from stream_nb.operations.tenants import has_no_events
from stream_nb.service.codecs import event_source
from stream_nb.service.model_topic.store import no_model, read_store
from stream_nb.service.pinning import Pin
from stream_nb.transport.cluster import Cluster

from ..terminal import console, print_json, safe
from ..views.explanation import show_explanation
from . import UsageError, settings_from, tenant_from
from .file_input import BadRows, data_file, events_in

log = logging.getLogger(__name__)

_FORMULA = re.compile(r"(?![-+]?[\d.]+$)\s*[-+=@]")


def run(args: Namespace) -> int:
    if bool(args.fields) == bool(args.input):
        raise UsageError("Give either FIELD=VALUE pairs or --input FILE.")
    settings = settings_from(args)
    reached = Reached([])
    if args.model:
        pin = Pin.load(args.model)
        model, scoring = pin.model, pin.scoring_under(settings)
    else:
        with Cluster(settings.kafka) as cluster:
            store = read_store(cluster, settings)
        model, scoring, reached = store.model, store.scoring, store.reached
        if not model.counts.events:
            raise no_model(settings)
    source, reader = event_source(settings), EventReader(model.schema, settings.id_column)
    chosen = tenant_from(args, model.schema)
    if args.input:
        return _predict_file(args, model, scoring, source, reader)

    try:
        given = dict(args.fields) if source.transform else _event(args.fields, model)
        values = reader.values(event := source.to_score(given, reader))
        tenant = _tenant_of(event, reader, chosen)
    except BadEvent as error:
        hint = " Give it, or --tenant NAME." if error.reason == "no-tenant" and not chosen else ""
        raise UsageError(f"{error}.{hint}") from None
    own = model.of(tenant)
    explanation = explain_as_served(own, values, scoring)
    for name in event:
        if name in explanation.skipped and own.events:
            log.warning("%s: %s", name, why_skipped(own, name, event[name], values[name]))
    if args.json:
        print_json(Explained.of(explanation, ModelVersion.of(own, reached, scoring)))
    elif tenant and not own.events:
        console().print(safe(f"No answer. {has_no_events(tenant)}"))
    elif not can_tell_apart(own):
        console().print("No answer. The model knows only one class.")
    else:
        words = deciding_words(own, event, explanation, scoring)
        show_explanation(explanation, account_of(explanation, event, scoring, own, words), words)
    return 0


def _tenant_of(event: Event, reader: EventReader, chosen: str | None) -> str | None:
    """The event's tenant. `chosen` stands in for a missing one, and must not contradict another."""
    if chosen and is_missing(field(event, reader.schema.tenant or "")):
        return chosen
    tenant = reader.tenant(event)
    if chosen and tenant != chosen:
        raise BadEvent("no-tenant", f"the event's tenant is {quoted(tenant)}, not {quoted(chosen)}")
    return tenant


def _event(pairs: list[list[str]], model: Model) -> Event:
    fields = [*model.attributes, *filter(None, [model.schema.tenant])]
    names = {fold(name): name for name in fields}
    event = {}
    for given, value in pairs:
        name = given if given in fields else names.get(fold(given))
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
    rows, bad = events_in(file, source, reader, bool(args.tenant)), BadRows(file)
    writer, classes = csv.writer(sys.stdout, lineterminator="\n"), model.of(args.tenant).classes
    # Tenants have no classes in common, so their rows give only the prediction's probability.
    is_mixed = model.schema.tenant and not args.tenant
    if not args.json:
        heads = ["probability", "tenant"] if is_mixed else [_cell(f"P({c})") for c in classes]
        writer.writerow(["row", "id", "prediction", *heads])

    def read(event: Event) -> tuple[Any, Values, str | None]:
        return field(event, id_field), reader.values(event), _tenant_of(event, reader, args.tenant)

    done = 0
    for row, (name, values, tenant) in bad.skip(rows, read):
        own = model.of(tenant)
        if args.json:
            why = asdict(explain_as_served(own, values, scoring))
            if not scoring.calibrate:
                del why["weights"]
            whose = {"tenant": tenant} if tenant else {}
            print_json({"row": row.number, "id": name, **why, **whose})
        else:
            scores = as_served(own.score(values, scoring))
            probabilities = scores.of_one(scores.probabilities)
            (prediction,) = scoring.predictions(scores)
            cells = [row.number, _cell(name), _cell(prediction)]
            if is_mixed:
                writer.writerow([*cells, probabilities.get(prediction), _cell(tenant)])
            else:
                writer.writerow([*cells, *map(probabilities.get, classes)])
        done += 1
    log.info("Classified %d rows, and left out %d bad ones.", done, bad.count)
    return 1 if bad.count else 0


def _cell(value: Any) -> str:
    """Escape a CSV cell so that a spreadsheet shows it, and does not run it as a formula."""
    text = "" if value is None else safe(value)
    return f"'{text}" if _FORMULA.match(text) else text
