"""No valid events stop a trainer, whatever the settings."""

import json
import random
from collections import defaultdict
from itertools import chain
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from consumers.scorer import Scorer
from consumers.trainer import Trainer
from stream_nb import NaiveBayes
from stream_nb.service.settings import Settings
from tests.support import strategies
from tests.support.driver import Driver
from tests.support.models import trained

OPTIONS = st.fixed_dictionaries(
    {"calibrate": st.sampled_from([True, True, False]), "alpha": strategies.alphas},
    optional={
        "model": strategies.models,
        "tenant": st.just("t"),
        "half_life": st.sampled_from([0.5, 20, 1e6]),
        "label_delay": st.sampled_from([1, 30]),
        "classes": st.just(["a", "b", "c", "d"]),
        "limits": st.just({"values": 3, "pairs": 5}),
        "trees": st.just(True),
    },
).filter(lambda found: "trees" not in found or (found["calibrate"] and "tenant" not in found))
NAMES = st.sets(st.sampled_from(sorted(strategies.ATTRIBUTES)), max_size=4)
COMMITS = st.lists(
    st.lists(
        st.tuples(
            strategies.events, st.sampled_from("aabc"), st.integers(0, 2), st.integers(0, 99)
        ),
        min_size=1,
        max_size=6,
    ),
    min_size=1,
    max_size=4,
)


@settings(max_examples=150)
@given(OPTIONS, NAMES, COMMITS)
@pytest.mark.slow
def test_every_valid_event_is_learned_and_scored(options, names, commits):
    assert_learned_and_scored(options, names, commits)


@pytest.mark.parametrize(
    "options",
    [
        {"calibrate": False, "alpha": 0, "model": "aode"},
        {"calibrate": True, "tenant": "t", "half_life": 20, "label_delay": 1},
        {"calibrate": True, "trees": True, "limits": {"values": 3}},
    ],
    ids=str,
)
def test_events_of_every_kind_are_learned_and_scored(options):
    seeded = strategies.seeded_events(random.Random(0), 18)
    events = [(x, y, at % 3, at) for at, (x, y) in enumerate(seeded)]
    assert_learned_and_scored(options, strategies.ATTRIBUTES, [events[:6], events[6:]])


@patch("stream_nb.learning.fit.FEWEST_EVENTS", 4)  # so that these few events grow trees
def assert_learned_and_scored(options, names, commits):
    attributes = {name: strategies.ATTRIBUTES[name] for name in sorted({"colour", *names})}
    driver = Driver(Settings(label="y", attributes=attributes, time="when", **options))
    classes = defaultdict(set)
    for _, y, tenant, _ in chain(*commits):
        classes[str(tenant) if "tenant" in options else None].add(y)
    for turn, commit in enumerate(commits):
        events = [x | {"y": y, "t": tenant, "when": when} for x, y, tenant, when in commit]
        assert not driver.run(Trainer, events, turn % 3, time=10**12).rejected
        driver.idle()
        assert not driver.step(Trainer).readings()["failed_fits"]
        driver.restart()
    assert driver.store().model.counts.events == sum(map(len, commits))
    for served in (json.loads(output.value) for output in driver.run(Scorer, events).outputs):
        has_a_choice = len(classes[served.get("tenant")]) > 1
        assert sum(served["probabilities"].values()) == pytest.approx(float(has_a_choice))


@pytest.mark.parametrize("tenants", [1, 300])
def test_tiny_tenants_that_give_no_evidence_get_a_model(tenants):
    shaping = {"tenant": "t", "half_life": "7d", "attributes": {"colour": "category"}}
    driver, chance = Driver(Settings(label="y", calibrate=True, **shaping)), random.Random(0)
    for colour, y in [("red", "no"), ("red", "no"), ("blue", "yes")]:
        drawn = [0, *(chance.randrange(tenants) for _ in range(tenants - 1))]
        driver.run(Trainer, [{"colour": colour, "y": y, "t": tenant} for tenant in drawn])
        driver.idle()
    assert driver.store().model.counts.events == 3 * tenants


@pytest.mark.slow
def test_a_vector_far_from_tiny_ones_does_not_stop_learning():
    attributes, chance = {"v": {"kind": "vector", "size": 4}}, random.Random(0)
    driver = Driver(Settings(label="y", attributes=attributes, calibrate=True, half_life="7d"))
    vectors = [[chance.gauss(0, 1e-5) for _ in range(4)] for _ in range(39)] + [[-999] * 4]
    for turn, vector in enumerate(vectors * 2):
        driver.run(Trainer, [{"v": vector, "y": turn % 2}], time=turn)
        driver.idle()
    assert driver.store().model.counts.events == 80


def test_a_fit_that_fails_is_logged_and_counted_and_the_old_weights_stay(monkeypatch, caplog):
    examples = [({"a": n % 3}, str(n % 3 == 0)) for n in range(200)]
    events = [x | {"y": y} for x, y in examples]
    driver = Driver(Settings(label="y", attributes={"a": "category"}, calibrate=True))
    driver.run(Trainer, events[:100])
    before = driver.store().weights.latest.terms
    monkeypatch.setattr("stream_nb.learning.fit.fit", lambda *_: 1 / 0)
    driver.run(Trainer, events[100:])
    driver.idle()
    assert before and driver.store().weights.latest.terms == before
    assert driver.store().model.counts.events == 200
    assert driver.step(Trainer).readings()["failed_fits"] == 1
    assert caplog.text.count("A fit of the weights failed") == 1
    assert trained(examples, calibrate=True).predict_one({"a": 0}) == "True"


def test_an_export_without_weights_is_calibrated_as_before_it_was_saved(tmp_path):
    model = trained([({"a": n % 3}, n % 3 == 0 or n > 40) for n in range(50)], half_life=5)
    model.save(tmp_path / "model.json")
    loaded = NaiveBayes.load(tmp_path / "model.json")
    model.calibrate = loaded.calibrate = True
    assert loaded.predict_proba_one({"a": 1}) == pytest.approx(model.predict_proba_one({"a": 1}))


def test_a_header_that_only_looks_like_an_old_marker_stops_no_trainer(project):
    project.configure('label = "y"\ntenant = "t"\n[attributes]\nx = "category"')
    event = {"t": "shop", "x": "a", "y": "b"}
    for value in (b"yes", b"{}"):
        project.send("labeled", [event], headers=[("stream-nb-erase", value)])
    project.train([event])
    assert project.json("model")["events"] == 1
