"""The dead letters by reason, read again when they or the notes of `redrive` change."""

import shlex
import time
from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from stream_nb.common.records import Partition, Record
from stream_nb.formats.events import dead_letters
from stream_nb.service.dead_letters import MOST_COUNTED, REMEDIES, DeadLetters, Letter
from stream_nb.service.settings import Settings
from stream_nb.transport.cluster import Cluster

from .shapes import LetterSummary, OpenLetter, Reason

_MOST_REASONS, _MOST_OPEN, _MOST_CHARACTERS = 30, 10, 2000
NO_LETTERS: LetterSummary = {"total": 0, "only_latest": False, "reasons": []}
_MOST_BYTES = 4 * (_MOST_CHARACTERS + 1)
Summaries = dict[str | None, LetterSummary]
"""Each tenant's own letters, and under None all letters."""


class LetterWatch:
    """Keeps the summary of dead letters fresh, spending at most a fifth of the time reading."""

    def __init__(self, cluster: Cluster, settings: Settings, command: Callable[[str], str]) -> None:
        self._cluster, self._settings, self._command = cluster, settings, command
        self._summaries: Summaries = {}
        self._rests_until = 0.0
        self._bounds: list[dict[Partition, int]] = [{}, {}]

    def summaries(self, trainers: str) -> Summaries:
        if (began := time.monotonic()) >= self._rests_until:
            topics = map(self._settings.topic, ("dead_letters", "ledger", "erasures"))
            partitions = self._cluster.partitions(topics)
            bounds = [self._cluster.offsets(partitions, place) for place in ("first", "stable")]
            if bounds != self._bounds and not self._is_ledger_in_use():
                self._summaries, self._bounds = self._read(trainers), bounds
                self._rests_until = began + 5 * (time.monotonic() - began)
        return self._summaries

    def _is_ledger_in_use(self) -> bool:
        """Whether the ledger has an open transaction. A read would wait, and stall the page."""
        ledger = self._cluster.partitions([self._settings.topic("ledger")])
        return self._cluster.offsets(ledger, "stable") != self._cluster.offsets(ledger, "end")

    def _read(self, trainers: str) -> Summaries:
        letters = DeadLetters(self._cluster, self._settings, trainers, MOST_COUNTED)
        tallies: defaultdict[str | None, _Tally] = defaultdict(lambda: _Tally(self._command))
        for letter in letters.distinct():
            is_waiting = bool(letter.original and not letters.is_redriven(letter))
            for whose in {None, letters.tenant_of(letter)}:
                tallies[whose].add(letter, is_waiting)
        return {whose: tally.summary(letters.only_latest) for whose, tally in tallies.items()}


class _Tally:
    def __init__(self, command: Callable[[str], str]) -> None:
        self._command = command
        self._reasons: dict[str, Reason] = {}
        self._latest: defaultdict[str, list[Record]] = defaultdict(list)

    def add(self, letter: Letter, is_waiting: bool) -> None:
        name, at = letter.reason[:100], letter.record.time
        if not (reason := self._reasons.get(name)):
            reason = self._reasons[name] = Reason(
                reason=name,
                total=0,
                waiting=0,
                cut=0,
                first=at,
                last=at,
                command=self._command(f"redrive --reason {shlex.quote(name)}"),
                latest=[],
            )
        reason["total"] += 1
        reason["waiting"] += is_waiting
        reason["cut"] += not letter.original and bool(letter.record.header("truncated"))
        reason["first"], reason["last"] = min(reason["first"], at), max(reason["last"], at)
        if len(kept := self._latest[name]) < _MOST_OPEN or at >= kept[-1].time:
            cut = replace(letter.record, value=(letter.record.value or b"")[:_MOST_BYTES])
            self._latest[name] = sorted([cut, *kept], key=lambda r: -r.time)[:_MOST_OPEN]

    def summary(self, only_latest: bool) -> LetterSummary:
        reasons = self._reasons
        for name, records in self._latest.items():
            reasons[name]["latest"] = list(map(_opened, records))
            if name in REMEDIES:
                reasons[name]["remedy"] = REMEDIES[name]
        return {
            "total": sum(reason["total"] for reason in reasons.values()),
            "only_latest": only_latest,
            "reasons": sorted(reasons.values(), key=lambda r: -r["total"])[:_MOST_REASONS],
        }


def _opened(record: Record) -> OpenLetter:
    letter, original = dead_letters.describe(record), dead_letters.original(record)
    key = (original or record).key
    return {
        **letter,
        "value": letter["value"][:_MOST_CHARACTERS],
        "is_cut": len(letter["value"]) > _MOST_CHARACTERS,
        "key": key.decode(errors="replace")[:_MOST_CHARACTERS] if key else None,
        "time": record.time,
    }
