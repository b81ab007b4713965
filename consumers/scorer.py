"""The scorer: follows the model and publishes a prediction for each event."""

import logging
from collections.abc import Sequence
from typing import ClassVar

from stream_nb.common.records import Output, Partition, Record
from stream_nb.formats.events.headers import inherited, is_for_trainer_only
from stream_nb.formats.events.parser import BatchParser
from stream_nb.formats.predictions.record import ModelVersion, predict
from stream_nb.operations.status import drift_readings, model_readings
from stream_nb.quality.input_drift import InputWatch
from stream_nb.service.codecs import PredictionWriter, event_source, prediction_reader
from stream_nb.service.model_topic.store import ModelFollower, ModelStore
from stream_nb.service.pinning import Pin, PinnedStore
from stream_nb.service.settings import CONSUMER_INPUTS, Settings

from .runtime.resume import check_first_start, from_group_offsets, warn_of_old_backlog
from .runtime.session import Session
from .runtime.step import MOST_NUMBERS, Offsets, Outcome, Readings, Step

log = logging.getLogger(__name__)


class Scorer(Step):
    role = "scorer"
    reads = CONSUMER_INPUTS[role]
    follows: ClassVar[tuple[str, ...]] = ("model",)
    writes = ("predictions",)
    pace = 0.01
    pin: ClassVar[Pin | None] = None
    """The export that is served in place of the live model."""

    @classmethod
    def pinned_to(cls, export: Pin) -> type["Scorer"]:
        """A scorer that never touches the model topic."""

        class PinnedScorer(Scorer):
            follows, pin = (), export

        return PinnedScorer

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.store = (
            PinnedStore(self.pin.model)
            if self.pin
            else ModelStore(settings.model_schema, with_samples=False)
        )
        self._parser = BatchParser(
            settings.model_schema,
            settings.id,
            source=event_source(settings),
            keep=settings.kept_fields,
        )
        self._writer = PredictionWriter(settings)
        self._follower: ModelFollower | None = None
        self._offset_metadata: dict[Partition, str] = {}
        self._output_partitions = 1
        self._inputs = InputWatch()
        self._notice: str | None = None

    def restore(self, session: Session, partitions: Sequence[Partition]) -> Offsets:
        if self.follows:
            self._follower = self._follower or session.follow(self.store)
            self._follower.catch_up("end", session.keep_alive)
        self._writer.register()  # now, so that a refusal shows before the first event
        self._output_partitions = session.topics["predictions"].size
        topic = session.topics["unlabeled"]
        earlier = prediction_reader(self.settings)
        if not session.member.committed(topic.partitions):
            check_first_start(session, earlier)
            warn_of_old_backlog(session, self.store.time)
        resumed = from_group_offsets(session, topic, partitions, earlier)
        self._offset_metadata = {p: stored.model_dump_json() for p, (_, stored) in resumed.items()}
        return {partition: offset for partition, (offset, _) in resumed.items()}

    def offset_metadata(self, partition: Partition) -> str:
        return self._offset_metadata[partition]

    def prepare(self, session: Session, records: Sequence[Record]) -> bool:
        if self._follower and records:  # so a prediction reflects each label committed before it
            self._follower.catch_up("stable", session.keep_alive)
        elif self._follower:
            self._follower.poll()
        # A pinned model will not grow, so there is nothing to wait for.
        ready = bool(self.pin) or self.store.model.counts.events >= self.settings.scorer.min_events
        self._log_readiness(ready)
        for alert in self._inputs.look(self.store.model):
            log.warning("%s", alert)
        return ready or not records

    def most_events(self) -> int:
        model = self.store.model
        attributes, classes = len(model.attributes), model.counts.most_classes + 1
        if self.settings.scorer.explain:
            return MOST_NUMBERS // (classes * (2 * (attributes + len(model.learner.pairs)) + 3))
        return MOST_NUMBERS // (attributes + classes)

    def process(self, records: Sequence[Record], positions: Offsets, now: int) -> Outcome:
        outcome = Outcome()
        if self.settings.shares_input:
            records = [record for record in records if not is_for_trainer_only(record)]
        outcome.take(parsed := self._parser.parse(records))
        if records := parsed.records:
            settings, model, scoring = self.settings, self.store.model, self.settings.scoring
            top, pinned = settings.scorer.top, self.pin.digest if self.pin else None
            version = ModelVersion.of(model.of(None), self.store.version(), scoring, top, pinned)
            predictions, used = predict(model, parsed, scoring, version, settings.scorer.explain)
            outcome.count_gaps(parsed.batch, used)
            self._inputs.add(parsed.batch, records)
            # Following the event's partition keeps each key's predictions in order.
            topic, partitions = settings.topic("predictions"), self._output_partitions
            outcome.outputs = [
                Output(
                    topic,
                    event.key,
                    value,
                    event.headers and inherited(event.headers),
                    event.partition % partitions,
                    event,
                )
                for event, value in zip(records, self._writer.values(predictions))
            ]
        return outcome

    def readings(self) -> Readings:
        return {**model_readings(self.store), **drift_readings(self._inputs.drift)}

    def _log_readiness(self, ready: bool) -> None:
        level, topic = logging.WARNING, self.settings.topic("model")
        classes, scoring = list(self.store.model.counts.classes), self.settings.scoring
        if not classes:
            meanwhile = "Publishing null predictions." if ready else "Waiting for a trainer."
            level, notice = logging.INFO, f"No model yet in {topic}. {meanwhile}"
        elif not ready:
            wanted = self.settings.scorer.min_events
            level, notice = logging.INFO, f"Waiting until the model has {wanted:,} events."
        elif len(classes) == 1:
            notice = f"The model knows only one class, {classes[0]!r}, so it predicts nothing else."
        elif scoring.positive is not None and scoring.positive_place(classes) is None:
            notice = f"The model has not seen the positive class {scoring.positive!r}."
        else:
            pin = self.pin
            model = f"pinned model {pin.path} ({pin.digest})" if pin else f"model in {topic}"
            level, notice = logging.INFO, f"Scoring with the {model}."
        if notice != self._notice:
            self._notice = notice
            log.log(level, "%s", notice)
