"""The API's answers from what is in memory, each cut to a size that a page can show."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

from stream_nb.common.errors import BadEvent
from stream_nb.formats.events.dead_letters import DeadLetter
from stream_nb.formats.events.fields import Event
from stream_nb.formats.predictions.record import (
    Explained,
    ModelVersion,
    Prediction,
    decode_prediction,
)
from stream_nb.model.cautions import why_skipped
from stream_nb.model.scoring import Scoring
from stream_nb.model.words import deciding_words
from stream_nb.operations import status
from stream_nb.operations.why.finding import id_of
from stream_nb.quality.input_drift import distances
from stream_nb.quality.quality import Drift
from stream_nb.service.model_topic.store import ModelStore

from . import health
from .live import Live
from .shapes import Health, LetterSummary, Overview, Predictions, WhatIf

_MOST_PREDICTIONS = 50
_MOST_LETTERS = 10
_STALE_SECONDS = 10


def latest_predictions(live: Live) -> Iterator[Prediction]:
    for record in live.predictions:
        with suppress(BadEvent):
            yield decode_prediction(record.value)


def listing(live: Live, among: list[Prediction], predicted: str, id_part: str) -> Predictions:
    """Those with exactly that id come first."""
    found = [p for p in among if predicted in ("", p.prediction) and id_part in id_of(p)]
    found.sort(key=lambda prediction: bool(id_part) and id_of(prediction) != id_part)
    return {
        "sampled": live.sampled,
        "searched": len(live.predictions),
        "matches": len(found),
        "id_search": None,
        "predictions": found[:_MOST_PREDICTIONS],
    }


def what_if(store: ModelStore, scoring: Scoring, event: Event) -> WhatIf:
    """Unlike an event, a form is told of all its bad fields at once."""
    model, values, messages = store.model, {}, {}
    for name in model.attributes.keys() & event.keys():
        try:
            values[name] = model.attributes[name].read(event[name])
        except BadEvent as error:
            messages[name] = str(error)
    if messages:
        return {"answer": None, "words": {}, "messages": messages}
    found = model.explain(values, scoring)
    given = [name for name in found.skipped if event.get(name) is not None]
    return {
        "answer": Explained.of(found, ModelVersion.of(model, store.version(), scoring)),
        "words": deciding_words(model, event, found, scoring),
        "messages": {name: why_skipped(model, name, event[name], values[name]) for name in given},
    }


def overview(live: Live) -> Overview:
    with live.store() as store:
        model, quality = status.model_summary(store), store.quality
    drift = live.input_drift
    return {
        "name": live.settings.name,
        "loading": live.loading,
        "problem": live.problem,
        "health": _health(
            live, model["events"] >= max(1, live.settings.scorer.min_events), quality.last_drift
        ),
        "consumers": live.lags.consumers,
        "model": model,
        "quality": {**quality.report(), "history": quality.history()},
        "served": live.served,
        "input_drift": distances(drift),
        "input_drift_details": drift,
        "dead_letters": _latest_letters(live.letters),
        "dead_letter_summary": live.letters,
        "topic_ids": live.topic_ids,
    }


def _health(live: Live, has_model: bool, drift: Drift | None) -> Health:
    if live.problem:
        return health.trouble("Kafka is not readable", live.problem)
    if live.loading:
        return {"state": "starting", "findings": []}
    if (age := time.monotonic() - live.refreshed_at) > _STALE_SECONDS:
        return health.trouble("Waiting for Kafka", f"What you see is {age:.0f} seconds old.")
    facts = (live.lags, has_model, bool(live.predictions), live.letters, drift, live.input_drift)
    return health.diagnose(health.Facts(*facts, live.flags))


def _latest_letters(summary: LetterSummary) -> list[DeadLetter]:
    letters = [letter for reason in summary["reasons"] for letter in reason["latest"]]
    letters.sort(key=lambda letter: -letter["time"])
    return [cast(DeadLetter, {**x, "value": x["value"][:300]}) for x in letters[:_MOST_LETTERS]]
