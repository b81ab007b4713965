"""The work that the scorer and `serve` have in common: parsed events in, predictions out."""

import logging

from stream_nb.formats.events.parser import Parsed
from stream_nb.formats.predictions.record import ModelVersion, predict
from stream_nb.operations.status import drift_readings, model_readings
from stream_nb.quality.input_drift import InputWatch
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.service.model_topic.takeover import Takeover
from stream_nb.service.pinning import Pin
from stream_nb.service.settings import Settings

from .runtime.answers import Answers
from .runtime.step import MOST_NUMBERS, Outcome, Readings

log = logging.getLogger(__name__)


class Predictor:
    """It makes predictions with the model in a store, and watches the events for input drift."""

    def __init__(
        self, settings: Settings, pin: Pin | None, inputs: InputWatch | None = None
    ) -> None:
        self._settings, self._pin = settings, pin
        self._inputs, self.takeover = inputs or InputWatch(), Takeover()
        self._notice: str | None = None

    def is_ready(self, store: ModelStore) -> bool:
        return self.why_not_ready(store) is None

    def why_not_ready(self, store: ModelStore) -> str | None:
        """A model must have caught up, and be large enough. A pinned one will not grow."""
        wanted, events = self._settings.scorer.min_events, store.model.counts.events
        if self._pin:
            return None
        if self.takeover.is_due(store):
            if events >= wanted:
                return None
            if events:
                return f"Waiting until the model has {wanted:,} events."
            return f"No model yet in {self._settings.topic('model')}. Waiting for a trainer."
        if store.entry or not (newest := store.catalog.newest):
            return f"Waiting until the model {store.schema.model_id} has caught up."
        differences = "; ".join(store.differences(newest))
        return f"No model has these settings yet ({differences}). Waiting for a trainer with them."

    def most_events(self, store: ModelStore) -> int:
        """How many events a batch may have, given the memory that each takes."""
        model = store.model
        attributes, classes = len(model.attributes), model.counts.vocabulary.most_classes + 1
        if self._settings.scorer.explain:
            return MOST_NUMBERS // (
                classes * (2 * (attributes + len(model.features.layout().pairs)) + 3)
            )
        return MOST_NUMBERS // (attributes + classes)

    def predict(self, store: ModelStore, parsed: Parsed, outcome: Outcome) -> list[bytes]:
        """Returns each usable event's prediction as JSON. `outcome` gets the tallies."""
        outcome.take(parsed)
        if not parsed.records:
            return []
        model, scoring, scorer = store.model, store.scoring, self._settings.scorer
        pinned = self._pin.digest if self._pin else None
        version = ModelVersion.of(model.of(None), store.reached, scoring, scorer.top, pinned)
        predicted = predict(model, parsed, scoring, version, scorer.explain)
        outcome.count_gaps(parsed.batch, predicted.used)
        outcome.answers = Answers.of(predicted, bool(model.schema.tenant))
        self._inputs.add(parsed.batch, parsed.records)
        return predicted.lines

    def readings(self, store: ModelStore) -> Readings:
        ready = {"model_ready": self.is_ready(store)}
        return {**model_readings(store), **drift_readings(self._inputs.drift), **ready}

    def log_news(self, store: ModelStore) -> None:
        """Logs a change in what the model can do, and any new input drift."""
        level, notice = self._state_of(store)
        if notice != self._notice:
            self._notice = notice
            log.log(level, "%s", notice)
        for alert in self._inputs.look(store.model):
            log.warning("%s", alert)

    def _state_of(self, store: ModelStore) -> tuple[int, str]:
        settings, pin = self._settings, self._pin
        topic, classes = settings.topic("model"), list(store.model.of(None).class_counts)
        if waiting := self.why_not_ready(store):
            return logging.INFO, waiting
        if not store.model.counts.events:
            return logging.INFO, f"No model yet in {topic}. Publishing null predictions."
        if len(classes) == 1:
            notice = f"The model knows only one class, {classes[0]!r}, so it predicts null."
            return logging.INFO, notice
        positive = store.scoring.positive
        if positive is not None and classes and store.scoring.positive_place(classes) is None:
            return logging.WARNING, f"The model has not seen the positive class {positive!r}."
        model = f"pinned model {pin.path} ({pin.digest})" if pin else f"model in {topic}"
        return logging.INFO, f"Scoring with the {model}."
