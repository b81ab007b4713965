"""What a partition of the joiner's queue keeps about each tenant: its grades."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from copy import deepcopy

import msgspec
from msgspec import Struct

from stream_nb.common.records import Output
from stream_nb.formats.stored.versions import FORMAT
from stream_nb.quality.grader import SMALLEST_PROBABILITY
from stream_nb.quality.hindsight import MOST_CLASSES, HindsightTally, checksum_of
from stream_nb.quality.trend import Sums
from stream_nb.service.erasure.rules import digest_of
from stream_nb.service.joining.entries import ServedEvent
from stream_nb.service.joining.served import Grade

KEY_PREFIX = b"tenant/"


class Grades(Struct):
    """The sums of a `HindsightTally`, in a form that is quick to change one event at a time."""

    tenant: str
    graded: int = 0
    correct: int = 0
    loss: float = 0.0
    labels: dict[str, int] = {}

    def add(self, event: ServedEvent, label: str, sign: int) -> None:
        """Counts an event under this label, or with a `sign` of -1 takes it out again."""
        self.graded += sign
        self.correct += sign * (label == event.prediction)
        self.loss -= sign * math.log(max(event.probability_of(label), SMALLEST_PROBABILITY))
        if (name := checksum_of(label)) in self.labels or len(self.labels) < MOST_CLASSES:
            self.labels[name] = self.labels.get(name, 0) + sign

    def baseline(self, label: str) -> tuple[bool, float]:
        """How guessing by the labels so far does on this one. Hindsight would flatter the small."""
        name, labels = checksum_of(label), self.labels
        commonest = max(labels, key=labels.__getitem__, default=None)
        share = (max(0, labels.get(name, 0)) + 0.5) / (max(0, self.graded) + len(labels) / 2 + 1)
        return name == commonest, -math.log(share)


class TenantState(Struct, omit_defaults=True):
    """A record of the progress topic. Only `grades` has the tenant's name."""

    format: int
    partition: int
    digest: str
    grades: Grades | None = None

    def output(self, topic: str) -> Output:
        key = KEY_PREFIX + f"{self.partition}/{self.digest}".encode()
        return Output(topic, key, msgspec.json.encode(self) if self.grades else None, None, 0)


class Tenants:
    """The tenants of one partition of the queue."""

    def __init__(self, partition: int) -> None:
        self._partition = partition
        self._grades: dict[str, Grades | None] = {}
        """By the digest of each tenant."""
        self._changed: set[str] = set()

    def restore(self, committed: Iterable[TenantState]) -> None:
        own = (state for state in committed if state.partition == self._partition)
        self._grades = {state.digest: deepcopy(state.grades) for state in own}

    def erase(self, digest: str) -> None:
        if digest in self._grades:
            self._grades[digest] = None
            self._changed.add(digest)

    def grade(self, grade: Grade) -> None:
        if (tenant := grade.event.tenant) and not grade.event.abstained:
            digest = digest_of(tenant)
            grades = self._grades[digest] = self._grades.get(digest) or Grades(tenant)
            self._changed.add(digest)
            if grade.old is None and grade.new is not None:
                grade.baseline = grades.baseline(grade.new)
            for sign, label in ((-1, grade.old), (1, grade.new)):
                if label is not None:
                    grades.add(grade.event, label, sign)

    def take_changes(self) -> list[TenantState]:
        changed, self._changed = sorted(self._changed), set()
        return [TenantState(FORMAT, self._partition, each, self._grades[each]) for each in changed]


def sums_by_tenant(states: Iterable[TenantState]) -> dict[str, Sums]:
    """Adds up the partitions. A tenant's baseline is the commonest class among its own labels."""
    parts = defaultdict(list)
    for state in states:
        if state.grades:
            parts[state.grades.tenant].append(state.grades)
    return {tenant: sums for tenant, own in parts.items() if (sums := _sum(own))[0]}


def _sum(parts: list[Grades]) -> Sums:
    labels = Counter[str]()
    for part in parts:
        labels.update(part.labels)
    graded, correct = sum(part.graded for part in parts), sum(part.correct for part in parts)
    figures = HindsightTally(graded=graded, labels=labels).figures()
    majority, majority_loss = figures["majority"] or 0, figures["majority_log_loss"] or 0.0
    loss = sum(part.loss for part in parts)
    return graded, correct, loss, round(graded * majority), graded * majority_loss
