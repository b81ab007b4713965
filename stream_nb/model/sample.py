"""The sample: some of the learned events, kept beside the counts so that weights can be fitted.

Which events are kept depends on what they hold, and not on when or where they were learned. So the
union of two samples, cut to size again, is the sample of all their events.

Without a half-life, each class keeps the events with the lowest hash. Events that are alike are
kept once, with their number of copies. The hash is divided by that number, so that a common event
is never missed (priority sampling). With a half-life, the latest events are kept. With a label
delay too, their ages are blurred by their hashes, so that a fast stream's sample still spans it.
Tenants have too many classes to keep apart, so all their events are sampled as one class.
"""

import json
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, repeat
from math import inf, log
from operator import itemgetter
from typing import Any, NamedTuple
from zlib import crc32

import msgspec
import numpy as np

from stream_nb.common.arrays import add_to
from stream_nb.model.batch import Batch, Label
from stream_nb.model.schema import Schema

MOST_EVENTS, MOST_LATEST_EVENTS = 10_000, 20_000
MOST_CHARACTERS = 6_000_000
HASHES = 2**32
_SLACK = 1.25  # A sample may grow by this factor before it is cut, so cutting costs little.
_MOST_PASSED = 100_000
_POOLED = ""

Event = tuple[float, int, str, Label]
"""An event's time (0 without a half-life), its hash, its values as JSON, and its label."""
_hash_and_label = itemgetter(1, 3)


class Coverage(NamedTuple):
    """What a sample had been offered at some moment."""

    classes: dict[Label, int]
    """The events of each class, less those that were retracted."""
    retractions: int

    def served(self, class_of: "ClassOf") -> "Coverage":
        classes: dict[Label, int] = {}
        for label, events in self.classes.items():
            if (name := label if label == _POOLED else class_of(None, label)) is not None:
                add_to(classes, name, events)
        return Coverage(classes, self.retractions)


ClassOf = Callable[[str | None, Label], Label | None]
"""It gives the class that a tenant's label is served as, or None for a retired one."""


class Sample:
    """Like counts, a sample can also hold a change, in which copies may be negative."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.strata: defaultdict[Label, dict[Event, int]] = defaultdict(dict)
        """The copies of each event, in groups that are cut apart: one for each class, or one."""
        self.classes: dict[Label, int] = {}
        self.retractions = 0
        self.blur = 0.0
        """With it, events are kept in the order of time - blur * log(hash), the highest first."""
        self._characters: Counter[Label] = Counter()
        # These two only spare work and improve the sample, so they need not be stored.
        self._cutoffs: dict[Label, float] = {}
        self._passed: dict[tuple[Any, ...], int] = {}

    def __bool__(self) -> bool:
        return bool(self.classes or self.retractions)

    @property
    def coverage(self) -> Coverage:
        return Coverage(dict(self.classes), self.retractions)

    @property
    def _is_pooled(self) -> bool:
        return self.schema.is_timed or bool(self.schema.tenant)

    def items(self) -> list[tuple[Event, int]]:
        return [item for stratum in self.strata.values() for item in stratum.items()]

    def learn(self, batch: Batch) -> "Sample":
        """Takes in the batch's events and retractions, and returns the change."""
        change = Sample(self.schema)
        change.blur = self.blur
        steps = [-1 if undoes else 1 for undoes in batch.retractions] or [1] * batch.size
        labels = repeat(_POOLED) if self.schema.tenant else batch.labels
        for (label, step), events in Counter(zip(labels, steps)).items():
            add_to(change.classes, label, step * events)
        change.retractions = steps.count(-1)
        if self.schema.is_timed and not change.retractions:  # Nearly all are among the latest.
            change.strata[None] = dict(Counter(self._events(batch)))
        else:
            self._admit(zip(self._events(batch), steps), change)
        self.merge(change)
        return change

    def merge(self, other: "Sample") -> None:
        classes, self.blur = len(self.classes), other.blur
        self.retractions += other.retractions
        for label, events in other.classes.items():
            add_to(self.classes, label, events)
        for stratum, held in other.strata.items():
            self._add(stratum, held.items())
        most, characters = self._quota()
        for stratum in list(other.strata if classes == len(self.classes) else self.strata):
            too_many = len(self.strata[stratum]) > _SLACK * most
            if too_many or self._characters[stratum] > _SLACK * characters:
                self._cut(stratum)

    def served(self, class_of: ClassOf) -> "Sample":
        """The sample with each event under its served class."""
        served, held = Sample(self.schema), self.items()
        served.classes, served.retractions = self.coverage.served(class_of)
        served.blur = self.blur
        events = [event for event, _ in held]
        batch = Batch(len(events), {}, [event[3] for event in events])
        if self.schema.tenant:
            batch = decode_events(self.schema, (), events)
        moved = Counter[Event]()
        for (event, copies), name in zip(held, batch.relabelled(class_of).labels):
            if name is not None:
                moved[*event[:3], name] += copies
        served.hold(moved.items())
        return served

    def erase(self, tenant: str, events: int) -> None:
        """Takes out a tenant that had so many events, as if all were retracted."""
        held = self.items()
        tenants = decode_events(self.schema, (), [event for event, _ in held]).tenants
        self._add(None, [(event, -n) for (event, n), of in zip(held, tenants) if of == tenant])
        add_to(self.classes, _POOLED, -min(events, self.classes.get(_POOLED, 0)))
        self.retractions += events

    def grouped(self, classes: dict[Label, int]) -> dict[Label, int]:
        """A model's events of each class, in the groups by which a sample counts them."""
        return {_POOLED: sum(classes.values())} if self.schema.tenant and classes else classes

    def hold(self, items: Iterable[tuple[Event, int]]) -> None:
        """Puts stored events back as they were, without cutting."""
        for event, copies in items:
            stratum = None if self._is_pooled else event[3]
            self.strata[stratum][event] = copies
            self._characters[stratum] += len(event[2])

    def chosen(self) -> list[tuple[Event, int]]:
        """The events to fit on, with their copies. Equal samples give them in the same order."""
        return [
            (event, self.strata[stratum][event])
            for stratum in sorted(self.strata, key=str)
            for event in self._ranked(stratum)[0]
        ]

    def whole_from(self, chosen: Sequence[tuple[Event, int]]) -> float:
        """The time from which `chosen` lacks no event."""
        if sum(copies for _, copies in chosen) >= sum(self.classes.values()):
            return -inf
        time, hashed, _, _ = chosen[-1][0]
        return time + self.blur * log(HASHES / (hashed + 1))

    def _add(self, stratum: Label, items: Iterable[tuple[Event, int]]) -> None:
        held, characters = self.strata[stratum], 0
        for event, more in items:
            before = held.get(event, 0)
            if before + more > 0:
                held[event] = before + more
                characters += 0 if before else len(event[2])
            elif before:
                del held[event]
                characters -= len(event[2])
                self._cutoffs.pop(stratum, None)  # There is room again.
        self._characters[stratum] += characters

    def _admit(self, steps: Iterable[tuple[Event, int]], change: "Sample") -> None:
        pooled, passed, cutoffs = self._is_pooled, self._passed, self._cutoffs
        for event, step in steps:
            stratum = None if pooled else event[3]
            changed = change.strata[stratum]
            if self.strata[stratum].get(event, 0) + changed.get(event, 0):
                add_to(changed, event, step)
                continue
            key = _hash_and_label(event)
            copies = passed.pop(key, 0) + step
            if step > 0 and event[1] < copies * cutoffs.get(stratum, HASHES):
                add_to(changed, event, copies)
            elif copies > 0:
                passed[key] = copies
        if len(passed) > _MOST_PASSED:
            passed.clear()

    def _quota(self) -> tuple[int, int]:
        """The most events and characters of one stratum."""
        if self.schema.is_timed:
            return MOST_LATEST_EVENTS, MOST_CHARACTERS
        classes = max(1, len(self.classes))
        return max(1, MOST_EVENTS // classes), MOST_CHARACTERS // classes

    def _ranked(self, stratum: Label) -> tuple[list[Event], list[Event]]:
        """The events of a stratum that are within its quota, and the others, by priority."""
        (most, room), held = self._quota(), self.strata[stratum]
        ranked = [event for event in held if len(event[2]) <= room]
        if self.blur:
            ranked.sort(key=lambda event: self.blur * log(event[1] + 1) - event[0])
        elif self.schema.is_timed:
            ranked.sort(key=itemgetter(1))
            ranked.sort(key=itemgetter(0), reverse=True)
        else:
            ranked.sort(key=lambda event: (event[1] / held[event], event[2]))
        kept = bisect_right(list(accumulate([len(event[2]) for event in ranked[:most]])), room)
        return ranked[:kept], ranked[kept:]

    def _cut(self, stratum: Label) -> None:
        (kept, dropped), held = self._ranked(stratum), self.strata[stratum]
        self.strata[stratum] = {event: held[event] for event in kept}
        self._characters[stratum] = sum([len(event[2]) for event in kept])
        if dropped and not self.schema.is_timed:
            self._cutoffs[stratum] = dropped[0][1] / held[dropped[0]]
            self._passed |= {_hash_and_label(event): held[event] for event in dropped}

    def _events(self, batch: Batch) -> Iterable[Event]:
        texts = encode_values(self.schema, batch)
        hashes = np.fromiter(map(crc32, map(str.encode, texts)), np.uint32, len(texts))
        if self.schema.is_timed:  # Events that differ only in their time are sampled apart.
            halves = np.array(batch.times, "<f8").view("<u4")
            hashes ^= (halves[0::2] ^ halves[0::2] >> 16) * np.uint32(0x9E3779B1) + halves[1::2]
        for factor in (0x85EBCA6B, 0xC2B2AE35):  # Checksums of similar texts need mixing.
            hashes = (hashes ^ hashes >> 15) * np.uint32(factor)
        times = batch.times if self.schema.is_timed else repeat(0.0)
        return zip(times, hashes.tolist(), texts, batch.labels)


def encode_values(schema: Schema, batch: Batch) -> list[str]:
    """Each event's values as JSON: a list in the order of the attributes' names.

    A model without a label field is one in Python, which may gain attributes. It gets objects.
    A tenant comes last.
    """
    names = sorted(schema.attributes if schema.label else batch.columns)
    columns: list[Any] = [batch.columns.get(name) or [None] * batch.size for name in names]
    if schema.tenant:
        names, columns = [*names, schema.tenant], [*columns, batch.tenants]
    rows: Iterable[Any] = zip(*columns) if names else repeat((), batch.size)
    if not schema.label:
        rows = ({name: v for name, v in zip(names, row) if v is not None} for row in rows)
    rows = list(rows)
    try:
        return msgspec.json.Encoder().encode_lines(rows).decode().split("\n")[:-1]
    except UnicodeError:  # Text from Python may hold half a surrogate pair.
        return list(map(json.dumps, rows))


def decode_events(schema: Schema, names: Iterable[str], events: Sequence[Event]) -> Batch:
    """The events as a batch with a column for each of the `names`."""
    rows = json.loads(f"[{','.join([event[2] for event in events])}]")
    if schema.label:
        columns = dict(zip(sorted(schema.attributes), map(list, zip(*rows))))
        batch = Batch(len(rows), {name: columns.get(name, []) for name in names})
    else:
        batch = Batch.of(rows, names)
    times = [event[0] for event in events] if schema.is_timed else ()
    place: Any = -1 if schema.label else schema.tenant
    tenants = [row[place] for row in rows] if schema.tenant else ()
    return replace(batch, labels=[event[3] for event in events], times=times, tenants=tenants)
