"""Totals of what a consumer has committed, and the log lines that report them."""

import logging
import time
from collections import Counter
from dataclasses import dataclass, field

from .answers import Answers
from .step import Offsets, Outcome

log = logging.getLogger(__name__)

_REPORT_SECONDS = 10


@dataclass
class Work:
    """What one transaction held."""

    events: int = 0
    tombstones: int = 0
    skipped: int = 0
    dead_letters: Counter[str] = field(default_factory=Counter)
    """The number of dead letters for each reason."""
    examples: dict[str, str] = field(default_factory=dict)
    """For each reason, a description of its first dead letter."""
    gaps: Counter[tuple[str, str]] = field(default_factory=Counter)
    answers: list[Answers] = field(default_factory=list)

    def add(self, events: int, tombstones: int, outcome: Outcome) -> None:
        self.events += events - outcome.internal
        self.tombstones += tombstones
        self.skipped += outcome.skipped
        self.gaps.update(outcome.gaps)
        self.answers += filter(None, [outcome.answers])
        for record, error in outcome.rejected:
            self.dead_letters[error.reason] += 1
            if error.reason not in self.examples:
                place = f"{record.topic}/{record.partition} offset {record.offset}"
                self.examples[error.reason] = f"{place}. {error.reason}: {error}"


class Progress:
    def __init__(self) -> None:
        self.events = self.tombstones = self.skipped = 0
        self.dead_letters: Counter[str] = Counter()
        self.positions: Offsets = {}
        self.ready = False
        self.last_beat = self._reported_at = time.monotonic()
        self._reported = (0, 0, 0)
        self._last_failure = ""

    def beat(self) -> None:
        self.last_beat = time.monotonic()
        is_due = self.last_beat - self._reported_at > _REPORT_SECONDS
        if is_due and self._totals() != self._reported:
            self.report()

    def pause(self) -> None:
        self.ready, self.positions = False, {}
        self.beat()

    def resume(self, positions: Offsets, ends: Offsets) -> None:
        self.ready, self.positions = True, positions
        backlog = sum(max(0, ends[partition] - at) for partition, at in positions.items())
        shares = ", ".join(f"{p.topic}/{p.number}" for p in sorted(positions)) or "no partition"
        log.info("Reading %s, with a backlog of %s offsets.", shares, f"{backlog:,}")

    def committed(self, work: Work, positions: Offsets) -> None:
        for reason, example in work.examples.items():
            self._last_failure = example
            if reason not in self.dead_letters:
                log.warning("First dead letter of its kind, %s.", example)
        self.events += work.events
        self.tombstones += work.tombstones
        self.skipped += work.skipped
        self.dead_letters.update(work.dead_letters)
        self.positions = positions
        if self._reported[1] == 0 and 2 * work.dead_letters.total() > work.events >= 10:
            self.report()  # most events fail: say so now, and not at the next regular report

    def report(self) -> None:
        totals = self._totals()
        more = (
            f" Erasures, the envelope or the transform left out {self.skipped}."
            if self.skipped
            else ""
        )
        log.info("So far: %d events, %d dead letters, %d tombstones skipped.%s", *totals, more)
        events, failed, _ = (now - before for now, before in zip(totals, self._reported))
        if 2 * failed > events:
            log.error(
                "MOST EVENTS FAIL: %d of the last %d became dead letters. One was at %s. "
                "Look at them with `stream-nb watch --dead-letters --from-beginning`.",
                failed,
                max(failed, events),
                self._last_failure,
            )
        self._reported_at, self._reported = time.monotonic(), totals

    def _totals(self) -> tuple[int, int, int]:
        return self.events, self.dead_letters.total(), self.tombstones
