"""What a partition of the joiner's queue keeps about each tenant: its grades, or its erasure."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from copy import deepcopy

import msgspec
from msgspec import Struct

from stream_nb.common.records import Output
from stream_nb.formats.stored.versions import FORMAT, Damaged, format_of
from stream_nb.learning.erasure import digest_of
from stream_nb.quality.grader import SMALLEST_PROBABILITY
from stream_nb.quality.hindsight import MOST_CLASSES, HindsightTally, checksum_of
from stream_nb.quality.trend import Sums
from stream_nb.service.joining.entries import RelayedMarker, ServedEvent
from stream_nb.service.joining.served import Grade
from stream_nb.service.joining.store import Store

KEY_PREFIX = b"tenant/"
_MOST_TOMBSTONES = 10_000  # per call, to keep a transaction short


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


class TenantState(Struct, omit_defaults=True):
    """A record of the progress topic. Only `grades` has the tenant's name."""

    format: int
    partition: int
    digest: str
    grades: Grades | None = None
    is_shut_out: bool = False
    erased_by: set[int] = set()
    """The partitions of the labels topic whose latest marker erases the tenant."""
    erasing_below: int | None = None
    """Set while the state topic still has entries of the tenant with numbers below this one."""

    def output(self, topic: str) -> Output:
        key = KEY_PREFIX + f"{self.partition}/{self.digest}".encode()
        return Output(topic, key, msgspec.json.encode(self), None, 0)

    def is_erased(self, label_partitions: Iterable[int]) -> bool:
        """Whether it has obeyed the markers of all these partitions, and nothing is left."""
        is_clean = self.is_shut_out and self.erasing_below is None
        return is_clean and self.erased_by.issuperset(label_partitions)


class Tenants:
    """The tenants of one partition of the queue.

    An erased tenant's entries leave the store at once, and its changelog a part at a time.
    """

    def __init__(self, partition: int, store: Store) -> None:
        self._partition, self._store = partition, store
        self._states: dict[str, TenantState] = {}
        self._changed: set[str] = set()
        self.shut_out: set[str] = set()
        """The digests of the tenants whose entries are skipped."""
        self.leaving: dict[str, list[int]] = {}
        """For each digest, the numbers of erased entries that the changelog still has."""

    def restore(self, committed: Iterable[TenantState]) -> None:
        """Call it once the store is restored. It goes on with erasures that were cut short."""
        for state in committed:
            if state.partition == self._partition:
                self._states[state.digest] = deepcopy(state)
                if state.is_shut_out:
                    self.shut_out.add(state.digest)
                if state.erasing_below is not None:
                    self._remove_entries(state.digest, state.erasing_below)

    def obey(self, relayed: RelayedMarker, number: int) -> int:
        """Erases a tenant or lets it in. Returns how many labelled events will not be passed on."""
        state = self._to_change(digest := relayed.marker.digest)
        state.is_shut_out = not relayed.marker.lets_in
        if relayed.marker.lets_in:
            state.erased_by.discard(relayed.source)
            self.shut_out.discard(digest)
            return 0
        state.erased_by.add(relayed.source)
        self.shut_out.add(digest)
        state.grades, state.erasing_below = None, number
        return self._remove_entries(digest, number)

    def grade(self, grade: Grade) -> None:
        if (tenant := grade.event.tenant) and not grade.event.abstained:
            state = self._to_change(digest_of(tenant))
            state.grades = state.grades or Grades(tenant)
            for sign, label in ((-1, grade.old), (1, grade.new)):
                if label is not None:
                    state.grades.add(grade.event, label, sign)

    def take_erased(self) -> list[int]:
        """The numbers of some erased entries, for the changelog. Call again for more."""
        taken: list[int] = []
        for digest, numbers in list(self.leaving.items()):
            room = _MOST_TOMBSTONES - len(taken)
            taken += numbers[:room]
            del numbers[:room]
            if not numbers:
                del self.leaving[digest]
                self._to_change(digest).erasing_below = None
        return taken

    def take_changes(self) -> list[TenantState]:
        changed, self._changed = self._changed, set()
        return [self._states[digest] for digest in sorted(changed)]

    def _to_change(self, digest: str) -> TenantState:
        self._changed.add(digest)
        if digest not in self._states:
            self._states[digest] = TenantState(FORMAT, self._partition, digest)
        self._states[digest].format = FORMAT
        return self._states[digest]

    def _remove_entries(self, digest: str, below: int) -> int:
        numbers, held_back = [], 0
        for number, entry in self._store.of_tenant(digest, below):
            numbers.append(number)
            held_back += isinstance(entry, ServedEvent) and entry.is_held_back
        self._store.remove(numbers)
        self.leaving.setdefault(digest, []).extend(numbers)
        return held_back


def decode_tenant(data: bytes, where: str) -> TenantState:
    format_of(data, where)
    try:
        return msgspec.json.decode(data, type=TenantState)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Damaged(str(error)) from None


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
