"""The one test-then-train loop, and what a trainer does to keep its events in time."""

import random
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.learning.future import FutureEvents
from stream_nb.learning.loop import Prequential
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from tests.support.models import Comparable, as_batch
from tests.support.project import COLOUR_SCHEMA
from tests.support.strategies import ATTRIBUTES, alphas, examples, models


@given(examples, alphas, models, st.sampled_from([None, 3]), st.booleans(), st.booleans())
def test_an_exact_loop_scores_as_one_event_at_a_time(
    examples, alpha, model, half_life, histogram, limited
):
    kinds = {name: kind for name, kind in ATTRIBUTES.items() if histogram or name != "price"}
    options = {"model": model, "half_life": half_life, "limits": {"values": 4} if limited else {}}
    schema = Schema(label="y", attributes=kinds, time="t", **options)
    scoring = Scoring(alpha=alpha, calibrate=False)
    batch = as_batch(schema, [(x | {"t": t}, y) for t, (x, y) in enumerate(examples)])
    single, found = Model(schema), []
    loop = Prequential(Model(schema), scoring, found.append, exact=True)
    loop.run(batch)
    assert [row for tested in found for row in tested.tags] == list(range(batch.size))
    for tested in found:
        scores = tested.scores
        for row, shares in zip(tested.tags, scores.probabilities):
            expected = single.of(None).probabilities(batch.values(row), scoring)
            assert [expected.get(c, 0) for c in scores.classes] == pytest.approx(shares, abs=1e-6)
            single.learner.learn(batch[row : row + 1])
    assert Comparable(loop.model.counts) == single.counts


def test_a_thousand_classes_are_tested_in_a_few_slices():
    schema, found = Schema(label="y", attributes={"x": "category"}), []
    batch = as_batch(schema, [({"x": n % 7}, n % 1000) for n in range(3000)])
    Prequential(Model(schema), Scoring(calibrate=False), found.append, exact=True).run(batch)
    assert len(found) < 20


def test_a_clock_that_stays_ahead_takes_few_spans():
    future = FutureEvents()
    for second in range(0, 10_000, 2):
        future.refuse(second, second + 2400, latest_allowed=second + 240)
    assert len(future.spans) == 5
    for second in range(10_000):
        assert future.was_refused(second, second + (240 if second % 2 else 2400)) != second % 2


@pytest.mark.slow
def test_one_producers_clock_cannot_make_the_model_forget(project):
    project.configure('half_life = "60s"' + COLOUR_SCHEMA)
    project.train([{"id": n, "colour": "red", "y": "A"} for n in range(20)], partition=0)
    ahead = round(1000 * (time.time() + 2400))
    project.train([{"id": "early", "colour": "red", "y": "B"}], partition=0, timestamp=ahead)
    assert project.json("model")["priors"] == {"A": 1, "B": 0}
    assert b"ahead of the trainer's clock" in dict(project.dead_letters()[0].headers())["detail"]
    project.run("verify")
    assert "none ever did" in project.run("retract", "--id", "early", status=1).stderr


@pytest.mark.slow
def test_an_event_that_was_learned_from_the_future_can_be_retracted(project):
    project.configure('half_life = "60s"' + COLOUR_SCHEMA)
    project.train([{"id": "now", "colour": "red", "y": "A"}], partition=0)
    ahead = round(1000 * (time.time() + 2400))
    project.send("labeled", [{"id": "early", "colour": "red", "y": "B"}], timestamp=ahead)
    assert project.start("trainer", "--until-idle", module="tests.support.trusting").wait() == 0
    assert project.json("model")["priors"]["B"] == pytest.approx(1)
    project.run("retract", "--id", "early", "--yes")
    project.run("trainer", "--until-idle")
    assert (project.json("model")["priors"], project.dead_letters()) == ({"A": 1, "B": 0}, [])
    project.run("verify")


@pytest.mark.slow
def test_a_backlog_in_three_partitions_is_graded_as_in_one(project):
    chance, lines = random.Random(0), ["at,colour,y"]
    for row in range(6000):
        colour = chance.random() < 0.5
        lines.append(f"{10**9 + row},{colour},{'AB'[colour == (row // 200 % 2 == 0)]}")
    project.configure('half_life = 10\ntime = "at"' + COLOUR_SCHEMA)
    file = project.write("turning.csv", "\n".join(lines))
    project.run("seed", file)
    project.run("trainer", "--until-idle")
    in_order = project.json("evaluate", file)["accuracy"]
    assert project.json("status")["quality"]["accuracy"] == pytest.approx(in_order, abs=0.02)
    assert in_order > 0.9
