import json
import math
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from river import checks, datasets, evaluate, metrics, preprocessing
from sklearn.naive_bayes import CategoricalNB

from stream_nb import BadEvent, NaiveBayes, StreamNBError
from stream_nb.formats.stored.versions import FORMAT
from stream_nb.offline.passengers import passengers, write_csv
from tests.support import PASSENGERS
from tests.support.models import counts, trained, trained_at_once

ROW_1000 = {"class": "3rd class", "age": "adults", "sex": "man"}
FIRST_1000 = [({k: p[k] for k in ROW_1000}, p["survived"]) for p in passengers()[:1000]]


@pytest.mark.slow
def test_passes_rivers_checks():
    checks.check_estimator(NaiveBayes(calibrate=False))


@pytest.mark.parametrize("calibrate", [False, True])
def test_passes_rivers_checks_on_a_few_events(calibrate, monkeypatch):
    few = [list(datasets.Phishing().take(15))]
    monkeypatch.setattr(checks, "_yield_datasets", lambda _, scale=1: few)
    checks.check_estimator(NaiveBayes(calibrate=calibrate))


@pytest.mark.parametrize("calibrate", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_works_in_a_river_pipeline(calibrate):
    pipeline = preprocessing.StandardScaler() | NaiveBayes(calibrate=calibrate)
    accuracy = evaluate.progressive_val_score(datasets.Phishing(), pipeline, metrics.Accuracy())
    assert accuracy.get() > 0.85


@pytest.mark.parametrize("alpha", [0.1, 1, 3])
def test_equals_scikit_learn(alpha):
    rng = np.random.default_rng(1)
    x, y = rng.integers(0, [2, 5, 9], (400, 3)), rng.integers(0, 4, 400)
    rows = [dict(zip("abc", row)) for row in x]
    model = trained(zip(rows, y), attributes=dict.fromkeys("abc", "category"), alpha=alpha)
    ours = [list(model.predict_proba_one(row).values()) for row in rows]
    theirs = CategoricalNB(alpha=alpha).fit(x, y).predict_proba(x)
    np.testing.assert_allclose(ours, theirs, atol=1e-9, rtol=0)


def test_the_prior_enters_as_its_logarithm():
    answer = trained_at_once(FIRST_1000, alpha=0).explain(ROW_1000)
    assert answer.scores == pytest.approx({"yes": -3.5628659193, "no": -1.1837320183}, abs=1e-9)
    assert answer.probabilities["no"] == pytest.approx(0.9152222574, abs=1e-9)
    assert answer.prior["no"] == math.log(0.604)
    assert answer.scores["no"] == pytest.approx(
        answer.prior["no"] + sum(logs["no"] for logs in answer.evidence.values())
    )


def test_the_sample_file_is_the_generated_one(tmp_path):
    write_csv(tmp_path / "p.csv")
    with open(PASSENGERS) as committed:  # noqa: PTH123
        assert (tmp_path / "p.csv").read_text() == committed.read()
    assert len(passengers()) == 1316


def test_an_empty_model_predicts_nothing():
    assert (NaiveBayes().predict_one({"a": 1}), NaiveBayes().predict_proba_one({})) == (None, {})


def test_zero_counts_rule_out_and_all_zero_gives_the_prior():
    examples = [({"a": "x", "b": "p"}, "A")] * 3 + [({"a": "y", "b": "q"}, "B")]
    model = trained(examples, alpha=0)
    assert model.predict_proba_one({"a": "y"}) == {"A": 0, "B": 1}
    assert model.predict_proba_one({"a": "y", "b": "p"}) == pytest.approx({"A": 0.75, "B": 0.25})


def test_a_class_that_never_had_the_attribute_gets_a_uniform_likelihood():
    model = trained([({"a": "x"}, "A"), ({"a": "y"}, "A"), ({}, "B")], alpha=0)
    assert model.explain({"a": "x"}).evidence["a"]["B"] == math.log(1 / 2)


@pytest.mark.parametrize("labels", ["ab", "ba"])
def test_ties_break_by_class_name(labels):
    assert trained([({"a": "x"}, label) for label in labels]).predict_one({"a": "x"}) == "a"


@pytest.mark.parametrize("labels", [(True, False), (1, 2), ("A", "a"), (0.5, "0.5")])
def test_labels_come_back_as_they_were_given(labels, tmp_path):
    trained(zip(({"a": "x"}, {"a": "y"}), labels)).save(tmp_path / "m.json")
    answers = [NaiveBayes.load(tmp_path / "m.json").predict_one({"a": v}) for v in "xy"]
    assert [(a, type(a)) for a in answers] == [(label, type(label)) for label in labels]


def test_a_bad_event_changes_nothing():
    model = trained([({"a": "x", "n": 1}, "A")], classes=["A", "B"])
    for x, y in [({"a": "y", "n": "many"}, "A"), ({"a": ["y"]}, "A"), ({}, "C"), ({}, None)]:
        with pytest.raises(BadEvent):
            model.learn_one(x, y)
    assert counts(model) == counts(trained([({"a": "x", "n": 1}, "A")]))


def test_merging_with_itself_doubles():
    model = trained_at_once(FIRST_1000)
    assert counts(model.merge(model)) == counts(trained_at_once(FIRST_1000 * 2))


def test_models_of_different_kinds_do_not_merge():
    with pytest.raises(StreamNBError, match=r'attributes.a is "number" here and "category" there'):
        trained([({"a": 1}, "A")]).merge(trained([({"a": "x"}, "A")]))


def test_a_file_that_is_no_model_or_too_new_is_named(tmp_path):
    path = tmp_path / "m.json"
    trained_at_once(FIRST_1000).save(path)
    whole = path.read_text()
    for text, message in [
        (whole[:-20], "not a whole stream-nb model"),
        (json.dumps({"format": FORMAT + 1}), f"format {FORMAT + 1}.*Upgrade"),
    ]:
        path.write_text(text)
        with pytest.raises(StreamNBError, match=message):
            NaiveBayes.load(path)


@pytest.mark.parametrize(
    "options",
    [
        {"calibrate": False},
        pytest.param({"calibrate": True, "half_life": 500}, marks=pytest.mark.slow),
    ],
)
def test_threads_can_share_a_model(options):
    model, interval = NaiveBayes(**options), sys.getswitchinterval()

    def learn(start):
        for n in range(start, 1000, 2):
            model.learn_one({"c": str(n % 50), f"n{n % 7}": n}, n % 5)

    def predict():
        return [model.explain({"c": "1", "n1": 1}) for _ in range(300)]

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor() as pool:
            for done in [pool.submit(learn, 0), pool.submit(learn, 1), pool.submit(predict)]:
                done.result()
    finally:
        sys.setswitchinterval(interval)
    assert model.class_counts == dict.fromkeys(range(5), 200)


def test_undeclared_times_and_categorical_numbers_get_their_kinds():
    times = pd.date_range("2026-01-01", periods=200, freq="h")
    frame = pd.DataFrame({"at": times, "day": times.date, "code": pd.Categorical(times.hour)})
    model = NaiveBayes()
    model.learn_many(frame, times.hour < 6)
    kinds = {name: kind.kind for name, kind in model._model.attributes.items()}
    assert kinds == {"at": "time", "day": "time", "code": "category"}
    assert model.predict_proba_one({"at": np.datetime64("2027-03-01T03:00")})[True] > 0.7


@pytest.mark.parametrize("label", [["u", "v"], {"u"}, {"u": 1}, np.array([1, 2])])
def test_a_label_that_is_a_collection_is_refused(label):
    with pytest.raises(BadEvent, match="one class"):
        NaiveBayes().learn_one({"x": 1}, label)
