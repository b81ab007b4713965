"""What is no longer counted leaves the vocabulary, and its symbols can be used again."""

import random

import numpy as np
import pytest

from stream_nb import BadEvent, NaiveBayes
from stream_nb.model.batch import Batch
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from tests.support.models import Comparable, as_batch
from tests.support.strategies import ATTRIBUTES, seeded_events


def model_of(**options):
    return Model(Schema(label="y", attributes={"x": "category"}, tenant="org", **options))


def learn(model, *events, retracts=False):
    """Each event is a tenant, a value and a class. It returns the reasons for any refusals."""
    tenants, values, labels = map(list, zip(*events))
    size = len(events)
    batch = Batch(size, {"x": values}, labels, [0.0] * size, [retracts] * size, (), tenants)
    return [error.reason for error in model.learner.learn(batch)[1].values()]


def names(model):
    """Each tenant's values and classes."""
    tenants = model.counts.vocabulary.tenants
    return {name: (set(own["x"]) - {None}, own.classes) for name, own in tenants.items()}


@pytest.mark.parametrize("half_life", [None, 10])
def test_what_was_erased_retracted_or_refused_is_swept_out(half_life):
    model = model_of(half_life=half_life, limits={"values": 3, "classes": 2, "tenants": 3})
    learn(
        model, ("p", "u", "a"), ("p", "v", "a"), ("p", "w", "b"), ("q", "u", "a"), ("r", "u", "a")
    )
    refused = learn(model, ("p", "over", "a"), ("p", "u", "c"), ("s", "u", "a"))
    assert refused == ["too-many-classes", "too-many-tenants"]
    assert learn(model, ("t", "never", "d"), retracts=True) == ["not-learned"]
    assert not learn(model, ("p", "w", "b"), ("q", "u", "a"), retracts=True)
    model.counts.erase("r")
    model.counts.sharing.sweep()
    assert names(model) == {"p": ({"u", "v"}, ["a"])}
    assert len(model.counts.vocabulary) == 4


@pytest.mark.parametrize("fate", ["refused", "retracted", "erased"])
def test_the_vocabulary_stays_small_by_itself(fate):
    model = model_of(limits={"values": 3} if fate == "refused" else {})
    for start in range(0, 6000, 200):
        events = [("p", str(value), "a") for value in range(start, start + 200)]
        learn(model, *events)
        if fate == "retracted":
            assert not learn(model, *events, retracts=True)
        if fate == "erased":
            model.counts.erase("p")
        assert len(model.counts.vocabulary) < 1500


def test_retractions_of_what_was_never_learned_do_not_fill_the_vocabulary():
    model = Model(Schema(attributes={"x": "text"}))
    for start in range(0, 6000, 200):
        words = list(map(str, range(start, start + 200)))
        assert model.learner.learn(Batch.of_one({"x": words}, "a", 0, retracts=True))[1]
        assert len(model.counts.vocabulary) < 1500


def test_a_change_that_is_still_held_keeps_its_symbols():
    model, expected = model_of(), model_of()
    learn(model, ("p", "u", "a"))
    held = model.counts.of_tenant("p")
    model.counts.erase("p")
    model.counts.sharing.sweep()
    learn(model, ("q", "v", "b"))
    model.counts.merge(held)
    learn(expected, ("p", "u", "a"), ("q", "v", "b"))
    assert Comparable(model.counts) == expected.counts


@pytest.mark.parametrize("options", [{}, {"model": "aode", "half_life": 20}], ids=str)
@pytest.mark.parametrize("classes", [None, list("abcxyz")], ids=["open", "declared"])
def test_symbols_that_are_used_again_do_no_harm(options, classes):
    chance = random.Random(0)
    schema = Schema(
        label="y", attributes=ATTRIBUTES, tenant="org", time="t", classes=classes, **options
    )
    gone = list(seeded_events(chance, 20, "pq", "xyz"))
    kept = as_batch(schema, list(seeded_events(chance, 60, "rqp")))
    used, fresh = Model(schema), Model(schema)
    scorings = Scoring(calibrate=False), Scoring(calibrate=True)
    used.learner.learn(kept[:5])
    used.learner.learn(as_batch(schema, gone))
    for scoring in scorings:
        used.score(kept, scoring)
    assert not used.learner.learn(as_batch(schema, gone, [True] * len(gone)))[1]
    vocabulary, before = used.counts.vocabulary, len(used.counts.vocabulary)
    used.counts.sharing.sweep()
    assert len(vocabulary) < before
    used.learner.learn(kept[5:])
    assert not vocabulary._free

    fresh.learner.learn(kept)
    assert Comparable(used.counts) == fresh.counts
    for scoring in scorings:
        found, expected = used.score(kept, scoring), fresh.score(kept, scoring)
        assert np.array_equal(found.names, expected.names)
        assert found.probabilities == pytest.approx(expected.probabilities, abs=1e-9)


def test_labels_that_are_equal_keep_their_type_for_each_tenant():
    model = NaiveBayes(tenant="t", calibrate=False)
    for tenant, label in (("a", True), ("b", 1)):
        model.learn_one({"t": tenant, "x": "v"}, label)
    copy = model.clone(include_attributes=True)
    assert [repr(copy.predict_one({"t": tenant})) for tenant in "ab"] == ["True", "1"]


def test_a_tenant_whose_events_were_all_taken_back_can_still_be_erased():
    model = NaiveBayes(tenant="t", half_life=5, calibrate=False)
    model.learn_one({"t": "gone", "x": "v"}, "a")
    model.unlearn_one({"t": "gone", "x": "v"}, "a", t=1)
    counts = model._model.counts
    counts.sharing.sweep()
    assert counts.tenants_named() == {"gone"}
    counts.erase("gone")
    assert not counts.tenants_named()


def test_refused_retractions_do_not_fill_the_vocabulary():
    model = NaiveBayes(half_life=5, calibrate=False)
    model.learn_one(dict.fromkeys("abcdefghij", "v"), "a")
    for turn in range(300):
        with pytest.raises(BadEvent):
            model.unlearn_one(dict.fromkeys("abcdefghij", f"v{turn}"), "a", t=99)
    assert len(model._model.counts.vocabulary) < 1100
