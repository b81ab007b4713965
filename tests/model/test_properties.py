"""Order, batching and splitting change nothing; the fast paths equal the plain ones."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb import BadEvent
from stream_nb.model import Model
from stream_nb.parsing import EventReader
from stream_nb.posterior import Scoring
from stream_nb.schema import Schema
from stream_nb.stored import StoredCounts
from tests.support.models import as_batch, counts, trained
from tests.support.strategies import ATTRIBUTES, alphas, examples

SCHEMA = Schema(label="y", attributes=ATTRIBUTES)
cuts = st.integers(0, 25)


@given(examples, st.randoms())
def test_order_does_not_change_the_counts(examples, random):
    shuffled = random.sample(examples, len(examples))
    first, second = (trained(e, attributes=ATTRIBUTES) for e in (examples, shuffled))
    assert counts(first) == counts(second)


@given(examples, cuts)
def test_splitting_and_merging_does_not_change_the_counts(examples, cut):
    left, right, whole = (
        trained(e, attributes=ATTRIBUTES) for e in (examples[:cut], examples[cut:], examples)
    )
    assert counts(left.merge(right)) == counts(whole)


@given(examples, cuts, st.sampled_from([{}, {"classes": 2, "values": 3}]))
def test_batches_learn_what_single_events_do_also_at_the_limits(examples, cut, limits):
    schema = Schema(label="y", attributes=ATTRIBUTES, limits=limits)
    singly, in_batches, from_deltas = Model(schema), Model(schema), Model(schema)
    refused = 0
    for x, y in examples:
        try:
            singly.learn_one(EventReader(schema).values(x), y)
        except BadEvent:
            refused += 1
    for part in (examples[:cut], examples[cut:]):
        delta, errors = in_batches.learn(as_batch(schema, part))
        from_deltas.counts.merge(delta)
        refused -= len(errors)
    assert singly.counts == in_batches.counts == from_deltas.counts
    assert refused == 0


@given(examples, examples, alphas, st.sampled_from([None, 0.3]))
def test_batches_score_as_single_events_do(examples, queries, alpha, threshold):
    model, scoring = Model(SCHEMA), Scoring(alpha=alpha, positive="b", threshold=threshold)
    model.learn(as_batch(SCHEMA, examples))
    before = copy.deepcopy(model.counts)
    scores = model.score(as_batch(SCHEMA, queries), alpha, explain=True)
    winners = scoring.decide_rows(scores.classes, scores.probabilities)
    for row, (x, _) in enumerate(queries):
        single = model.explain(EventReader(SCHEMA).values(x), scoring)
        assert list(single.probabilities.values()) == pytest.approx(scores.probabilities[row])
        assert sum(single.probabilities.values()) == pytest.approx(1)
        assert single.prediction == scores.classes[winners[row]]
        assert single.skipped == [name for name, used in scores.used.items() if not used[row]]
        for name, logs in single.evidence.items():
            assert list(logs.values()) == pytest.approx(scores.evidence[name][row])
    assert model.counts == before


@given(examples)
def test_counts_survive_storage_exactly(examples):
    original = counts(trained(examples, attributes=ATTRIBUTES))
    stored = StoredCounts.of(original).model_dump_json()
    assert StoredCounts.model_validate_json(stored).counts() == original
