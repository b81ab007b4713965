"""Order, batching and splitting change nothing; the fast paths equal the plain ones."""

from random import Random

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.formats.events.reader import EventReader
from stream_nb.formats.stored.counts import StoredCounts, restore_counts, store_counts
from stream_nb.learning.loop import Prequential
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.model.weights import PLAIN
from tests.support.models import Comparable, as_batch, counts, trained
from tests.support.strategies import ATTRIBUTES, alphas, examples, models, seeded_events

SCHEMA = Schema(label="y", attributes=ATTRIBUTES)
VARIANTS = [
    {},
    {"half_life": 3, "time": "t"},
    {"model": "aode", "classes": list("abcd")},
    {"model": "aode", "limits": {"pairs": 15}},
    {"model": "aode", "half_life": 0.05, "time": "t"},
]
cuts = st.integers(0, 25)


@given(examples, st.randoms())
def test_order_does_not_change_the_counts(examples, random):
    shuffled = random.sample(examples, len(examples))
    first, second = (trained(e, attributes=ATTRIBUTES) for e in (examples, shuffled))
    assert counts(first) == counts(second)


@given(examples, cuts, models)
def test_splitting_and_merging_does_not_change_the_counts(examples, cut, model):
    left, right, whole = (
        trained(e, attributes=ATTRIBUTES, model=model)
        for e in (examples[:cut], examples[cut:], examples)
    )
    assert counts(left.merge(right)) == counts(whole)


@given(examples, cuts, st.sampled_from([{}, {"classes": 2, "values": 3, "pairs": 15}]), models)
def test_batches_learn_what_single_events_do_also_at_the_limits(examples, cut, limits, model):
    schema = Schema(label="y", attributes=ATTRIBUTES, limits=limits, model=model)
    singly, in_batches, from_deltas = Model(schema), Model(schema), Model(schema)
    events = as_batch(schema, examples).in_parts(1)
    refused = sum(len(singly.learner.learn(event)[1]) for event in events)
    for part in (examples[:cut], examples[cut:]):
        delta, errors = in_batches.learner.learn(as_batch(schema, part))
        from_deltas.counts.merge(restore_counts(store_counts(delta), from_deltas.counts))
        refused -= len(errors)
    assert singly.counts == Comparable(in_batches.counts) == from_deltas.counts
    assert refused == 0


@settings(max_examples=150)
@given(
    examples,
    examples,
    alphas,
    st.sampled_from([None, 0.3]),
    st.sampled_from(VARIANTS),
    st.sampled_from([1, 30]),
    st.booleans(),
)
@pytest.mark.slow
def test_any_batches_score_as_single_events_do(
    examples, queries, alpha, threshold, variant, repeats, calibrate
):
    assert_scored_alike(examples, queries, variant, calibrate, alpha, threshold, repeats)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
@pytest.mark.parametrize("calibrate", [False, True])
def test_batches_score_as_single_events_do(variant, calibrate):
    seeded = list(seeded_events(Random(0), 25))
    assert_scored_alike(seeded[:20], seeded[20:], variant, calibrate)


def assert_scored_alike(
    examples, queries, variant, calibrate, alpha=1.0, threshold=None, repeats=30
):
    schema = Schema(label="y", attributes=ATTRIBUTES, **variant)
    model = Model(schema)
    scoring = Scoring(alpha=alpha, positive="b", threshold=threshold, calibrate=calibrate)
    batch = as_batch(schema, [(x | {"t": t}, y) for t, (x, y) in enumerate(examples)])
    Prequential(model, scoring).run(batch)
    before = Comparable(model.counts).copy()
    scores = model.score(as_batch(SCHEMA, queries * repeats), scoring, explain=True)
    unexplained = model.score(as_batch(SCHEMA, queries * repeats), scoring)
    assert unexplained.probabilities == pytest.approx(scores.probabilities)
    winners = scoring.predictions(scores)
    for row, (x, _) in enumerate(queries):
        values = EventReader(SCHEMA).values(x)
        single = list(model.of(None).probabilities(values, scoring).values())
        assert single == pytest.approx(scores.probabilities[row])
        assert sum(single) == pytest.approx(1)
        why = model.of(None).explain(values, scoring)
        assert why.prediction == winners[row]
        assert why.skipped == [name for name in ATTRIBUTES if not scores.used[name][row]]
        for label, score in zip(scores.classes, scores.scores[row]):
            evidence = sum(logs[label] for logs in why.evidence.values())
            assert why.prior[label] + evidence == pytest.approx(score)
    assert model.counts == before


@given(examples)
def test_counts_survive_storage_exactly(examples):
    original = counts(trained(examples, attributes=ATTRIBUTES))
    text = msgspec.json.encode(store_counts(original.counts))
    stored = msgspec.json.decode(text, type=StoredCounts)
    assert restore_counts(stored, Model(SCHEMA).counts) == original


@given(examples, st.randoms(), st.sampled_from([0.3, 2, 50]), st.sampled_from([0.5, 1.0]))
def test_scoring_in_turn_is_testing_then_training_one_by_one(examples, random, half_life, alpha):
    kinds = {name: ATTRIBUTES[name] for name in ("colour", "shape", "size", "weight")}
    schema = Schema(label="y", attributes=kinds, half_life=half_life, time="t")
    model, scoring = Model(schema), Scoring(alpha=alpha, calibrate=False)
    sizes = [None, 1000, 1000.5, 1003, 990.25]
    timed = [
        (x | {"t": t / 4 + random.randrange(3), "size": random.choice(sizes)}, y)
        for t, (x, y) in enumerate([({"colour": "red"}, y) for y in "abc"] + examples)
    ]
    batch = as_batch(schema, timed)
    model.learner.learn(batch[:3])
    assert model.reach(batch[3:], PLAIN, with_past=True) >= len(examples)
    scores = model.score(batch[3:], scoring, learned=np.ones(len(examples), bool))
    for row, in_turn in enumerate(scores.probabilities, 3):
        single = model.of(None).probabilities(batch.values(row), scoring)
        assert list(single.values()) == pytest.approx(in_turn, abs=1e-5)
        model.learner.learn(batch[row : row + 1])
