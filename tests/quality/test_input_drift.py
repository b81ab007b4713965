"""Input drift, on seeded streams."""

import pytest

from stream_nb.common.records import Record
from stream_nb.model.batch import Batch
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.quality.input_drift import InputWatch, drift_alerts, measure_input_drift
from tests.quality.steady import KINDS, Stream, learned, watch


def test_a_steady_stream_raises_nothing():
    for model, found in watch(5000, seed=0):
        assert list(found) == list(KINDS)
        for name, attribute in found.items():
            assert not attribute["drifting"], (model, name)
            assert 0 <= attribute["distance"] <= (0.2 if model == "large" else 1), (model, name)


@pytest.mark.parametrize("settings", [{}, {"half_life": 1000}])
def test_a_field_that_turns_null_or_changes_its_unit_is_named_alone(settings):
    stream = Stream(2)
    model = learned(stream.take(3000), **settings)
    changes = [(name, lambda x: None) for name in KINDS]
    for name in ("height", "amount", "sparse", "price", "age"):
        changes += [(name, lambda x: x * 100)]
    for name in ("height", "amount", "price", "age"):
        changes += [(name, lambda x: x / 100)]
    changes += [("height", lambda x: x / 2.54), ("price", lambda x: x * 10)]
    changes += [
        (name, lambda x: f"new{x}".replace(" ", "x")) for name in ("colour", "customer", "note")
    ]
    for place, (name, change) in enumerate(changes):
        drift = measure_input_drift(model, stream.take(500, **{name: change}))
        assert list(drift_alerts(drift)) == [name], (place, name)
        assert drift["attributes"][name]["distance"] > (0.1 if name == "sparse" else 0.35), place


def test_the_distance_is_the_share_of_events_that_would_have_to_change():
    model = Model(Schema(label="y", attributes={"colour": "category"}))
    recent = Batch(200, {"colour": ["red"] * 100 + ["teal"] * 80 + ["blue"] * 20})
    assert measure_input_drift(model, recent)["attributes"] == {}
    model.learner.learn(Batch(200, {"colour": ["red", "blue"] * 100}, ["yes"] * 200))
    assert drift_alerts(measure_input_drift(model, recent)) == {
        "colour": "Input drift in colour, distance 0.40. From the learned events to the last 200 "
        "scored: 'blue' went from 50% to 10%; unseen values such as 'teal' went from 0% to 40%."
    }


@pytest.mark.parametrize("kind", ["number", "histogram"])
@pytest.mark.parametrize(
    ("before", "after", "drifting"),
    [
        ([0.1], [0.1], False),
        ([0.0], [0.0], False),
        ([5.0], [0.05], True),
        ([None], [1.0], True),
        ([-1.0, 1.0], [-1e99, 1e99], True),
        ([1.0, 2.0] * 249 + [1.0, 1e9], [1.0, 2.0], False),
        ([1.0, 2.0], [1.0, 2.0] * 249 + [1.0, 1e9], False),
    ],
)
def test_constants_and_outliers(kind, before, after, drifting):
    model = Model(Schema(label="y", attributes={"x": kind}))
    model.learner.learn(Batch(500, {"x": (before * 500)[:500]}, ["yes"] * 500))
    found = measure_input_drift(model, Batch(500, {"x": (after * 500)[:500]}))["attributes"]["x"]
    assert (found["drifting"], found["distance"] > 0.05) == (drifting, drifting)


def test_a_watch_goes_by_time_and_alerts_once():
    stream, inputs = Stream(3), InputWatch(rest=0)
    model, behind = learned(stream.take(2000)), stream.take(500)

    def alerts(*batches):
        for batch in batches:
            inputs.add(batch, [Record("", 0, 0, time, None, b"") for time in batch.times])
        return len(inputs.look(model))

    def broken():
        return stream.take(500, height=lambda x: None)

    assert alerts(broken(), behind) == 1
    assert alerts(broken()) == 0
    assert alerts(stream.take(5000)) == 0
    assert alerts(broken()) == 1
