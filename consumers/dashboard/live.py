"""What the page shows, followed from the topics by one thread."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.common.records import Record
from stream_nb.model.attributes import Attribute, Category
from stream_nb.model.attributes.multinomial import Multinomial
from stream_nb.model.batch import Batch
from stream_nb.operations import status
from stream_nb.operations.status import scored_events
from stream_nb.quality.input_drift import InputDrift, measure_input_drift
from stream_nb.service.codecs import event_source, prediction_reader
from stream_nb.service.joining.checkpoints import Checkpoints
from stream_nb.service.joining.served import ServedReport
from stream_nb.service.model_topic.follower import ModelFollower
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.follower import Follower

from .lags import Lags
from .letters import NO_LETTERS, LetterWatch
from .recent import Recent

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.5
_WATCHED = ("model", "joiner_progress", "predictions", "dead_letters")


def is_open_ended(attribute: Attribute) -> bool:
    """Whether it may have any number of values. Reading such a table changes nothing in it."""
    return isinstance(attribute, Category | Multinomial)


class Live:
    """Requests may read its attributes at any time: each is replaced whole."""

    def __init__(self, settings: Settings, flags: str = "") -> None:
        """`flags` are added to the commands that the page suggests."""
        self.settings, self.source, self.flags = settings, event_source(settings), flags
        self.refreshed_at = time.monotonic()
        self.topic_ids: dict[str, str] = {}
        self.loading = True
        self.problem: str | None = None
        self.predictions: list[Record] = []
        self.letters = NO_LETTERS
        self.sampled = False
        self.lags = Lags()
        self.served: ServedReport | None = None
        self.input_drift: InputDrift = {"events": 0, "attributes": {}}
        self._drift_fresh_until = 0.0
        self._store = self._empty_store()
        self._lock = threading.Lock()
        self._steady = threading.Lock()
        """An update takes this first, and then `_lock`."""

    @contextmanager
    def store(self) -> Iterator[ModelStore]:
        """The model, locked against updates for the length of the block."""
        with self._lock:
            yield self._store

    @contextmanager
    def steady_store(self) -> Iterator[ModelStore]:
        """For long reads: updates wait, but predictions go on.

        Only outlines and the tables of attributes that are `is_open_ended` may be read like this.
        """
        with self._steady:
            with self.store() as store:
                store.model.counts.current()  # builds the summed and faded counts, under the lock
            yield store

    def follow(self) -> None:
        logged = None
        while True:
            try:
                with Cluster(self.settings.kafka) as cluster:
                    self._follow(cluster)
            except Exception as error:  # whatever it is, the page must not pass for live
                if str(error) != logged or not self.problem:
                    logged = str(error)
                    log.warning("%s", error, exc_info=not isinstance(error, StreamNBError))
                self.loading, self.problem = False, self.in_words(error)
                time.sleep(2)

    def in_words(self, error: Exception) -> str:
        """A Kafka client's own words are for the log."""
        if not isinstance(error, KafkaTrouble):
            return str(error)
        address = self.settings.kafka.bootstrap_servers
        return f"Kafka at {address} does not answer. The dashboard's log has the details."

    def _follow(self, cluster: Cluster) -> None:
        """Returns when a topic that it shows appears, goes or is replaced."""
        topic, store = self.settings.topic, self._empty_store()
        model, progress, checkpoints = topic("model"), topic("joiner_progress"), Checkpoints()
        found = cluster.topics(map(topic, _WATCHED))
        as_json = prediction_reader(self.settings).as_json
        letters, lags = LetterWatch(cluster, self.settings, self.flags), Lags()
        with (
            ModelFollower(cluster, model, store) if model in found else nullcontext() as follower,
            Follower(cluster, progress, checkpoints.apply)
            if progress in found
            else nullcontext() as joins,
            Recent(cluster, topic("predictions"), 2000, as_json) as predictions,
        ):
            if follower:
                follower.catch_up("end")
            self._drift_fresh_until = 0.0
            while cluster.topics(map(topic, _WATCHED)) == found:
                with self._steady, self._lock:
                    self._store = store
                    if follower:
                        follower.catch_up("stable")
                if joins:
                    joins.catch_up("stable")
                self.served = checkpoints.served().report() if checkpoints else None
                self.predictions, self.sampled = predictions.refresh(), predictions.sampled
                self._measure_input_drift()
                self.letters = letters.summary()
                consumers = status.consumers(cluster, self.settings, store)
                self.lags = lags = lags.after(time.monotonic(), consumers)
                self.topic_ids = {name: each.id for name, each in found.items()}
                self.loading, self.problem, self.refreshed_at = False, None, time.monotonic()
                time.sleep(_REFRESH_SECONDS)

    def _measure_input_drift(self) -> None:
        """It is slow for a large model, so a result is kept for twenty times as long as it took."""
        if (began := time.monotonic()) >= self._drift_fresh_until:
            recent = scored_events(self.predictions, self._store.schema)
            self.input_drift = self._input_drift_of(recent)
            self._drift_fresh_until = began + 20 * (time.monotonic() - began)

    def _input_drift_of(self, recent: Batch) -> InputDrift:
        with self.steady_store() as store:
            model, columns = store.model, recent.columns
            large = {n: c for n, c in columns.items() if is_open_ended(model.attributes[n])}
            small = {n: c for n, c in columns.items() if n not in large}
            found = measure_input_drift(model, Batch(recent.size, large))["attributes"]
            with self.store():
                found |= measure_input_drift(model, Batch(recent.size, small))["attributes"]
        return {"events": recent.size, "attributes": {n: found[n] for n in columns if n in found}}

    def _empty_store(self) -> ModelStore:
        return ModelStore(self.settings.model_schema, adopt_stored_schema=True)
