"""The watchdog names the record on which a transform hangs, and lets the process be stopped."""

import logging
import math
import os
import signal
import threading
import time

from stream_nb.formats.events.source import Call, Transform

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 5
_LOOK_SECONDS = 0.25


class Watchdog:
    """Watches the transform for the length of a `with` block in the main thread."""

    def __init__(self) -> None:
        self._deadline = math.inf
        self._reported: Call | None = None
        self._closed = threading.Event()

    def __enter__(self) -> None:
        threading.Thread(target=self._watch, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        signal.setitimer(signal.ITIMER_REAL, 0)

    def hurry(self) -> None:
        """End the process if it is still in a transform a few seconds from now."""
        if self._deadline == math.inf and not self._closed.is_set():
            self._deadline = time.monotonic() + _PATIENCE_SECONDS
            # A runaway regular expression keeps other threads from running, but not a handler.
            signal.signal(signal.SIGALRM, lambda *_: self._look())
            signal.setitimer(signal.ITIMER_REAL, _PATIENCE_SECONDS, _LOOK_SECONDS)

    def _watch(self) -> None:
        while not self._closed.wait(_LOOK_SECONDS):
            self._look()

    def _look(self) -> None:
        now = time.monotonic()
        for call in list(Transform.running.values()):
            if now >= self._deadline:
                log.error("Stopping in the transform of %s, which will be read again.", _of(call))
                os._exit(1)  # as in a crash, Kafka aborts the transaction
            if now - call.began > _PATIENCE_SECONDS and call is not self._reported:
                self._reported = call
                log.warning("The transform has spent %d s on %s.", now - call.began, _of(call))


def _of(call: Call) -> str:
    if (record := call.record) is None:
        return "an event"
    return f"topic {record.topic}, partition {record.partition}, offset {record.offset}"
