"""The API's answers, each cut to a size that a page can show."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from stream_nb.common.errors import BadEvent
from stream_nb.common.values import id_text
from stream_nb.formats import dead_letters
from stream_nb.formats.predictions import Prediction, decode_prediction
from stream_nb.model.description import (
    AttributeReport,
    describe_attributes,
    highlights,
    outline_model,
)
from stream_nb.quality.input_drift import distances
from stream_nb.service import status

from .live import Live
from .shapes import AttributeExcerpt, ModelExcerpt, Overview, Predictions, ValueRow

_MOST_PREDICTIONS = 50
_MOST_LETTERS = 10
_MOST_VALUES = 15
_MOST_CHOICES = 200


def predictions(live: Live, predicted: str, id_part: str) -> Predictions:
    def matching() -> Iterator[Prediction]:
        for record in live.predictions:
            with suppress(BadEvent):
                found = decode_prediction(record.value)
                name = "" if isinstance(found.id, list | dict) else id_text(found.id) or ""
                if predicted in ("", found.prediction) and id_part.strip() in name:
                    yield found

    return {
        "sampled": live.sampled,
        "searched": len(live.predictions),
        "predictions": list(islice(matching(), _MOST_PREDICTIONS)),
    }


def overview(live: Live) -> Overview:
    with live.store() as store:
        model, quality = status.model_summary(store), store.quality
    drift = live.input_drift
    letters = map(dead_letters.describe, live.dead_letters[:_MOST_LETTERS])
    return {
        "name": live.settings.name,
        "loading": live.loading,
        "problem": live.problem,
        "consumers": live.consumers,
        "model": model,
        "quality": {**quality.report(), "history": quality.history()},
        "served": live.served,
        "input_drift": distances(drift),
        "input_drift_details": drift,
        "dead_letters": [{**letter, "value": letter["value"][:300]} for letter in letters],
    }


class ModelAnswer:
    """Describing a large model is slow, so an answer is reused for ten times as long as it took."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._answer: ModelExcerpt | None = None
        self._fresh_until = 0.0

    def __call__(self) -> ModelExcerpt:
        if (began := time.monotonic()) >= self._fresh_until or not self._answer:
            with self._live.store() as store:
                alpha = self._live.settings.scoring.alpha
                outline = outline_model(store.model, alpha)
                attributes = describe_attributes(store.model, alpha)
            excerpts = {name: _cut(described) for name, described in attributes.items()}
            self._answer = {**outline, "attributes": excerpts}
            self._fresh_until = began + 10 * (time.monotonic() - began)
        return self._answer


def _cut(attribute: AttributeReport) -> AttributeExcerpt:
    rows: list[ValueRow] = [
        {"value": value, "probabilities": attribute["probabilities"][value]}
        for value in highlights(attribute, _MOST_VALUES)
    ]
    has_choices = attribute["kind"] in ("category", "set")
    return {
        "kind": attribute["kind"],
        "gaussians": attribute.get("gaussians"),
        "observed": attribute.get("observed"),
        "rows": rows,
        "values": len(attribute.get("counts", ())),
        "choices": highlights(attribute, _MOST_CHOICES) if has_choices else [],
    }
