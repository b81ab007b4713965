"""Unlearning leaves the model as if the event had never been learned."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb import BadEvent, NaiveBayes
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from tests.support.models import Comparable, as_batch, counts, trained
from tests.support.project import MODEL_F
from tests.support.strategies import ATTRIBUTES, examples, models

F = [({"colour": event["colour"]}, event["y"]) for event in MODEL_F]


def test_model_f_without_blue_a():
    model = trained(F)
    model.unlearn_one({"colour": "Blue"}, "A")
    assert model.predict_proba_one({"colour": "red"})["A"] == pytest.approx(9 / 11)


@given(examples, examples, st.randoms(), models)
@pytest.mark.slow
def test_learning_then_unlearning_restores_the_model(kept, dropped, random, model):
    mixed = random.sample(kept + dropped, len(kept + dropped))
    clean, restored = (trained(e, attributes=ATTRIBUTES, model=model) for e in (kept, mixed))
    for x, y in dropped:
        restored.unlearn_one(x, y)
    assert counts(restored) == counts(clean)


def test_values_classes_and_undeclared_attributes_vanish():
    model, event = trained(F), {"colour": "green", "size": 3}
    model.learn_one(event, "C")
    model.unlearn_one(event, "C")
    assert model.explain(event) == trained(F).explain(event)
    model.learn_one({"size": "large"}, "A")


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ({"colour": "red", "size": 1, "notes": "ok"}, "B"),
        ({"colour": "green", "size": 1, "notes": "ok"}, "A"),
        ({"size": 1, "notes": "ok"}, "A"),
        ({"colour": "red", "size": 9, "notes": "ok"}, "A"),
        ({"colour": "red", "size": 1, "notes": "ok ok ok"}, "A"),
    ],
)
def test_what_was_never_learned_is_refused_and_changes_nothing(x, y):
    model = NaiveBayes({"notes": "text"})
    for size in (1, 2):
        model.learn_one({"colour": "red", "size": size, "notes": "ok"}, "A")
    before = counts(model).copy()
    with pytest.raises(BadEvent, match="no such event"):
        model.unlearn_one(x, y)
    assert counts(model) == before


@given(examples, st.randoms(), models, st.sampled_from([{}, {"values": 3, "pairs": 9}]))
@pytest.mark.slow
def test_a_batch_retracts_as_single_events_do(examples, random, model, limits):
    schema = Schema(label="y", attributes=ATTRIBUTES, model=model, limits=limits)
    log = random.choices(examples, k=30)
    batch = as_batch(schema, log, retractions=[random.random() < 0.4 for _ in log])
    singly, at_once = Model(schema), Model(schema)
    refused = {row for row in range(batch.size) if singly.learner.learn(batch[row : row + 1])[1]}
    delta, errors = at_once.learner.learn(batch)
    assert at_once.counts == Comparable(singly.counts) == delta
    assert errors.keys() == refused
