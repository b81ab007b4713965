"""Labels that come late: in the loop, the fit, `evaluate`, `init` and `status`."""

import json
import random
import tomllib
from datetime import datetime, timedelta
from math import log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from consumers.trainer import Trainer
from stream_nb import NaiveBayes, StreamNBError
from stream_nb.learning import delay as delaying
from stream_nb.learning.delay import LabelDelay
from stream_nb.learning.loop import Prequential
from stream_nb.model import sample as sampling
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.service.settings import Settings
from tests.offline.test_init_and_evaluate import as_csv
from tests.service.test_weights import served
from tests.support.driver import Driver
from tests.support.models import as_batch
from tests.support.project import COLOUR_SCHEMA
from tests.support.strategies import ATTRIBUTES, examples


@pytest.mark.slow
@given(examples, st.sampled_from([1, 2.5, 100]), st.sampled_from([None, 3]), st.booleans())
def test_an_event_sees_only_the_labels_that_had_come(examples, late, half_life, histogram):
    kinds = {name: kind for name, kind in ATTRIBUTES.items() if histogram or name != "price"}
    schema = Schema(label="y", attributes=kinds, time="t", half_life=half_life)
    timed = [(x | {"t": t // 2}, y) for t, (x, y) in enumerate(examples)]
    batch, scoring, found = (
        as_batch(schema.for_reading_times(), timed),
        Scoring(label_delay=late, calibrate=False),
        [],
    )
    loop = Prequential(
        Model(schema), scoring, found.append, True, delay=LabelDelay(schema, scoring)
    )
    for start in range(0, batch.size, 7):
        loop.run(batch[start : start + 7], range(start, start + 7))
    loop.finish()
    assert [row for tested in found for row in tested.tags] == list(range(batch.size))
    for tested in found:
        scores = tested.scores
        for row, shares, labels in zip(tested.tags, scores.probabilities, tested.arrived):
            known = Model(schema)
            known.learner.learn(batch[: sum(t + late <= batch.times[row] for t in batch.times)])
            expected = known.of(None).probabilities(batch.values(row), scoring)
            assert [expected.get(c, 0) for c in scores.classes] == pytest.approx(shares, abs=1e-6)
            assert labels == known.counts.events
    assert loop.model.counts.events == batch.size


def test_the_events_that_wait_are_bounded(monkeypatch):
    monkeypatch.setattr(delaying, "MOST_WAITING", 25)
    schema = Schema(label="y", attributes={"x": "category"})
    delay, batch = (
        LabelDelay(schema, Scoring(label_delay=100)),
        as_batch(schema, [({"x": 1}, 1)] * 20),
    )
    with pytest.raises(StreamNBError, match="shorter label_delay"):
        for _ in range(3):
            delay.steps(batch, range(20))


def spells(size, length, per_second=1):
    """The share of "bad" changes every `length` seconds. `kind` matters in a way that lasts."""
    chance = random.Random(0)
    for row in range(size):
        if row % (length * per_second) == 0:
            level = chance.choice([0.03, 0.5])
        kind = chance.choice("uv")
        y = "bad" if chance.random() < level * (1.8 if kind == "u" else 0.4) else "good"
        yield {"t": row / per_second - 10**6, "kind": kind, "y": y}


@pytest.mark.slow
@pytest.mark.parametrize("per_second", [1, 25])
def test_recent_evidence_is_trusted_only_if_it_helps_when_labels_come(per_second, monkeypatch):
    """At 25 a second, the sample's size is under the events of one delay."""
    monkeypatch.setattr(sampling, "MOST_LATEST_EVENTS", 2000)
    weights = {}
    for late in (None, 100):
        options = {"half_life": 10, "time": "t", "calibrate": True, "label_delay": late}
        driver = Driver(Settings(label="y", attributes={"kind": "category"}, **options))
        driver.run(Trainer, list(spells(2000 * per_second, 30, per_second)))
        terms = driver.store().weights.latest.terms
        weights[late] = terms["prior, lately"]
        assert terms["kind: value"] + terms["kind: value, lately"] > 0.6
    assert weights[100] < 0.3 and weights[None] > 0.6


@pytest.mark.slow
def test_the_service_serves_as_well_as_evaluate_says(offline):
    events, late = list(spells(6000, 300)), 50
    options = {"half_life": 50, "time": "t", "calibrate": True, "label_delay": late}
    driver, losses = Driver(Settings(label="y", attributes={"kind": "category"}, **options)), []
    driver.run(Trainer, events[: 3000 - late])
    for turn, start in enumerate(range(3000, 6000, 10)):
        some = events[start : start + 10]
        losses += [-log(p["probabilities"][e["y"]]) for e, p in zip(some, served(driver, some))]
        driver.run(Trainer, events[start - late : start - late + 10], turn % 3)
    lines = [f"{name} = {json.dumps(value)}" for name, value in options.items()]
    offline.configure("\n".join([*lines, 'label = "y"', 'attributes = { kind = "category" }']))
    offline.run("evaluate", offline.write("e.csv", as_csv(events)), "--predictions", "out")
    lines = list(map(json.loads, (offline.folder / "out").read_text().splitlines()))[3000:]
    expected = np.mean([-log(line["probabilities"][line["label"]]) for line in lines])
    assert np.mean(losses) == pytest.approx(expected, abs=0.015)


@pytest.mark.slow
def test_init_chooses_a_half_life_around_the_delay_and_evaluate_obeys(offline):
    start = datetime(2026, 1, 1)
    rows = [
        e | {"t": (start + timedelta(minutes=n)).isoformat()}
        for n, e in enumerate(spells(6000, 500))
    ]
    file = offline.write("e.csv", as_csv(rows))
    done = offline.run("init", file, "--label", "y", "--time", "t", "--label-delay", "1h")
    config = tomllib.loads(done.stdout)
    assert (config["time"], config["label_delay"]) == ("t", "1h")
    assert config["half_life"] in (3600, 7200) and "instant" not in done.stderr
    offline.configure(done.stdout)
    assert "with labels 1h late" in offline.run("evaluate", file).stdout.splitlines()[0]
    assert "not in time order" in offline.run("evaluate", file, "--shuffle", 1, status=1).stderr
    assert "rests on instant labels" in offline.run("init", file, "--label", "y").stderr
    assert (
        "needs --time"
        in offline.run("init", file, "--label", "y", "--label-delay", "1h", status=2).stderr
    )


@pytest.mark.slow
def test_a_file_that_is_sorted_by_an_attribute_gets_no_half_life(offline):
    chance = random.Random(0)
    sizes = sorted(chance.uniform(0, 12) for _ in range(2500))
    rows = [{"size": x, "y": chance.random() < (0.85 if int(x) % 2 else 0.15)} for x in sizes]
    printed = offline.run("init", offline.write("e.csv", as_csv(rows)), "--label", "y").stdout
    assert "half_life" not in tomllib.loads(printed)


@pytest.mark.slow
def test_an_explanation_shows_the_two_time_scales_apart(offline):
    model = NaiveBayes({"kind": "category"}, half_life=50, time="t", calibrate=True)
    for event in spells(300, 100):
        model.learn_one({"kind": event["kind"], "t": event["t"]}, event["y"])
    assert list(model.explain({"kind": "u"}).evidence) == ["kind", "kind, lately"]
    model.save(offline.folder / "m.json")
    assert "kind = u, lately" in offline.run("predict", "kind=u", "--model", "m.json").stdout


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 4])
def test_the_figures_for_acting_on_probabilities(offline, classes):
    chance, rows = random.Random(0), []
    for _ in range(1500):
        y = min(classes - 1, int(chance.expovariate(2 if classes == 2 else 1)))
        rows.append({"x": chance.gauss(2 * y, 1), "y": f"c{y}"})
    offline.configure('label = "y"\nlabel_delay = 1\nattributes = { x = "number" }')
    report = offline.json("evaluate", offline.write("e.csv", as_csv(rows)), "--predictions", "out")
    lines = list(map(json.loads, (offline.folder / "out").read_text().splitlines()))[1:]
    if classes == 2:
        shares = np.array([line["probabilities"].get("c1", 0) for line in lines])
        hits = np.array([line["label"] == "c1" for line in lines])
        expected = average_precision_score(hits, shares)
        assert report["average_precision"] == pytest.approx(expected, abs=0.002)
    else:
        shares = np.array([max(line["probabilities"].values(), default=0) for line in lines])
        hits = np.array([line["label"] == line["prediction"] for line in lines])
    assert len(report["thresholds"]) >= 6
    last = report["thresholds_from"]["events"]
    shares, hits = shares[-last:], hits[-last:]
    for row in report["thresholds"]:
        passed = shares >= row["threshold"]
        assert row["share"] == pytest.approx(passed.mean())
        assert row["precision" if classes == 2 else "accuracy"] == pytest.approx(
            hits[passed].mean()
        )


@pytest.mark.parametrize("keep", ['["size"]', '"all"'])
@pytest.mark.slow
def test_late_labels_from_a_file_without_ids_keep_fields_for_models_to_come(project, keep):
    project.configure(f'label_delay = "3h"{COLOUR_SCHEMA}[joiner]\nkeep = {keep}')
    rows = [
        {"colour": "rb"[n % 2], "size": n % 7, "other": 1, "y": "AB"[n % 4 == 1]}
        for n in range(240)
    ]
    file = project.write("e.csv", as_csv(rows))
    project.train([{"colour": "r", "y": "A"}, {"colour": "b", "y": "B"}])
    for command in (
        ("replay", file, "--unlabeled"),
        ("scorer", "--until-idle"),
        ("replay", file, "--labels"),
        ("joiner", "--until-idle"),
        ("trainer", "--until-idle"),
    ):
        project.run(*command)
    joined = [event for event in project.kafka.values(project.topic("labeled")) if "id" in event]
    assert len(joined) == 240
    assert {"size" in e for e in joined} == {True} and ("other" in joined[0]) == (keep == '"all"')
    status = project.json("status")
    assert "but label_delay is 3h" in status["label_delay_warning"]
    assert status["served"]["positive"] == "B"
    at_half = next(row for row in status["served"]["thresholds"] if row["threshold"] == 0.5)
    assert (at_half["share"], at_half["precision"], at_half["recall"]) == (0.5, 0.5, 1)
    project.run("verify")

    other = (
        COLOUR_SCHEMA
        + f'size = "category"\nlost = "category"\n[topics]\nmodel = "{project.name}.two"'
    )
    project.run("trainer", "--until-idle", "--config", project.write("other.toml", other))
    said = project.run("status", "--against", "other.toml").stdout
    assert "Most of these events lack lost" in said and "lack size" not in said
