import pickle
import subprocess
import sys
from random import Random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb import BadEvent, NaiveBayes
from stream_nb.model.batch import Batch
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.passengers import passengers
from stream_nb.offline.trial.evaluation import Evaluation
from tests.support import strategies
from tests.support.models import counts, trained

PEOPLE = pd.DataFrame(passengers()).sample(frac=1, random_state=1)
NAMES = ["class", "age", "sex"]
UNDECLARED = st.fixed_dictionaries(
    {},
    optional={
        0: st.integers(0, 3),
        ("a", 1): st.booleans(),
        "late": st.sampled_from([None, "", "x", "Y"]),
        "real": st.floats(-9, 9) | st.just(np.inf),
    },
)
DTYPES = [
    lambda X: X,
    lambda X: X.infer_objects(),
    lambda X: X.convert_dtypes(),
    lambda X: X.astype({n: "category" for n in X if n in ("shape", "late", "notes")}),
    lambda X: X.astype({0: "Int64"} if 0 in X else {}),
]
OPTIONS = st.fixed_dictionaries(
    {"alpha": strategies.alphas, "model": strategies.models},
    optional={"half_life": st.just(3), "abstain_below": st.just(0.6), "classes": st.just("abcd")},
)


def rows(X):
    return X.to_dict("records")


def assert_predicts_as_for_each_row(model, X):
    table, predictions = model.predict_proba_many(X), model.predict_many(X)
    assert table.index.equals(X.index) and predictions.index.equals(X.index)
    for (_, many), x in zip(table.iterrows(), rows(X), strict=True):
        assert many.to_dict() == pytest.approx(model.predict_proba_one(x), abs=1e-9)
    assert predictions.tolist() == [model.predict_one(x) for x in rows(X)]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(strategies.examples, OPTIONS, st.sampled_from(DTYPES), st.booleans(), st.data())
@pytest.mark.slow
def test_any_frame_equals_its_rows(examples, options, convert, threshold, data):
    X = convert(pd.DataFrame([x | data.draw(UNDECLARED) for x, _ in examples], dtype=object))
    X.index = data.draw(st.sampled_from([X.index[::-1], ["same"] * len(X), [X.index, X.index]]))
    y = pd.Series([label for _, label in examples])
    options = options | {"attributes": strategies.ATTRIBUTES}
    options |= {"classes": list(options["classes"])} if "classes" in options else {}
    options |= {"positive": "b", "threshold": 0.3} if threshold else {}
    one, many = trained(zip(rows(X), y), **options), NaiveBayes(**options, calibrate=False)
    calibrated = NaiveBayes(**options, calibrate=True)
    assert_predicts_as_for_each_row(many, X)
    cut = data.draw(st.integers(0, len(X)))
    for model in (many, calibrated):
        model.learn_many(X.iloc[:cut], y.iloc[:cut])
        model.learn_many(X.iloc[cut:], y.iloc[cut:])
        assert counts(model) == counts(one)
        assert list(model._model.attributes.items()) == list(one._model.attributes.items())
        assert_predicts_as_for_each_row(model, X)
        assert_predicts_as_for_each_row(model, X[["colour"]])


@pytest.mark.parametrize("calibrate", [False, True])
def test_a_frame_equals_its_rows(calibrate):
    events, y = map(list, zip(*strategies.seeded_events(Random(0), 20)))
    X, options = pd.DataFrame(events), {"attributes": strategies.ATTRIBUTES, "calibrate": calibrate}
    model = NaiveBayes(**options)
    model.learn_many(X, y)
    assert counts(model) == counts(trained(zip(events, y), **options))
    assert_predicts_as_for_each_row(model, X)


@pytest.mark.parametrize(
    ("change", "y", "message"),
    [
        ({"n": [1, "many"]}, "AB", "row 'q': n: 'many' is not a number"),
        ({"new": [1.5, "many"]}, "AB", "row 'q': new: 'many' is not a number"),
        ({"new": [None, [1]]}, "AB", "row 'q': new: .* is a list"),
        ({}, ["A", None], "row 'q': the label is missing"),
        ({}, "AC", "row 'q': the label 'C' is not one of"),
        ({}, "A", "X has 2 rows, and y has 1"),
        ({"at": [5, None]}, "AB", "row 'q': at: the time is missing"),
        ({f"c{n}": "x" for n in range(65)}, "AB", "aode takes up to 64"),
    ],
)
@pytest.mark.parametrize("calibrate", [False, True])
def test_a_bad_row_changes_nothing(change, y, message, calibrate):
    options = {"classes": ["A", "B"], "half_life": 9, "time": "at", "model": "aode"}
    model = trained([({"n": 1, "at": 1}, "A")], **options, calibrate=calibrate)
    before = pickle.dumps(model)
    X = pd.DataFrame({"other": "x", "n": 2, "at": 3} | change, index=["p", "q"])
    with pytest.raises(BadEvent, match=message):
        model.learn_many(X, pd.Series(list(y)))
    assert pickle.dumps(model) == before


def test_too_many_classes_and_repeated_columns_are_refused():
    model = NaiveBayes()
    with pytest.raises(BadEvent, match=r"row 1000: .* limit of 1,000 classes"):
        model.learn_many(pd.DataFrame({"a": ["x"] * 1001}), np.arange(1001))
    with pytest.raises(BadEvent, match="more than one column is named '1'"):
        model.learn_many(pd.DataFrame([[1, 2]], columns=[1, "1"]), ["A"])
    assert (model.class_counts, model._model.attributes) == ({}, {})


def test_times_come_from_a_column_or_from_t_and_paths_reach_into_objects():
    at = pd.Series(pd.to_datetime(["2026-01-09", "2026-01-01", "2026-01-05"]))
    X = pd.DataFrame({"user": [{"plan": "a"}, {"plan": "b"}, None], "at": at})
    options = {"attributes": {"user.plan": "category"}, "half_life": "7d"}
    one = trained(zip(rows(X), "ABA"), **options, time="at")
    by_column, by_t = NaiveBayes(**options, time="at"), NaiveBayes(**options)
    by_column.learn_many(X, list("ABA"))
    by_t.learn_many(X[["user"]], list("ABA"), t=at)
    assert counts(by_column) == counts(by_t) == counts(one)
    with pytest.raises(BadEvent, match="pass `t`"):
        NaiveBayes(**options).learn_many(X, list("ABA"))
    with pytest.raises(BadEvent, match="pass `t`"):
        NaiveBayes(**options).learn_one({"plan": "a"}, "A")


@pytest.mark.parametrize("labels", [(True, False), (1, 2.5), (0.5, "0.5"), ((1, 2), (3, 4))])
def test_labels_come_back_as_they_were_given(labels):
    model, X = NaiveBayes(), pd.DataFrame({"a": ["x", "y"]})
    model.learn_many(X, list(labels))
    assert list(map(repr, model.predict_many(X).tolist())) == list(map(repr, labels))
    assert set(map(repr, model.predict_proba_many(X))) == set(map(repr, labels))


def test_calibrated_weights_are_those_of_learn_one_and_near_those_of_evaluate():
    X, y = PEOPLE[NAMES], PEOPLE["survived"]
    attributes = dict.fromkeys(NAMES, "category")
    many = NaiveBayes(attributes, calibrate=True)
    many.learn_many(X, y)
    one = trained(zip(rows(X), y), calibrate=True)
    pd.testing.assert_frame_equal(many.predict_proba_many(X), one.predict_proba_many(X))
    evaluation = Evaluation(Schema(attributes=attributes), Scoring(calibrate=True))
    evaluation.run(Batch(len(y), X.to_dict("list"), list(y)), ())
    evaluation.report()
    evaluated = NaiveBayes._around(evaluation.model, Scoring(calibrate=True))
    gap = (many.predict_proba_many(X) - evaluated.predict_proba_many(X)).abs()
    assert gap.to_numpy().max() < 0.02


def test_a_long_frame_is_taken_in_parts():
    X, y = (pd.concat([part] * 30) for part in (PEOPLE[NAMES], PEOPLE["survived"]))
    model, short, merged = (NaiveBayes(calibrate=False) for _ in range(3))
    model.learn_many(X, y)
    short.learn_many(PEOPLE[NAMES], PEOPLE["survived"])
    for _ in range(30):
        merged.merge(short)
    assert counts(model) == counts(merged)
    table = model.predict_proba_many(X)
    pd.testing.assert_frame_equal(table.tail(len(PEOPLE)), table.head(len(PEOPLE)))


@pytest.mark.parametrize(
    "options", [{"calibrate": False}, {"calibrate": True, "model": "aode", "half_life": 99}]
)
@pytest.mark.parametrize(
    "copy", [lambda m: pickle.loads(pickle.dumps(m)), lambda m: m.clone(include_attributes=True)]
)
def test_a_copy_goes_on_as_the_original_does(options, copy):
    model = NaiveBayes(**options)
    model.learn_many(PEOPLE[["sex"]][:99], PEOPLE["survived"][:99])
    both = model, copy(model)
    for each in both:
        for x, y in zip(rows(PEOPLE[NAMES][:50]), PEOPLE["survived"]):
            each.learn_one(x, y)
    first, second = (each.explain({"age": "adults", "sex": "man"}) for each in both)
    assert first == second and "age" in second.evidence
    assert model.clone().class_counts == {}


def test_the_services_start_without_a_data_frame_library():
    code = "import sys, consumers.cli.main, consumers.trainer, consumers.scorer, stream_nb;"
    code += "stream_nb.NaiveBayes().learn_one({'a': 1}, 'x');"
    code += "print({'pandas', 'narwhals'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_path_goes_through_a_list_in_a_flattened_column():
    X = pd.json_normalize([{"order": {"items": [{"sku": sku}]}} for sku in ("hat", "shoe")])
    many, one = (NaiveBayes(attributes={"order.items.*.sku": "set"}) for _ in range(2))
    many.learn_many(X, ["a", "b"])
    for x, y in zip(rows(X), "ab"):
        one.learn_one(x, y)
    hat = {"order.items": [{"sku": "hat"}]}
    assert many.predict_proba_one(hat) == one.predict_proba_one(hat)
    assert list(one.predict_many(X)) == ["a", "b"]


def test_the_first_bad_row_of_a_long_frame_is_named():
    X = pd.DataFrame({"size": [*range(120), "big", 1, "small"]}, dtype=object)
    with pytest.raises(BadEvent, match=r"^row 120: size: .*'big'"):
        NaiveBayes(attributes={"size": "number"}).learn_many(X, ["a"] * len(X))
