"""Events from Python are read by the same rules as those from Kafka."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from stream_nb import BadEvent, NaiveBayes, StreamNBError
from stream_nb.formats.events.codecs.json import encode
from tests.support.models import counts, trained

NUMBERS = [("1.1", "a"), ("1.3", "a"), ("9.1", "b"), ("9.4", "b")]
GAPS = [pd.NA, pd.NaT, np.datetime64("NaT"), Decimal("NaN"), Decimal("sNaN"), np.float32("nan")]


def test_a_name_with_a_dot_does_not_hide_its_namesake(tmp_path):
    young, old = ({"age": age, "age.1": "k"} for age in ("young", "old"))
    model = trained([(young, "a"), (old, "b")] * 7)
    model.save(tmp_path / "m.json")
    for either in (model, NaiveBayes.load(tmp_path / "m.json")):
        assert either.predict_proba_one(young)["a"] == pytest.approx(8 / 9)


def test_a_merged_model_reads_the_dotted_paths_that_it_gained():
    events = [({"user": {"plan": "free"}}, "a"), ({"user": {"plan": "pro"}}, "b")]
    merged = trained([]).merge(trained(events, attributes={"user.plan": "category"}))
    assert merged.predict_proba_one(events[0][0])["a"] == pytest.approx(2 / 3)
    merged.learn_one(*events[0])
    assert merged.explain(events[0][0]).skipped == []


def test_a_field_of_the_whole_name_beats_a_nested_one():
    model = trained([({"u.p": "x"}, "a"), ({"u.p": "y"}, "b")])
    assert model.predict_one({"u": {"p": "x"}, "u.p": "y"}) == "b"


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ({"x": "oops", "z": [1]}, "a"),
        ({"x": "oops", "z": {"deep": 1}}, "a"),
        ({"x": "oops"}, None),
        ({"x": "oops", **dict.fromkeys(map(str, range(70)), "v")}, "a"),
    ],
)
def test_a_refused_event_leaves_no_attribute_behind(x, y):
    model = NaiveBayes(model="aode")
    with pytest.raises(BadEvent):
        model.learn_one(x, y)
    for number, label in NUMBERS:
        model.learn_one({"x": float(number)}, label)
    assert model.predict_proba_one({"x": 1.2})["a"] > 0.9


def test_an_event_past_the_limit_of_classes_leaves_no_attribute_behind():
    model = trained(({"a": "v"}, label) for label in range(1000))
    with pytest.raises(BadEvent, match="limit"):
        model.learn_one({"x": "oops"}, "one too many")
    assert model.explain({}).skipped == ["a"]


@pytest.mark.parametrize("kind", [Decimal, Fraction, np.float64])
def test_any_real_number_is_a_number(kind):  # River 859
    model = trained(({"x": kind(number)}, label) for number, label in NUMBERS)
    assert counts(model) == counts(trained(({"x": float(n)}, label) for n, label in NUMBERS))
    assert model.predict_proba_one({"x": kind("1.2")})["a"] > 0.9


@pytest.mark.parametrize("gap", GAPS, ids=repr)
@pytest.mark.parametrize("kind", [None, "category", "number", "text"])
def test_the_gaps_of_data_frames_are_missing(gap, kind):
    options = {"attributes": kind and {"x": kind}}
    model = trained([({"x": gap, "c": "v"}, "a")], **options)
    assert counts(model) == counts(trained([({"c": "v"}, "a")], **options))
    with pytest.raises(BadEvent, match="label is missing"):
        model.learn_one({"c": "v"}, gap)
    with pytest.raises(BadEvent, match="time is missing"):
        NaiveBayes(half_life=5, time="t").learn_one({"t": gap}, "a")


def test_the_gaps_of_data_frames_are_sent_as_null():
    assert encode({"a": pd.NA, "b": pd.NaT}) == b'{"a":null,"b":null}'


@pytest.mark.parametrize(("name", "kind"), [("absent.json", FileNotFoundError), (".", OSError)])
def test_a_file_that_cannot_be_read_is_our_error_and_the_systems(tmp_path, name, kind):
    with pytest.raises(StreamNBError, match="Cannot read the model") as raised:
        NaiveBayes.load(tmp_path / name)
    assert isinstance(raised.value, kind)
    assert raised.value.filename == str(tmp_path / name)


def test_a_duration_without_times_is_refused():
    with pytest.raises(BadEvent, match="the event has no time"):
        NaiveBayes(half_life="7d").learn_one({"x": "v"}, "a")
    NaiveBayes(half_life="7d").learn_one({"x": "v"}, "a", t="2026-01-01")
    NaiveBayes(half_life=300).learn_one({"x": "v"}, "a")
