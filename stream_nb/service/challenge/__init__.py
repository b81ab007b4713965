"""Comparing two models on the same labelled events, each predicted before it is learned.

The stored counts and weights have seen those events, so each model's settings learn the latest part
of the log afresh. That needs no scorer and no joiner, and writes nothing.
"""

import heapq
from collections.abc import Iterator
from itertools import islice
from typing import TypedDict

import numpy as np

from stream_nb.common.errors import StreamNBError
from stream_nb.common.records import Record
from stream_nb.formats.source import EventSource
from stream_nb.model.calibration import slice_size
from stream_nb.quality.paired import FEWEST_EVENTS, Difference, Verdict, difference, verdict
from stream_nb.service.challenge.contender import Contender
from stream_nb.service.settings import Settings
from stream_nb.service.state.follower import no_model, read_store
from stream_nb.service.state.records import Origin
from stream_nb.service.topic_ids import ids_differ
from stream_nb.transport.cluster import Cluster
from stream_nb.transport.scan import scan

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
