"""The model that a server answers from. One thread keeps it up to date with the model topic."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import ClassVar

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.service.codecs import event_source
from stream_nb.service.model_topic.store import ModelFollower, ModelStore, no_model
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster, Topic

log = logging.getLogger(__name__)

_REFRESH_SECONDS, _RETRY_SECONDS = 0.5, 2


class LiveModel:
    """No lock is held while Kafka is asked, so the last model answers through an outage."""

    watched: ClassVar[tuple[str, ...]] = ("model",)
    """The topics, by role, that are read afresh when one is created, deleted or replaced."""
    or_newest: ClassVar[bool] = False
    """Whether to use the newest model while none has the settings' schema."""

    def __init__(self, settings: Settings, store: ModelStore | None = None) -> None:
        """With a `store`, there is nothing to `follow`."""
        self.settings, self.source = settings, event_source(settings)
        self.loading = store is None
        self.has_loaded = store is not None
        """Whether the model has ever been read. `loading` also ends with a failure."""
        self.problem: str | None = None
        self.refreshed_at = time.monotonic()
        self._store = store or self._empty_store()
        self._lock = threading.Lock()
        self._steady = threading.Lock()
        """Holds updates off during a long read. An update takes this first, and then `_lock`."""

    @property
    def has_tenants(self) -> bool:
        return bool(self._store.schema.tenant)

    @contextmanager
    def store(self) -> Iterator[ModelStore]:
        """The model, locked against updates for the length of the block."""
        with self._lock:
            yield self._store

    @contextmanager
    def steady_store(self) -> Iterator[ModelStore]:
        """Hold the model steady for a long read: updates wait, but predictions go on."""
        with self._steady:
            with self.store() as store:
                store.model  # noqa: B018  # This sums the counts, under the lock.
            yield store

    def follow(self, on_error: Callable[[Exception], object] = lambda _: None) -> None:
        logged = None
        while True:
            try:
                with Cluster(self.settings.kafka) as cluster:
                    self._follow(cluster)
            except Exception as error:  # Whatever it is, the model must not pass for live.
                on_error(error)
                if str(error) != logged or not self.problem:
                    logged = str(error)
                    log.warning("%s", error, exc_info=not isinstance(error, StreamNBError))
                self.loading, self.problem = False, self.in_words(error)
                time.sleep(_RETRY_SECONDS)

    def in_words(self, error: Exception) -> str:
        """Describe an error for a caller. A Kafka client's own message goes only to the log."""
        if not isinstance(error, KafkaTrouble):
            return str(error)
        address = self.settings.kafka.bootstrap_servers
        return f"Kafka at {address} does not answer. The server's log has the details."

    def why_no_model(self) -> str:
        if self.loading:
            return "The model is still loading."
        return self.problem or str(no_model(self.settings))

    def _follow(self, cluster: Cluster) -> None:
        """Reads the model into a new store, and keeps that fresh until a watched topic changes."""
        store, topic = self._empty_store(), self.settings.topic("model")
        watched = list(map(self.settings.topic, self.watched))
        found = cluster.topics(watched)
        with (
            ModelFollower(cluster, topic, store, self._updating)
            if topic in found
            else nullcontext() as follower,
            self._beside_the_model(cluster, found) as refresh,
        ):
            if follower:
                follower.catch_up("end")
            with self._updating():
                self._store, self.has_loaded = store, True
            while cluster.topics(watched) == found:
                if follower:
                    follower.catch_up("stable")
                refresh()
                self.loading, self.problem, self.refreshed_at = False, None, time.monotonic()
                while (left := self.refreshed_at + _REFRESH_SECONDS - time.monotonic()) > 0:
                    (follower.poll if follower else time.sleep)(left)

    def _beside_the_model(
        self, cluster: Cluster, found: Mapping[str, Topic]
    ) -> AbstractContextManager[Callable[[], None]]:
        """Opens what else a subclass follows, and gives the function that refreshes it."""
        return nullcontext(lambda: None)

    @contextmanager
    def _updating(self) -> Iterator[None]:
        with self._steady, self._lock:
            yield

    def _empty_store(self) -> ModelStore:
        return ModelStore(self.settings, self.or_newest, with_samples=False)
