"""Faults that users of other projects met, each with the right value."""

import json
import math

import pytest
from river import evaluate, metrics

from stream_nb import NaiveBayes
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from tests.support.models import as_batch, counts, trained
from tests.support.project import MODEL_F

F = [({"colour": event["colour"]}, event["y"]) for event in MODEL_F]
RED = {"colour": "red"}
NUMBERS = [(1, "A"), (2, "A"), (8, "B"), (9, "B")]


def p_a(model, event):
    return model.predict_proba_one(event)["A"]


def test_an_unseen_value_gives_the_prior():  # scikit-learn 16028
    assert p_a(trained(F), {"colour": "green"}) == pytest.approx(3 / 4)


def test_a_class_may_appear_late():  # scikit-learn 10680
    model = trained([*F, ({"colour": "green"}, "C")])
    expected = {"A": 0.4, "B": 0.2, "C": 0.4}
    assert model.predict_proba_one({"colour": "green"}) == pytest.approx(expected)


def test_one_class_is_enough():  # scikit-learn 17926
    assert p_a(trained(F[:1]), {"colour": "blue"}) == 1


def test_a_declared_class_never_seen():  # scikit-learn 13232
    probabilities = trained(F, classes=["A", "B", "C"]).predict_proba_one(RED)
    as_json = json.loads(json.dumps(probabilities, allow_nan=False))
    assert as_json == pytest.approx({"A": 27 / 32, "B": 5 / 32, "C": 0})


def test_the_prior_counts_once_with_mixed_kinds():  # scikit-learn 15077
    model = trained([(x | {"t": "ok"}, y) for x, y in F], attributes={"t": "text"})
    assert p_a(model, RED | {"t": "ok"}) == pytest.approx(27 / 32)


@pytest.mark.parametrize("alpha", [0, 1])
def test_a_huge_column_does_not_drown_a_small_one(alpha):  # scikit-learn 24732
    rows = [(2, 1e9, "A"), (2, -1e9, "A"), (7, 1e9, "B"), (7, -1e9, "B")]
    model = trained([({"x": x, "noise": noise}, y) for x, noise, y in rows], alpha=alpha)
    assert p_a(model, {"x": 2.1, "noise": 1e9}) > 0.9


@pytest.mark.parametrize(("unit", "shift"), [(1e-12, 0), (1e-90, 0), (1e90, 0), (1, 1e12)])
def test_units_do_not_matter(unit, shift):  # scikit-learn 5314
    plain = trained(({"x": x}, y) for x, y in NUMBERS)
    scaled = trained(({"x": x * unit + shift}, y) for x, y in NUMBERS)
    assert p_a(scaled, {"x": 3 * unit + shift}) == pytest.approx(p_a(plain, {"x": 3}), abs=1e-12)


def test_one_batch_is_the_same_model():  # scikit-learn 14054
    examples = [({"x": x}, y.lower()) for x, y in NUMBERS]
    model = Model(Schema(label="y", attributes={"x": "number"}))
    model.learner.learn(as_batch(model.schema, examples))
    assert model.counts == counts(trained(examples))


def test_scoring_changes_nothing():  # River 195
    model = trained([(x | {"t": "ok"}, y) for x, y in F], attributes={"t": "text"})
    before = counts(model).copy()
    for _ in range(100):
        model.predict_proba_one({"t": "unknown", "field": 1})
    assert counts(model) == before
    assert list(model.explain(RED).evidence) + model.explain(RED).skipped == ["colour", "t"]


@pytest.mark.parametrize("gap", [None, math.nan])
@pytest.mark.parametrize("declared", [None, {"n": "number"}])
def test_a_number_that_is_always_missing(gap, declared):  # River 1552
    model = trained([(x | {"n": gap}, y) for x, y in F], attributes=declared)
    assert p_a(model, RED | {"n": gap}) == p_a(model, RED | {"n": 1}) == pytest.approx(27 / 32)


def test_many_attributes_do_not_underflow():  # River 475
    model = trained((dict.fromkeys(range(2000), x["colour"]), y) for x, y in F)
    assert p_a(model, dict.fromkeys(range(2000), "red")) == pytest.approx(1)


def test_a_split_model():  # Beaver 8
    assert p_a(trained(F[:2]).merge(trained(F[2:])), RED) == pytest.approx(27 / 32)


def test_metrics_work_with_any_labels():  # Chantilly 24
    stream = [({"leaf": "lobed"}, "oak"), ({"leaf": "toothed"}, "elm")] * 20
    model, both = NaiveBayes(calibrate=False), metrics.Accuracy() + metrics.CrossEntropy()
    accuracy, loss = evaluate.progressive_val_score(stream, model, both).get()
    assert accuracy > 0.9
    assert 0 < loss < 0.5


def test_save_and_load_halfway(tmp_path):  # Vowpal Wabbit 641
    trained(F[:2]).save(tmp_path / "f.json")
    model = NaiveBayes.load(tmp_path / "f.json")
    for x, y in F[2:]:
        model.learn_one(x, y)
    assert p_a(model, RED) == pytest.approx(27 / 32)
