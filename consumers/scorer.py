"""The scorer: follows the model and publishes a prediction for each event."""

import time
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Output, Partition, Record
from stream_nb.formats.events.headers import inherited, is_for_trainer_only
from stream_nb.formats.events.parser import BatchParser
from stream_nb.service.codecs import PredictionWriter, event_source, prediction_reader
from stream_nb.service.model_topic.store import ModelFollower, ModelStore
from stream_nb.service.pinning import Pin, PinnedStore
from stream_nb.service.settings import CONSUMER_INPUTS, Settings
from stream_nb.service.topics import OffsetMetadata

from .predictor import Predictor
from .runtime.backlog import TrainerBacklog
from .runtime.resume import from_group_offsets, warn_of_old_backlog
from .runtime.session import Connection, Session
from .runtime.step import Offsets, Outcome, Readings, Step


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
            PinnedStore(self.pin.model, settings)
            if self.pin
            else ModelStore(settings, with_samples=False)
        )
        self._parser_for = partial(
            BatchParser,
            id_field=settings.id,
            source=event_source(settings),
            keep=settings.kept_fields,
        )
        self._predictor = Predictor(settings, self.pin)
        self._writer = PredictionWriter(settings)
        self._follower: ModelFollower | None = None
        self._backlog: TrainerBacklog | None = None
        self._offset_metadata: dict[Partition, OffsetMetadata] = {}
        self._output_partitions, self._is_held = 1, False

    def connect(self, connection: Connection) -> None:
        """Until its model can take over, it leaves the partitions to the scorers of the old one."""
        if not self.follows:
            return
        store, predictor = self.store, self._predictor
        follower = ModelFollower(connection.cluster, self.settings.topic("model"), store)
        self._follower = connection.cleanup.enter_context(follower)
        follower.catch_up("end", connection.keep_alive)
        while store.has_others and (waiting := predictor.why_not_ready(store)):
            if connection.options.until_idle and predictor.takeover.is_stalled:
                raise StreamNBError(f"{waiting} No trainer makes progress, so this run gives up.")
            predictor.log_news(store)
            connection.keep_alive()
            time.sleep(0.1)
            follower.catch_up("stable", connection.keep_alive)

    def restore(self, session: Session, partitions: Sequence[Partition]) -> Offsets:
        if self._follower:
            self._follower.catch_up("end", session.keep_alive)
        self._writer.register()  # now, so that a refusal shows before the first event
        self._output_partitions = session.topics["predictions"].size
        earlier = prediction_reader(self.settings)
        resumed = from_group_offsets(session, self.group, partitions, earlier)
        self._offset_metadata = {p: stored for p, (_, stored) in resumed.items()}
        starts = {partition: offset for partition, (offset, _) in resumed.items()}
        if not session.member.committed(session.topics["unlabeled"].partitions):
            warn_of_old_backlog(session, starts, self.store.time)
        is_first = all(offset == stored.first for offset, stored in resumed.values())
        self._backlog = TrainerBacklog(self.settings, self.store) if is_first else None
        return starts

    def offset_metadata(self, partition: Partition) -> str:
        model = None if self.pin else self.store.schema.model_id
        metadata = self._offset_metadata[partition].model_copy(update={"model": model})
        return metadata.model_dump_json()

    def prepare(self, session: Session, records: Sequence[Record]) -> bool:
        if self._follower and records:  # so a prediction reflects each label committed before it
            self._follower.catch_up("stable", session.keep_alive)
        elif self._follower:
            self._follower.poll()
        self._predictor.log_news(self.store)
        is_ready = not records or self._predictor.is_ready(self.store)
        self._is_held = not is_ready or (bool(records) and self._waits(session))
        return not self._is_held

    def _waits(self, session: Session) -> bool:
        """Whether the first events must wait, as a part of the model would otherwise score them."""
        if not (self._follower and self._backlog):
            return False
        if self._backlog.is_being_worked_off(session.cluster):
            return True
        self._backlog = None
        self._follower.catch_up("stable", session.keep_alive)  # The trainer may just have ended.
        return False

    def most_events(self) -> int:
        return self._predictor.most_events(self.store)

    def process(self, records: Sequence[Record], positions: Offsets, now: int) -> Outcome:
        if self.settings.shares_input:
            records = [record for record in records if not is_for_trainer_only(record)]
        kept = self.sieve.kept(records)
        outcome = Outcome(skipped=len(records) - len(kept))
        parsed = self._parser_for(self.store.schema).parse(kept)
        values = self._writer.values(self._predictor.predict(self.store, parsed, outcome))
        # Following the event's partition keeps each key's predictions in order.
        topic, partitions = self.settings.topic("predictions"), self._output_partitions
        outcome.outputs = [
            Output(
                topic,
                event.key,
                value,
                event.headers and inherited(event.headers),
                event.partition % partitions,
                event,
            )
            for event, value in zip(parsed.records, values)
        ]
        return outcome

    def readings(self) -> Readings:
        readings = self._predictor.readings(self.store)
        return {**readings, "model_ready": 0} if self._is_held else readings
