"""Trees are one more term, so all that holds for the weights holds for them."""

import base64
import json
import pickle
import random
from copy import deepcopy
from functools import cache

import numpy as np
import pandas as pd
import pytest

from consumers.scorer import Scorer
from consumers.trainer import Trainer
from stream_nb import NaiveBayes, StreamNBError
from stream_nb.formats.events.headers import RETRACT_HEADER
from stream_nb.service.settings import Settings
from stream_nb.sklearn import NaiveBayesClassifier
from tests.model.test_calibration import loss
from tests.support.driver import Driver
from tests.support.models import trained_at_once

KINDS = {"p": "number", "q": "histogram", "plan": "category"}
QUERY = {"p": 0.6, "q": -0.6, "plan": "silver"}


def points(size, seed=0):
    chance = random.Random(seed)
    for _ in range(size):
        p, q = (round(chance.uniform(-1, 1), 2) for _ in "pq")
        yield {"p": p, "q": q, "plan": chance.choice(["silver", "golden"])}


def numbers(size, seed=0):
    """Neither number says anything alone."""
    return [(x, "ab"[x["p"] * x["q"] > 0]) for x in points(size, seed)]


def three_classes(size, seed=0):
    return [(x, "c" if x["plan"] == "golden" else y) for x, y in numbers(size, seed)]


def categories(size, seed=0):
    """The number only makes the events differ, since a sample holds equal ones once."""
    chance = random.Random(seed)
    events = [dict(zip("rs", chance.choices("uv", k=2))) for _ in range(size)]
    return [(x | {"noise": chance.random()}, "ab"[x["r"] == x["s"]]) for x in events]


def with_trees(examples, **options):
    return trained_at_once(examples, calibrate=True, trees=True, **options)


@cache
def _grown():
    return with_trees(numbers(300), attributes=KINDS)


@pytest.fixture
def model():
    """A copy of one model, since growing its trees takes most of a test's time."""
    assert _grown()._model.weights.trees
    return _grown().clone(include_attributes=True)


@pytest.fixture(autouse=True)
def no_fit_fails(caplog):
    """A fit that fails only leaves a warning and the earlier weights."""
    yield
    assert not [line for line in caplog.get_records("call") if "failed" in line.getMessage()]


def assert_adds_up(why):
    assert sum(why.probabilities.values()) == pytest.approx(1)
    for label, score in why.scores.items():
        evidence = sum(logs[label] for logs in why.evidence.values())
        assert why.prior[label] + evidence == pytest.approx(score, abs=1e-9)


@pytest.mark.parametrize("stream", [numbers, categories, three_classes])
def test_they_learn_what_only_attributes_together_say(stream):
    fresh = stream(300, seed=1)
    assert loss(with_trees(stream(400)), fresh) < 0.2
    assert loss(trained_at_once(stream(400), calibrate=True), fresh) > 0.3


def test_an_explanation_adds_up_and_names_the_attributes_that_act_together(model):
    for x in points(5, seed=1):
        why = model.explain(x)
        assert_adds_up(why)
        assert why.probabilities == pytest.approx(model.predict_proba_one(x))
    moves = {name: logs["a"] - logs["b"] for name, logs in model.explain(QUERY).evidence.items()}
    assert moves.keys() == KINDS.keys()
    assert moves["p"] + moves["q"] > 2 > abs(moves["plan"])


@pytest.mark.parametrize("gap", [{"p": None}, {"q": "NA"}, {"plan": "new"}, dict.fromkeys(KINDS)])
def test_an_explanation_lists_nothing_for_a_skipped_attribute(model, gap):
    why = model.explain(QUERY | gap)
    assert (why.skipped, why.evidence.keys()) == (list(gap), KINDS.keys() - gap.keys())
    assert_adds_up(why)


def test_exports_and_pickles_score_as_before(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = NaiveBayes.load(tmp_path / "model.json")
    for copy in (loaded, pickle.loads(pickle.dumps(model)), deepcopy(model)):
        assert copy.trees
        for x in points(3, seed=1):
            assert copy.explain(x) == model.explain(x)


@pytest.mark.parametrize("labels", [(False, True), (2.5, 1)], ids=str)
def test_labels_of_any_type_survive_an_export(labels, tmp_path):
    model = with_trees((x, labels[y == "b"]) for x, y in categories(200))
    event = {"r": "v", "s": "v"}
    model.save(tmp_path / "model.json")
    found = NaiveBayes.load(tmp_path / "model.json").predict_proba_one(event)
    assert list(found.values()) == pytest.approx(list(model.predict_proba_one(event).values()))
    assert model.predict_one(event) == labels[1]


def test_stored_trees_hold_no_value_of_a_category(tmp_path):
    with_trees(three_classes(250)).save(tmp_path / "model.json")
    stored = json.loads((tmp_path / "model.json").read_text())
    trees = stored["weights"]["trees"]
    asked = {trees["inputs"][place][0] for tree in trees["questions"] for place, _ in tree}
    assert "plan" in asked
    held = json.dumps(stored["weights"]).encode() + base64.b64decode(trees["leaves"])
    assert b"golden" not in held and b"silver" not in held


@pytest.mark.parametrize(
    "damage",
    [
        {"leaves": ""},
        {"questions": []},
        {"usual": []},
        {"inputs": [], "usual": []},
        {"inputs": [["plan", "evidence", 2]] * 3},
    ],
    ids=str,
)
def test_damaged_trees_are_refused(model, damage, tmp_path):
    model.save(path := tmp_path / "model.json")
    stored = json.loads(path.read_text())
    stored["weights"]["trees"] |= damage
    path.write_text(json.dumps(stored))
    with pytest.raises(StreamNBError, match="the trees cannot be read"):
        NaiveBayes.load(path)


def test_missing_values_and_constant_columns_do_no_harm():
    chance, constants = random.Random(1), {"one": 1.0, "same": "x", "never": None}
    gappy = [
        ({name: value for name, value in x.items() if chance.random() < 0.9} | constants, y)
        for x, y in numbers(400)
    ]
    model = with_trees(gappy, attributes=KINDS | {"never": "number"})
    assert loss(model, numbers(300, seed=1)) < 0.3
    assert_adds_up(model.explain(QUERY | {"one": 2.0, "never": 1.0}))


@pytest.mark.parametrize("x", [{"one": 1.0}, {"same": "x"}, {"never": None}], ids=str)
def test_with_nothing_to_go_by_the_classes_keep_their_shares(x):
    model = with_trees((x | {"key": f"k{n}"}, "aaab"[n % 4]) for n in range(240))
    assert "trees" in model._model.weights.terms
    assert model.predict_proba_one(x) == pytest.approx({"a": 0.75, "b": 0.25}, abs=0.02)


@pytest.mark.parametrize("label", ["A", "c"])
def test_a_new_class_does_no_harm_before_or_after_the_next_fit(model, label):
    model.learn_one({"p": 0.0, "q": 0.0, "plan": "new"}, label)
    unfitted = model._model.of(None).explain(QUERY, model._scoring())
    for why in (unfitted, model.explain(QUERY)):
        assert why.prediction == "a" and why.probabilities["a"] > 0.8
        assert_adds_up(why)


def test_a_declared_class_that_never_came_does_no_harm(model):
    declared = with_trees(numbers(300), attributes=KINDS, classes=["0", "a", "ab", "b"])
    found = declared.predict_proba_one(QUERY)
    expected = model.predict_proba_one(QUERY) | {"0": 0, "ab": 0}
    assert found == pytest.approx(expected, abs=0.02)


def test_an_attribute_that_comes_or_goes_does_no_harm(model):
    event, before = QUERY | {"extra": 3, "added": "x"}, model.predict_proba_one(QUERY)
    model.learn_one(event, "a")
    assert model.predict_proba_one(event) == pytest.approx(before, abs=0.01)
    assert_adds_up(model.explain(event))
    grown_with_it = with_trees([*numbers(300), (event, "a")])
    grown_with_it.unlearn_one(event, "a")
    assert grown_with_it.predict_one(event) == "a"
    assert_adds_up(grown_with_it.explain(event))


def test_a_number_that_comes_back_as_a_category_does_no_harm():
    number, category = (QUERY | {"extra": value} for value in (3, "large"))
    model = with_trees([*numbers(300), (number, "a")])
    model.unlearn_one(number, "a")
    model.learn_one(category, "a")
    assert model.predict_one(category) == "a"
    assert_adds_up(model.explain(category))


def test_they_learn_with_a_half_life():
    model = with_trees(numbers(400), half_life=200)
    assert loss(model, numbers(300, seed=1)) < 0.25
    assert_adds_up(model.explain(QUERY))


@pytest.mark.parametrize(("size", "classes"), [(330, 11), (199, 2)])
def test_with_many_classes_or_few_events_the_weights_work_alone(size, classes):
    examples = [(x, int((x["p"] + 1) * 20) % classes) for x in points(size)]
    without = trained_at_once(examples, calibrate=True)
    assert with_trees(examples).explain(QUERY) == without.explain(QUERY)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"tenant": "org"}, "not for tenants"), ({"calibrate": False}, "need calibrate")],
)
def test_tenants_and_plain_scores_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        NaiveBayes(trees=True, **options)
    with pytest.raises(ValueError, match=message):
        Settings(label="y", attributes=KINDS, trees=True, **options)


def test_the_estimator_of_scikit_learn_takes_trees(model):
    events, labels = zip(*numbers(300))
    estimator = NaiveBayesClassifier(KINDS, calibrate=True, trees=True)
    found = estimator.fit(pd.DataFrame(events), labels).predict_proba(pd.DataFrame([QUERY]))
    assert found[0] == pytest.approx(list(model.predict_proba_one(QUERY).values()))


def labelled(examples):
    return [x | {"y": y} for x, y in examples]


def taught(*partitions):
    driver = Driver(Settings(label="y", attributes=KINDS, calibrate=True, trees=True))
    for partition, events in enumerate(partitions):
        driver.restart()
        driver.run(Trainer, events, partition)
    driver.idle()
    return driver


def served(driver):
    outputs = driver.run(Scorer, list(points(20, seed=1))).outputs
    return np.array([json.loads(output.value)["probabilities"]["a"] for output in outputs])


def test_any_order_and_partitioning_give_the_same_scores():
    events = labelled(numbers(300))
    by_class = sorted(events, key=lambda event: event["y"])
    whole, apart = taught(events), taught(by_class[200:], by_class[:100], by_class[100:200])
    assert whole.store().weights.latest.trees
    assert served(apart) == pytest.approx(served(whole), abs=1e-6)


def test_retracting_bad_labels_restores_the_trees():
    driver = taught(labelled(numbers(300)))
    clean, bad = served(driver), [x | {"y": "ba"[y == "b"]} for x, y in numbers(200, seed=2)]
    driver.run(Trainer, bad, 1)
    driver.idle()
    assert served(driver) != pytest.approx(clean, abs=0.2)
    driver.run(Trainer, bad, 1, headers=[(RETRACT_HEADER, b"")])
    driver.idle()
    assert served(driver) == pytest.approx(clean, abs=1e-6)


@pytest.mark.slow
def test_why_and_verify_recompute_predictions_of_earlier_trees(project):
    kinds = "\n".join(f'{name} = "{kind}"' for name, kind in KINDS.items())
    project.configure(f'label = "y"\ncalibrate = true\ntrees = true\n[attributes]\n{kinds}')
    project.train(labelled(numbers(300)))
    [first] = project.score([QUERY | {"id": "first"}])
    assert first["probabilities"]["a"] > 0.9
    project.train([x | {"y": "ba"[y == "b"]} for x, y in numbers(200, seed=2)])
    project.score([QUERY | {"id": "second"}])

    why = project.json("why", "first")
    assert why["today"]["probabilities"]["a"] < 0.9
    evidence = {c: sum(logs[c] for logs in why["evidence"].values()) for c in "ab"}
    odds = np.exp(why["prior"]["a"] + evidence["a"] - why["prior"]["b"] - evidence["b"])
    assert odds / (1 + odds) == pytest.approx(first["probabilities"]["a"])
    assert "2 predictions recomputed" in project.run("verify").stdout
