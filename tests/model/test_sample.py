"""The sample is the same in any order and over any partitions."""

import random

import numpy as np
import pytest

from stream_nb.learning.refitting import refit
from stream_nb.model import sample as sampling
from stream_nb.model.batch import Batch
from stream_nb.model.model import Model
from stream_nb.model.sample import Sample
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_EVENTS", 600)
    monkeypatch.setattr(sampling, "MOST_LATEST_EVENTS", 600)
    monkeypatch.setattr(sampling, "MOST_CHARACTERS", 12_000)


def batch_of(rows):
    times, xs, labels = zip(*rows)
    return Batch(len(rows), {"x": list(xs)}, labels, times)


@pytest.mark.parametrize("half_life", [None, 10])
@pytest.mark.parametrize("length", [1, 30])
def test_order_and_partitions_change_nothing(half_life, length):
    schema, chance = (
        Schema(label="y", attributes={"x": "category"}, half_life=half_life),
        random.Random(0),
    )
    rows = [(n // 7, f"{n}" + "." * chance.randrange(length), "aaabbc"[n % 6]) for n in range(5000)]
    whole, union = Sample(schema), Sample(schema)
    whole.learn(batch_of(rows))
    rows.sort(key=lambda row: row[2])
    for partition in range(3):
        part = Sample(schema)
        for start in range(0, 5000, 100):
            part.learn(batch_of(rows[start : start + 100][partition::3]))
        union.merge(part)
    assert union.chosen() == whole.chosen()
    assert 400 < len(whole.chosen()) <= 600
    assert sum(len(event[2]) for event, _ in whole.chosen()) <= 12_000


@pytest.mark.parametrize("common", ["p", "q", "r"])
def test_an_event_that_is_very_common_keeps_its_share(common):
    """Half of all events are alike, and 10% of those are of class b. Of the others 30% are."""
    chance, rows = random.Random(0), []
    for n in range(20_000):
        x, share = (common, 0.1) if n % 2 else (str(n), 0.3)
        rows.append((0, x, "ab"[chance.random() < share]))
    model = Model(Schema(label="y", attributes={"x": "category"}))
    for start in range(0, len(rows), 500):
        model.learner.learn(batch := batch_of(rows[start : start + 500]))
        model.sample.learn(batch)
    refit(model, Scoring())
    found = model.score(Batch(2, {"x": [common, "new"]}), Scoring(calibrate=True)).probabilities
    assert np.allclose(found[:, 1], [0.1, 0.3], atol=0.03)
