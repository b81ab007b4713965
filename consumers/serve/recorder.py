"""The recorder writes served predictions to Kafka. Each is settled by its own delivery report.

A prediction goes to the Kafka client straight from the call. A thread beside that keeps the
connection, reads the erasures, and sends what had to wait.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Output
from stream_nb.service.codecs import PredictionWriter
from stream_nb.service.erasure.rules import Erasures, Subject
from stream_nb.service.erasure.topic import LOOK_SECONDS, ErasureFollower
from stream_nb.service.settings import Settings
from stream_nb.service.topics import ensure_topics
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.interface import Publisher

log = logging.getLogger(__name__)

MOST_BYTES = 32 * 2**20
"""The most memory for predictions that Kafka has not confirmed."""
_OVERHEAD = 1500  # bytes, for the objects around a prediction
_RETRY_SECONDS = 1.0


@dataclass(slots=True)
class Entry:
    key: bytes | None
    line: bytes
    subject: Subject
    on_settled: Callable[[bool], object]
    """It is told in any thread whether Kafka has the prediction, or never will."""

    @property
    def size(self) -> int:
        return 2 * len(self.line) + _OVERHEAD  # The subject has the event's fields once more.


class Recorder:
    def __init__(self, settings: Settings, on_dropped: Callable[[int], object]) -> None:
        self._settings, self._on_dropped = settings, on_dropped
        self._topic, self._format = settings.topic("predictions"), PredictionWriter(settings)
        self.erasures = Erasures()
        self._publisher: Publisher | None = None
        self._waiting = deque[Entry]()
        self._lock = threading.Lock()
        self._bytes = self._unsettled = self._max_bytes = 0
        self._in_touch_until = 0.0
        self._has_failed = self._is_full = False
        self._refusal: object = None
        self.has_tried = False
        """Whether the first attempt to connect is over."""

    @property
    def is_in_touch(self) -> bool:
        """Whether Kafka has just answered, so that the erasures are known and a report may come."""
        return time.monotonic() < self._in_touch_until

    def record(self, entry: Entry) -> None:
        with self._lock:
            was_full = self._is_full
            self._is_full = is_full = bool(self._bytes) and self._bytes + entry.size > MOST_BYTES
            self._bytes += entry.size
            self._unsettled += 1
        if is_full:
            if not was_full:
                log.error(
                    "Too many predictions wait for Kafka. New ones are answered, but dropped."
                )
            self._drop(entry)
        elif self.is_in_touch and not self._waiting:
            self._send(entry)
        else:
            self._waiting.append(entry)

    def finish(self, seconds: float) -> None:
        """Gives Kafka this long to take what is left."""
        deadline = time.monotonic() + seconds
        while self._unsettled and time.monotonic() < deadline:
            time.sleep(0.01)
        if self._unsettled:
            log.error("Stopping with %d predictions that Kafka has not confirmed.", self._unsettled)

    def run(self) -> None:
        while True:
            try:
                with Cluster(self._settings.kafka) as cluster:
                    self._keep_in_touch(cluster)
            except Exception as error:  # Whatever it is, calls must go on being answered.
                if not self._has_failed:
                    is_bug = not isinstance(error, StreamNBError)
                    log.warning("Predictions are not being recorded. %s", error, exc_info=is_bug)
                self.has_tried = self._has_failed = True
                self._in_touch_until = 0.0
                time.sleep(_RETRY_SECONDS)

    def _keep_in_touch(self, cluster: Cluster) -> None:
        """The publisher outlives an outage, as a new one would write its predictions again."""
        self._connect(cluster)
        unsettled = 0
        with ErasureFollower(cluster, self._settings, self.erasures) as erasures:
            while not self._refusal:
                began = time.monotonic()
                erasures.catch_up("end")
                for _ in range(len(self._waiting)):
                    self._send(self._waiting[0])
                    self._waiting.popleft()  # Only now may a later prediction pass the queue.
                self._in_touch_until, self.has_tried = began + 2 * LOOK_SECONDS, True
                time.sleep(LOOK_SECONDS / 2 if not self._waiting else 0)
                self._has_failed &= bool(self._refusal)
                if unsettled and self._unsettled >= unsettled:  # The topic may have been deleted.
                    ensure_topics(cluster, self._settings, ["predictions"])
                unsettled = self._unsettled
        refusal, self._refusal = self._refusal, None
        raise StreamNBError(f"Kafka refuses them ({refusal}).")

    def _connect(self, cluster: Cluster) -> None:
        ensure_topics(cluster, self._settings, ["predictions"])
        self._max_bytes = cluster.max_bytes([self._topic])
        self._format.register()
        if not self._publisher or self._publisher.is_broken:
            broken = self._publisher
            self._publisher = cluster.publisher(self._topic, self._max_bytes)
            if broken:
                broken.close()

    def _send(self, entry: Entry) -> None:
        assert self._publisher
        (value,) = self._format.values([entry.line])
        if self.erasures.covering(entry.subject):
            self._settle(entry, False)
        elif (output := Output(self._topic, entry.key, value)).size() > self._max_bytes:
            self._drop(entry)
        else:
            self._publisher.send(output, partial(self._on_report, entry))

    def _on_report(self, entry: Entry, error: object) -> None:
        if error:
            self._refusal = error
            self._waiting.append(entry)
        else:
            self._settle(entry, True)

    def _drop(self, entry: Entry) -> None:
        self._on_dropped(1)
        self._settle(entry, False)

    def _settle(self, entry: Entry, is_recorded: bool) -> None:
        with self._lock:
            self._bytes -= entry.size
            self._unsettled -= 1
        entry.on_settled(is_recorded)
