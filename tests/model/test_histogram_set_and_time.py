"""The property tests cover how these kinds add and unlearn. These are what each one means."""

import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from stream_nb import BadEvent, NaiveBayes
from stream_nb.model.attributes import Histogram, Set, Time
from stream_nb.model.description import describe_attribute
from stream_nb.model.schema import Schema
from tests.support.models import counts, trained_at_once

both_ways = pytest.mark.parametrize("calibrate", [False, True])


def of_kind(kind, rows, **options):
    return trained_at_once((({"x": x}, y) for x, y in rows), attributes={"x": kind}, **options)


@both_ways
def test_a_histogram_learns_any_shape(calibrate):
    chance = random.Random(0)
    powers = [chance.uniform(-3, 6) for _ in range(900)]
    model = of_kind("histogram", ((10**p, 0 < p < 3) for p in powers), calibrate=calibrate)
    answers = [model.predict_one({"x": x}) for x in (-5, 0.02, 31.4159, 20_000, 1e50)]
    assert answers == [False, False, True, False, False]


def test_a_histogram_rounds_to_significant_digits():
    raws = [1234, "1226", 0.0012349, -0.0, -999.7, None, "NA", 1e101]
    cells = [1230, 1230, 0.00123, 0, -1000, None, None, None]
    assert Histogram().read_column(raws) == list(map(Histogram().read, raws)) == cells
    assert repr(Histogram().read(-0.0)) == "0.0"
    assert Histogram(digits=5).read(40.71284) == 40.713


def test_a_histogram_has_900_cells_for_each_power_of_ten():
    chance = random.Random(0)
    model = of_kind("histogram", ((chance.uniform(1, 9.99), "a") for _ in range(20_000)))
    assert counts(model).counts.rows_of_values() == 900


def test_scoring_between_changes_leaves_a_histogram_as_it_would_be():
    chance = random.Random(0)
    rows = [(chance.randrange(300), chance.choice("abc")) for _ in range(200)]
    model = NaiveBayes({"x": "histogram"}, calibrate=False)
    for act, part in ((model.learn_one, rows), (model.unlearn_one, rows[20:])):
        for x, y in part:
            act({"x": x}, y)
            model.predict_proba_one({"x": x})
    clean = of_kind("histogram", rows[:20])
    assert all(model.explain({"x": x}) == clean.explain({"x": x}) for x in range(0, 300, 7))


def test_with_bins_a_histogram_takes_part_in_pairs():
    chance = random.Random(0)
    points = [{"p": chance.uniform(-1, 1), "q": chance.uniform(-1, 1)} for _ in range(300)]
    rows = [(x, x["p"] * x["q"] > 0) for x in points]
    ours, binned = (
        trained_at_once(
            rows, attributes={n: {"kind": kind, "bins": [0]} for n in "pq"}, model="aode"
        )
        for kind in ("histogram", "number")
    )
    assert ours.predict_proba_one({"p": -0.5, "q": -0.5})[True] > 0.95
    assert ours.predict_proba_one(points[0]) == pytest.approx(binned.predict_proba_one(points[0]))


def test_a_heap_of_zeros_is_described_as_a_bin_of_its_own():
    model = of_kind("histogram", [(0, "a")] * 90 + [(n, "b") for n in range(5, 15)])
    described = describe_attribute(model._model.of(None), "x", 1)["counts"]
    assert described == {"< 5": {"a": 90, "b": 0}, ">= 5": {"a": 0, "b": 10}}


@pytest.mark.parametrize(
    "raw",
    [["b", "A", "a", None], "a|b", " B | a |", '["a", "b"]', ("a", "b"), np.array(["a", "b"])],
)
def test_spellings_of_one_set(raw):
    assert Set().read(raw) == ["a", "b"]


@pytest.mark.parametrize("raw", [[["a"]], [{"a": 1}], {"a": 1}, "['a', 'b']"])
def test_what_is_no_set_is_refused(raw):
    with pytest.raises(BadEvent):
        Set().read(raw)


@both_ways
def test_each_member_of_a_set_is_evidence(calibrate):
    rows = [(["new", "urgent"], "a"), (["new"], "b"), (["old", "urgent"], "a"), (["old"], "b")]
    model = of_kind("set", rows * 30, calibrate=calibrate)
    assert model.predict_one({"x": ["urgent", "never seen"]}) == "a"
    assert model.predict_one({"x": "new|old"}) == "b"
    assert model.explain({"x": []}).skipped == model.explain({"x": ["?"]}).skipped == ["x"]


def test_spellings_of_one_time():
    moment = datetime(2026, 12, 27, 23, 59, tzinfo=UTC)
    raws = [moment, "2026-12-27 23:59", "2026-12-28T01:59+02:00", moment.timestamp() * 1000]
    assert set(Time().read_column(raws)) == {"sun 23:00"}
    assert Time().read_column([None, "", "NA", -1]) == [None, None, None, "wed 23:00"]
    with pytest.raises(BadEvent, match="is not a time"):
        Time().read("noon")


@both_ways
def test_a_time_is_its_hour_and_weekday_in_168_rows(calibrate):
    chance, monday = random.Random(0), datetime(2026, 1, 5)
    moments = [monday + timedelta(minutes=chance.randrange(10**6)) for _ in range(2000)]
    rows = [(at, at.hour < 5 or at.weekday() == 6) for at in moments]
    model = of_kind("time", rows, calibrate=calibrate)
    later = ("2031-03-04T03:00", "2031-03-04T15:00", "2031-03-09T15:00")
    assert [model.predict_one({"x": at}) for at in later] == [True, False, True]
    assert counts(model).counts.rows_of_values() == 168


def test_word_pairs_equal_scikit_learn():
    rng = np.random.default_rng(0)
    texts = [
        " ".join(rng.choice(["not", "good", "bad", "so"], rng.integers(1, 6))) for _ in range(99)
    ]
    labels = ["not good" in text for text in texts]
    model = of_kind({"kind": "text", "ngrams": 2, "tokenizer": 2}, zip(texts, labels))
    bags = CountVectorizer(ngram_range=(1, 2)).fit_transform(texts)
    ours = [list(model.predict_proba_one({"x": text}).values()) for text in texts]
    np.testing.assert_allclose(ours, MultinomialNB().fit(bags, labels).predict_proba(bags))


def test_options_are_checked_and_defaults_change_no_id():
    def model_id(setting):
        return Schema(attributes={"x": setting}).model_id

    assert model_id({"kind": "text", "ngrams": 1}) == model_id("text")
    for wrong in ({"kind": "text", "ngrams": 3}, {"kind": "histogram", "bins": [2, 1]}):
        with pytest.raises(ValueError, match=r"ngrams|increasing"):
            model_id(wrong)
