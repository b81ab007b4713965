"""The API's answers, each cut to a size that a page can show."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from stream_nb.common.errors import BadEvent
from stream_nb.common.values import id_text
from stream_nb.formats import dead_letters
from stream_nb.formats.predictions import Prediction, decode_prediction
from stream_nb.model.description import describe_model, highlights
from stream_nb.service import status

from .live import Live

_MOST_PREDICTIONS = 50
_MOST_LETTERS = 10
_MOST_VALUES = 15
_MOST_CHOICES = 200


def predictions(live: Live, predicted: str, id_part: str) -> dict[str, Any]:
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


def overview(live: Live) -> dict[str, Any]:
    with live.store() as store:
        model, quality = status.model_summary(store), store.quality
    letters = map(dead_letters.describe, live.dead_letters[:_MOST_LETTERS])
    return {
        "name": live.settings.name,
        "loading": live.loading,
        "problem": live.problem,
        "consumers": live.consumers,
        "model": model,
        "quality": quality.report() | {"history": quality.history()},
        "served": live.served,
        "dead_letters": [letter | {"value": letter["value"][:300]} for letter in letters],
    }


class ModelAnswer:
    """Describing a large model takes a while, so an answer serves for ten times as long."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._answer: dict[str, Any] = {}
        self._fresh_until = 0.0

    def __call__(self) -> dict[str, Any]:
        if (began := time.monotonic()) >= self._fresh_until:
            with self._live.store() as store:
                model = describe_model(store.model, self._live.settings.scoring.alpha)
            model["attributes"] = {name: _cut(a) for name, a in model["attributes"].items()}
            self._answer, self._fresh_until = model, began + 10 * (time.monotonic() - began)
        return self._answer


def _cut(attribute: dict[str, Any]) -> dict[str, Any]:
    """Rows become a list, since JavaScript reorders keys that look like numbers."""
    rows = [
        {"value": value, "probabilities": attribute["probabilities"][value]}
        for value in highlights(attribute, _MOST_VALUES)
    ]
    return {
        "kind": attribute["kind"],
        "gaussians": attribute.get("gaussians"),
        "observed": attribute.get("observed"),
        "rows": rows,
        "values": len(attribute.get("counts", ())),
        "choices": highlights(attribute, _MOST_CHOICES) if attribute["kind"] == "category" else [],
    }
