"""What a consumer has committed so far, and what it says about that."""

import logging
import time
from collections import Counter
from collections.abc import Sequence

from consumers.step import Offsets, Outcome
from stream_nb.transport.interface import Record

log = logging.getLogger(__name__)

_REPORT_SECONDS = 10


class Progress:
    def __init__(self, role: str) -> None:
        self.role = role
        self.events = 0
        self.tombstones = 0
        self.dead_letters: Counter[str] = Counter()
        self.positions: Offsets = {}
        self.ready = False
        self.last_beat = time.monotonic()
        self._reported_at = time.monotonic()
        self._reported = (0, 0, 0)
        self._last_failure = ""

    def beat(self) -> None:
        self.last_beat = time.monotonic()
        if (
            self.last_beat - self._reported_at > _REPORT_SECONDS
            and self._totals() != self._reported
        ):
            self.report()

    def pause(self) -> None:
        self.ready, self.positions = False, {}
        self.beat()

    def resume(self, positions: Offsets, ends: Offsets) -> None:
        self.ready, self.positions = True, positions
        backlog = sum(max(0, ends[partition] - at) for partition, at in positions.items())
        shares = ", ".join(f"{p.topic}/{p.number}" for p in sorted(positions)) or "no partition"
        log.info("Reading %s, with a backlog of %s.", shares, f"{backlog:,}")

    def committed(
        self,
        events: Sequence[Record],
        tombstones: int,
        outcome: Outcome,
        positions: Offsets,
        seconds: float,
    ) -> None:
        self.events += len(events)
        self.tombstones += tombstones
        self.positions = positions
        for record, error in outcome.rejected:
            self._last_failure = f"{error.reason}: {error}"
            if error.reason not in self.dead_letters:
                place = f"{record.topic}/{record.partition} offset {record.offset}"
                log.warning("First dead letter of its kind, %s. %s.", place, self._last_failure)
            self.dead_letters[error.reason] += 1
        if self._reported[1] == 0 and 2 * len(outcome.rejected) > len(events) >= 10:
            self.report()  # the first alarm does not wait for its turn

    def report(self) -> None:
        totals = self._totals()
        log.info("So far: %d events, %d dead letters, %d tombstones skipped.", *totals)
        events, failed, _ = (now - before for now, before in zip(totals, self._reported))
        if 2 * failed > events:
            log.error(
                "MOST EVENTS FAIL: %d of the last %d became dead letters. The latest was %s. "
                "Look at them with `stream-nb watch --dead-letters --from-beginning`.",
                failed,
                events,
                self._last_failure,
            )
        self._reported_at, self._reported = time.monotonic(), totals

    def _totals(self) -> tuple[int, int, int]:
        return self.events, self.dead_letters.total(), self.tombstones
