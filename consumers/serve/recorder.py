"""The recorder writes served predictions to Kafka in a thread, so that no caller is held up."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import compress, islice, repeat

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Output
from stream_nb.service.codecs import PredictionWriter
from stream_nb.service.erasure.rules import Erasures, Subject
from stream_nb.service.erasure.topic import ErasureFollower
from stream_nb.service.settings import Settings
from stream_nb.service.topics import ensure_topics
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.interface import Writer

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 1.0
"""How long an answer waits for Kafka to confirm its prediction."""
MOST_BYTES = 32 * 2**20
"""The most memory for predictions that Kafka has not confirmed."""
_OVERHEAD = 1500  # bytes, for an entry's future and lists
_MOST_WRITTEN = 2000  # entries at a time
_RETRY_SECONDS = 1.0


@dataclass
class _Entry:
    """The predictions of one batch."""

    keys: Sequence[bytes | None]
    lines: Sequence[bytes]
    subjects: Sequence[Subject]
    size: int
    erased: int = 0
    since: float = field(default_factory=time.monotonic)
    recorded: Future[list[bool]] = field(default_factory=Future)


class Recorder:
    """It keeps predictions until Kafka has them. After an outage, one may be written twice."""

    def __init__(self, settings: Settings, on_dropped: Callable[[int], object]) -> None:
        self._settings, self._on_dropped = settings, on_dropped
        self._format = PredictionWriter(settings)
        self._entries: deque[_Entry] = deque()
        self._erasures = Erasures()
        self._bytes = 0
        self._changed = threading.Condition()
        self._has_failed = self._is_full = False
        self.has_tried = False
        """Whether the first attempt to connect is over."""

    @property
    def is_stuck(self) -> bool:
        """Whether Kafka is known to be away, so that there is no point in waiting for it."""
        with self._changed:
            waited = time.monotonic() - self._entries[0].since if self._entries else 0
        return self._has_failed or waited > PATIENCE_SECONDS

    def record(
        self,
        keys: Sequence[bytes | None],
        lines: Sequence[bytes],
        subjects: Sequence[Subject],
    ) -> Future[list[bool]]:
        """Queues predictions. The future tells for each whether Kafka has it."""
        size = sum(map(len, lines)) + sum(len(key or b"") + 100 for key in keys) + _OVERHEAD
        entry = _Entry(keys, lines, subjects, size)
        entry.recorded.set_running_or_notify_cancel()  # A caller that leaves cannot cancel it.
        with self._changed:
            was_full, self._is_full = (
                self._is_full,
                bool(self._bytes and self._bytes + size > MOST_BYTES),
            )
            if not self._is_full:
                self._entries.append(entry)
                self._bytes += size
                self._changed.notify_all()
                return entry.recorded
        if not was_full:
            log.error("Too many predictions wait for Kafka. New ones are answered, but dropped.")
        self._settle(entry, [False] * len(lines))
        return entry.recorded

    def finish(self, seconds: float) -> None:
        """Gives Kafka this long to take what is left."""
        with self._changed:
            if not self._changed.wait_for(lambda: not self._entries, seconds):
                left = sum(len(entry.lines) for entry in self._entries)
                log.error("Stopping with %d predictions that Kafka has not confirmed.", left)

    def run(self) -> None:
        while True:
            try:
                with Cluster(self._settings.kafka) as cluster:
                    topic = ensure_topics(cluster, self._settings, ["predictions"])["predictions"]
                    max_bytes = cluster.max_bytes([topic.name])
                    self._format.register()
                    erasures = ErasureFollower(cluster, self._settings, self._erasures)
                    with cluster.writer(max_bytes) as writer, erasures:
                        self.has_tried, self._has_failed = True, False
                        while True:
                            self._write_next(writer, erasures, topic.name, max_bytes)
            except Exception as error:  # Whatever it is, calls must go on being answered.
                if not self._has_failed:
                    is_bug = not isinstance(error, StreamNBError)
                    log.warning("Predictions are not being recorded. %s", error, exc_info=is_bug)
                self.has_tried = self._has_failed = True
                time.sleep(_RETRY_SECONDS)

    def _write_next(
        self, writer: Writer, erasures: ErasureFollower, topic: str, max_bytes: int
    ) -> None:
        """Writes the entries that have gathered since the last write, with one request."""
        with self._changed:
            self._changed.wait_for(lambda: self._entries)
            entries = list(islice(self._entries, _MOST_WRITTEN))
        erasures.refresh()
        fits = []
        for entry in entries:
            outputs = list(map(Output, repeat(topic), entry.keys, self._format.values(entry.lines)))
            covered = list(map(self._erasures.covering, entry.subjects))
            fits.append([not by and o.size() <= max_bytes for o, by in zip(outputs, covered)])
            entry.erased = sum(map(bool, covered))
            writer.send(list(compress(outputs, fits[-1])))
        writer.flush()
        with self._changed:
            self._bytes -= sum(self._entries.popleft().size for _ in entries)
            self._changed.notify_all()
        for entry, recorded in zip(entries, fits):
            self._settle(entry, recorded)

    def _settle(self, entry: _Entry, recorded: list[bool]) -> None:
        if dropped := recorded.count(False) - entry.erased:
            self._on_dropped(dropped)
        entry.recorded.set_result(recorded)
