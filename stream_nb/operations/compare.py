"""Comparing two models on the same labelled events, each predicted before it is learned.

The stored counts and weights have seen those events, so each model's settings learn the latest part
of the log afresh. That needs no scorer and no joiner, and writes nothing.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from typing import NamedTuple, TypedDict

import numpy as np

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Record
from stream_nb.common.values import canonical
from stream_nb.formats.events.headers import TIME_HEADER
from stream_nb.formats.events.source import EventSource
from stream_nb.learning.delay import LabelDelay
from stream_nb.learning.loop import Prequential, Tested
from stream_nb.model.batch import Label
from stream_nb.model.model import Model
from stream_nb.model.scoring import Scoring
from stream_nb.model.vocabulary import ONLY_TENANT
from stream_nb.quality.grader import answers_of
from stream_nb.quality.paired import (
    FEWEST_EVENTS,
    Difference,
    Verdict,
    difference,
    precision_difference,
    verdict,
)
from stream_nb.service.labelled_log import (
    LabelledLog,
    LabelledParser,
    Place,
    Step,
    place_of,
    standing_after,
)
from stream_nb.service.model_topic.records import Origin
from stream_nb.service.model_topic.store import ModelStore, fill, no_model
from stream_nb.service.settings import Settings
from stream_nb.service.topics import ids_differ
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import scan

Records = Callable[[], Iterable[Record]]
"""It reads the part of the log that is compared on, from its start."""


class Grade(NamedTuple):
    label: str | None
    right: bool
    loss: float


class Contender:
    """One side of a comparison: a model that learns the log afresh, and is graded as it goes."""

    def __init__(self, log: LabelledLog, settings: Settings, start: Sequence[int] = ()) -> None:
        """`start` has the offset in each partition at which the model began to learn."""
        self.model, self.scoring = Model(log.schema), log.store.scoring
        self._missing = Counter[str]()
        # Without a half-life, `time` is no part of the stored schema.
        time_field = log.schema.time_field or settings.model_schema.time
        timed = log.schema.model_copy(update={"time": time_field})
        self.timer = LabelledParser(settings, timed.for_reading_times(), source=log.source)
        self.log, self._start = log, dict(enumerate(start))

    def grades(self, records: Records, tenant: str | None = None) -> dict[Place, Grade]:
        """Grades all events, or one tenant's, and gives the grades in the order of the log.

        Events that were taken back are left out, as if they had never been sent.
        """
        places, grades = self._standing(records), dict[Place, Grade]()

        def add_grades(tested: Tested) -> None:
            if tenant:
                tested = tested.select([row for row, t in enumerate(tested.tenants) if t == tenant])
            tested = tested.with_a_model()
            if tested.labels:
                answers, _ = answers_of(tested.scores, tested.labels, self.scoring)
                labels = map(canonical, tested.labels)
                found = map(Grade, labels, answers.right.tolist(), answers.losses.tolist())
                grades.update(zip(tested.tags, found))

        delay, order = LabelDelay(self.timer.schema, self.scoring), list[Place]()
        loop = Prequential(self.model, self.scoring, add_grades, delay=delay)
        for parsed in self.log.read(self._own(records)):
            rows = enumerate(map(place_of, parsed.records))
            served = parsed.batch.relabelled(self._class_of)
            kept = [row for row, place in rows if place in places and not served.retracts(row)]
            kept = [row for row in kept if served.labels[row] is not None]
            batch, events = served.select(kept), [parsed.records[row] for row in kept]
            self._missing.update({name: c.count(None) for name, c in batch.columns.items()})
            if self.scoring.label_delay and not self.log.schema.is_timed:
                batch = replace(batch, times=self.times(events))
            tags = list(map(place_of, events))
            loop.run(batch, tags)
            order += tags
        loop.finish()
        return {place: grades[place] for place in order if place in grades}

    def mostly_missing(self) -> list[str]:
        """The attributes that most of the graded events lack."""
        return [name for name, n in self._missing.items() if 2 * n > self.model.counts.events]

    def times(self, records: Sequence[Record]) -> list[float]:
        """Each event's time. A joined event may lack the time field, but has a header."""
        if not (self.log.schema.is_timed or self.scoring.label_delay):
            return [record.time / 1000 for record in records]
        return [own or sent_at(r) for own, r in zip(self.timer.times(records), records)]

    def _standing(self, records: Records) -> set[Place]:
        """The places of the events that nothing has taken back."""
        steps = (
            Step.of(parsed, row, name, hash(self.log.content(parsed, row)))
            for parsed, row, name in self.log.rows(self._own(records))
        )
        return set(map(place_of, standing_after(steps)))

    def _class_of(self, tenant: str | None, label: Label) -> Label | None:
        return self.log.store.class_maps.latest.served(tenant or ONLY_TENANT, label)

    def _own(self, records: Records) -> Iterator[Record]:
        return (r for r in records() if r.offset >= self._start.get(r.partition, 0))


def sent_at(record: Record) -> float:
    header = record.header(TIME_HEADER) or b""
    return (int(header) if header.isdigit() else record.time) / 1000


MOST_REPLAYED, MOST_COMPARED = 100_000, 10_000


class Grades(TypedDict):
    events: int
    """How many were compared."""
    accuracy: Difference | None
    log_loss: Difference | None
    average_precision: Difference | None
    """For `positive`. It takes two classes, and enough events of that one."""
    positive: str | None
    verdict: Verdict


class ChallengeReport(Grades):
    models: dict[str, str]
    """The model topics of "this" and "other"."""
    ids: dict[str, str]
    label_delay: float | str | None
    mostly_missing: dict[str, list[str]]
    """For "this" and "other", the attributes that most of the events lack."""
    whole_log: bool
    """False if the replay left out older events that a model has learned."""


def challenge(*sides: tuple[Settings, EventSource], tenant: str | None = None) -> ChallengeReport:
    """Compares two sides: first this model, and then the other. `tenant` is one of this model's."""
    (settings, _), (others, _) = sides
    (this, origin), (other, other_origin) = (_contender(*side) for side in sides)
    if origin.topic != other_origin.topic or ids_differ(origin.topic_id, other_origin.topic_id):
        raise StreamNBError(
            f"The models learn from different topics, {origin.topic} and {other_origin.topic}, so "
            "they have no events in common. Give both the same [topics] labeled."
        )
    ids = {"this": this.log.schema.model_id, "other": other.log.schema.model_id}
    is_one = settings.topic("model") == others.topic("model") and ids["this"] == ids["other"]
    if is_one and this.scoring == other.scoring:
        raise StreamNBError(
            f"Both configurations name the model {ids['this']}, and score alike. "
            "STREAM_NB_ variables apply to both."
        )
    # Labels are as late for one model as for the other, whichever configuration says so.
    delay = this.scoring.label_delay or other.scoring.label_delay
    for side in (this, other):
        side.scoring = side.scoring.model_copy(update={"label_delay": delay})
    with Cluster(settings.kafka) as cluster:
        records, whole_log = _latest_records(cluster, this, origin, other_origin)
        grades = compare(this, other, records, tenant)
    return {
        **grades,
        "models": {"this": settings.topic("model"), "other": others.topic("model")},
        "ids": ids,
        "whole_log": whole_log,
        "label_delay": delay,
        "mostly_missing": {"this": this.mostly_missing(), "other": other.mostly_missing()},
    }


def compare(
    this: Contender, other: Contender, records: Records, tenant: str | None = None
) -> Grades:
    others = other.grades(records)
    pairs = [
        (ours, theirs)
        for place, ours in this.grades(records, tenant).items()
        if (theirs := others.get(place)) and theirs.label == ours.label
    ]
    positive = _positive(Counter(ours.label for ours, _ in pairs), this.scoring, other.scoring)
    # The first half is left out: it shows which model learns sooner, not which is better now.
    pairs = pairs[len(pairs) // 2 :][-MOST_COMPARED:]
    found = Grades(
        events=len(pairs),
        accuracy=None,
        log_loss=None,
        average_precision=None,
        positive=positive,
        verdict="too-few",
    )
    if len(pairs) < FEWEST_EVENTS:
        return found
    right = np.array([(ours.right, theirs.right) for ours, theirs in pairs], float).T
    losses = np.array([(ours.loss, theirs.loss) for ours, theirs in pairs]).T
    found["accuracy"] = difference(right[0], right[1], higher_is_better=True)
    found["log_loss"] = difference(losses[0], losses[1], higher_is_better=False)
    if positive is not None:
        hits = np.array([ours.label == positive for ours, _ in pairs])
        # A loss is -log P(label), and the other class has the rest. Rounding keeps ties as ties.
        shares = np.where(hits, np.exp(-losses), -np.expm1(-losses)).round(12)
        found["average_precision"] = precision_difference(shares[0], shares[1], hits)
    found["verdict"] = verdict(found["accuracy"], found["log_loss"], found["average_precision"])
    return found


def _positive(labels: Counter[str | None], *scorings: Scoring) -> str | None:
    """Of two classes, the one that a side names as `positive`, or else the rarer."""
    if len(labels) != 2:
        return None
    rarer_first = sorted(labels, key=lambda label: (labels[label], str(label)))
    places = (scoring.positive_place(rarer_first) for scoring in scorings)
    return rarer_first[next((place for place in places if place is not None), 0)]


def _contender(settings: Settings, source: EventSource) -> tuple[Contender, Origin]:
    with Cluster(settings.kafka) as cluster:
        store = fill(cluster, settings, ModelStore(settings, with_samples=False))
        log = LabelledLog(cluster, settings, store, source=source)
    if not log.origin:
        raise no_model(settings)
    return Contender(log, settings, log.origin.start), log.origin


def _latest_records(cluster: Cluster, this: Contender, *origins: Origin) -> tuple[Records, bool]:
    """The same share of each partition, merged by time, and whether that share is the whole log."""
    name = origins[0].topic
    topic = cluster.topics([name]).get(name)
    if not topic or ids_differ(origins[0].topic_id, topic.id):
        raise StreamNBError(f"The labelled topic {name} was deleted or re-created.")
    firsts, ends = (cluster.offsets(topic.partitions, place) for place in ("first", "stable"))
    begun = {p: min(origin.start_of(p.number) for origin in origins) for p in ends}
    sizes = {p: max(0, end - max(firsts[p], begun[p])) for p, end in ends.items()}
    share = min(1.0, MOST_REPLAYED / max(1, sum(sizes.values())))
    starts = {p: end - round(sizes[p] * share) for p, end in ends.items()}

    def timed(records: Iterator[Record]) -> Iterator[tuple[float, Record]]:
        while batch := list(islice(records, 1000)):
            yield from zip(this.times(batch), batch)

    def records() -> Iterable[Record]:
        scans = [timed(scan(cluster, {p: starts[p]}, {p: ends[p]})) for p in sorted(ends)]
        return (record for _, record in heapq.merge(*scans, key=itemgetter(0)))

    return records, all(starts[p] <= begun[p] for p in ends)
