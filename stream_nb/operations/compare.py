"""Comparing two models on the same labelled events, each predicted before it is learned.

The stored counts and weights have seen those events, so each model's settings learn the latest part
of the log afresh. That needs no scorer and no joiner, and writes nothing.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, TypedDict

import numpy as np

from stream_nb.common.errors import BadEvent, StreamNBError
from stream_nb.common.records import Record
from stream_nb.common.values import canonical
from stream_nb.formats.events.parser import BatchParser, Parsed
from stream_nb.formats.events.source import EventSource
from stream_nb.model.calibration.calibration import slice_size
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.quality.grader import answers_of
from stream_nb.quality.paired import FEWEST_EVENTS, Difference, Verdict, difference, verdict
from stream_nb.service.model_topic.follower import no_model, read_store
from stream_nb.service.model_topic.records import Origin
from stream_nb.service.settings import Settings
from stream_nb.service.topics import ids_differ
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import scan

Place = tuple[int, int]
"""A record's partition and offset."""


class Grade(NamedTuple):
    label: str | None
    right: bool
    loss: float


class Contender:
    def __init__(
        self, schema: Schema, scoring: Scoring, source: EventSource, start: Sequence[int] = ()
    ) -> None:
        """`start` has the offset in each partition at which the model began to learn."""
        self.model, self.scoring = Model(schema), scoring
        self.grades: dict[Place, Grade] = {}
        """In the order of the replay, without the events that were taken back."""
        self._parser = BatchParser(schema, labeled=True, source=source)
        self._start = dict(enumerate(start))
        self._learned: defaultdict[int, list[Place]] = defaultdict(list)

    def test_then_train(self, records: Sequence[Record]) -> None:
        ours = [r for r in records if r.offset >= self._start.get(r.partition, 0)]
        parsed = self._parser.parse(ours)
        rows = self._take_back(parsed)
        if not rows:
            return
        batch = parsed.batch.select(list(rows.values()))
        if self.model.counts.events:
            scores = self.model.test(batch, self.scoring)
            answers, _ = answers_of(scores, batch.labels, self.scoring)
            columns = map(canonical, batch.labels), answers.right.tolist(), answers.losses.tolist()
            self.grades.update(zip(rows, map(Grade, *columns)))
        self.model.learner.learn(batch)

    def _take_back(self, parsed: Parsed) -> dict[Place, int]:
        """Apply the retractions, and return the rows that are left to learn.

        They go first, so that a corrected event is not predicted from its own earlier version.
        One whose event came before the replay began has nothing to take back.
        """
        batch, rows = parsed.batch, dict[Place, int]()
        for row, record in enumerate(parsed.records):
            event = batch.values(row), batch.labels[row], batch.time(row)
            alike = self._learned[hash(repr(event))]
            if not (batch.retractions and batch.retractions[row]):
                alike.append(place := (record.partition, record.offset))
                rows[place] = row
            elif alike and rows.pop(place := alike.pop(), None) is None:
                self.grades.pop(place, None)
                with suppress(BadEvent):  # it was refused, as over the limit of classes
                    self.model.learner.unlearn_one(*event)
        return rows


MOST_REPLAYED, MOST_COMPARED = 100_000, 10_000


class Grades(TypedDict):
    events: int
    """How many were compared."""
    accuracy: Difference | None
    log_loss: Difference | None
    verdict: Verdict


class ChallengeReport(Grades):
    models: dict[str, str]
    """The model topics of "this" and "other"."""
    whole_log: bool
    """False if the replay left out older events that a model has learned."""


def challenge(*sides: tuple[Settings, EventSource]) -> ChallengeReport:
    """Of two sides: this model, and the other."""
    (settings, _), (others, _) = sides
    (this, origin), (other, other_origin) = (_contender(*side) for side in sides)
    if origin.topic != other_origin.topic or ids_differ(origin.topic_id, other_origin.topic_id):
        raise StreamNBError(
            f"The models learn from different topics, {origin.topic} and {other_origin.topic}, so "
            "they have no events in common. Give both the same [topics] labeled."
        )
    if settings.topic("model") == others.topic("model") and this.scoring == other.scoring:
        raise StreamNBError(
            f"Both configurations name the model in {settings.topic('model')}. Give the other its "
            "own `name` or [topics] model. STREAM_NB_ variables apply to both."
        )
    with Cluster(settings.kafka) as cluster:
        records, whole_log = _latest_records(cluster, origin, other_origin)
        grades = compare(this, other, records)
    models = {"this": settings.topic("model"), "other": others.topic("model")}
    return {**grades, "models": models, "whole_log": whole_log}


def compare(this: Contender, other: Contender, records: Iterator[Record]) -> Grades:
    def next_slice() -> list[Record]:
        known = (side.model.remembered_events() for side in (this, other))
        # A model that has not begun yet must not hold the other to one event at a time.
        return list(islice(records, slice_size(min(filter(None, known), default=0))))

    while batch := next_slice():
        this.test_then_train(batch)
        other.test_then_train(batch)
    pairs = [
        (ours.right, theirs.right, ours.loss, theirs.loss)
        for place, ours in this.grades.items()
        if (theirs := other.grades.get(place)) and theirs.label == ours.label
    ]
    # The first half is left out: it shows which model learns sooner, not which is better now.
    pairs = pairs[len(pairs) // 2 :][-MOST_COMPARED:]
    if len(pairs) < FEWEST_EVENTS:
        return {"events": len(pairs), "accuracy": None, "log_loss": None, "verdict": "too-few"}
    right, other_right, loss, other_loss = np.array(pairs, float).T
    accuracy = difference(right, other_right, higher_is_better=True)
    log_loss = difference(loss, other_loss, higher_is_better=False)
    return {
        "events": len(pairs),
        "accuracy": accuracy,
        "log_loss": log_loss,
        "verdict": verdict(accuracy, log_loss),
    }


def _contender(settings: Settings, source: EventSource) -> tuple[Contender, Origin]:
    with Cluster(settings.kafka) as cluster:
        store = read_store(cluster, settings)
    if not store.origin:
        raise no_model(settings)
    return Contender(store.schema, settings.scoring, source, store.origin.start), store.origin


def _latest_records(cluster: Cluster, *origins: Origin) -> tuple[Iterator[Record], bool]:
    """The same share of each partition, merged by time; and whether that share is all."""
    name = origins[0].topic
    topic = cluster.topics([name]).get(name)
    if not topic or ids_differ(origins[0].topic_id, topic.id):
        raise StreamNBError(f"The labelled topic {name} was deleted or re-created.")
    firsts, ends = (cluster.offsets(topic.partitions, place) for place in ("first", "stable"))
    begun = {
        p: min(o.start[p.number] if p.number < len(o.start) else 0 for o in origins) for p in ends
    }
    sizes = {p: max(0, end - max(firsts[p], begun[p])) for p, end in ends.items()}
    share = min(1.0, MOST_REPLAYED / max(1, sum(sizes.values())))
    starts = {p: end - round(sizes[p] * share) for p, end in ends.items()}
    scans = [scan(cluster, {p: starts[p]}, {p: ends[p]}) for p in sorted(ends)]
    merged = heapq.merge(*scans, key=lambda record: record.time)
    return (r for r in merged if r.value is not None), all(starts[p] <= begun[p] for p in ends)
