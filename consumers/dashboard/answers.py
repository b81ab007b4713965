"""The API's answers, each cut to a size that a page can show."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from stream_nb.common.errors import BadEvent
from stream_nb.common.values import id_text
from stream_nb.formats import dead_letters
from stream_nb.formats.predictions import Prediction, decode_prediction
from stream_nb.quality.input_drift import distances
from stream_nb.service import status

from .live import Live
from .shapes import Overview, Predictions

_MOST_PREDICTIONS = 50
_MOST_LETTERS = 10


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
