"""Calibration across trainers and restarts, with the model topic as a list."""

import json
import random
from math import log

import numpy as np
import pytest

from consumers.scorer import Scorer
from consumers.trainer import Trainer
from stream_nb import StreamNBError
from stream_nb.model.weights import Weights
from stream_nb.offline.trial.evaluation import Evaluation
from stream_nb.service.model_topic import weights as publishing
from stream_nb.service.settings import Settings
from tests.model.test_calibration import echoes
from tests.service.test_stored_state import compacted
from tests.support.driver import Driver
from tests.support.models import Comparable, as_batch

EVENTS = [x | {"y": y} for x, y in echoes(6000)]
ATTRIBUTES = dict.fromkeys(next(echoes(1))[0], "category")
SETTINGS = Settings(label="y", attributes=ATTRIBUTES, calibrate=True, model="aode")


def feed(driver, events, commit=100, restart_every=None):
    for turn, start in enumerate(range(0, len(events), commit)):
        if restart_every and turn % restart_every == 0:
            driver.restart()
        driver.run(Trainer, events[start : start + commit], partition=turn % 3)


def served(driver, events):
    return [json.loads(output.value) for output in driver.run(Scorer, events).outputs]


def served_loss(driver):
    fresh = [x | {"y": y} for x, y in echoes(1000, seed=1)]
    return np.mean([-log(p["probabilities"][e["y"]]) for e, p in zip(fresh, served(driver, fresh))])


def published(log):
    return [record for record in log if record.key.startswith(b"weights/")]


@pytest.mark.parametrize("restart_every", [None, 1, 7])
@pytest.mark.slow
def test_three_partitions_and_restarts_come_close_to_evaluate(restart_every):
    evaluation, driver = Evaluation(SETTINGS.model_schema, SETTINGS.scoring), Driver(SETTINGS)
    evaluation.run(as_batch(SETTINGS.model_schema, echoes(6000)), ())
    done = 0
    while done < 100:  # as the commit loop would give them to a new model
        size = driver.step(Trainer).most_events()
        driver.run(Trainer, EVENTS[done : (done := done + size)])
    feed(driver, EVENTS[done:], restart_every=restart_every)
    live = driver.store().quality.report()["log_loss"]
    assert live == pytest.approx(evaluation.report()["log_loss"], abs=0.005)
    assert served_loss(driver) == pytest.approx(0.562, abs=0.02)
    shards = driver.store(compacted(driver.log)).shards.values()
    assert sum(copies for shard in shards for _, copies in shard.sample.items()) == 6000


def test_weights_are_written_rarely():
    driver = Driver(SETTINGS)
    feed(driver, EVENTS[:3000], commit=1000)
    before = len(driver.log)
    feed(driver, EVENTS[3000:], commit=10)
    later = driver.log[before:]
    assert 2 <= len(published(later)) <= log(2) / log(1 + 1 / 4) + 1
    assert len({record.key for record in published(driver.log)}) == len(published(driver.log))


def test_only_so_many_sets_of_weights_are_kept(monkeypatch):
    monkeypatch.setattr(publishing, "KEPT", 5)
    driver = Driver(SETTINGS)
    feed(driver, EVENTS[:2000], restart_every=4)
    kept = [record for record in published(compacted(driver.log)) if record.value]
    weights = driver.store().weights
    assert len(kept) == 5
    assert weights.get(published(driver.log)[0].key.decode().removeprefix("weights/")) is None
    assert served(driver, EVENTS[:1])[0]["model"]["weights"] == weights.latest.id


def test_after_a_hundred_sets_in_a_day_one_may_follow_each_ten_minutes():
    weights = publishing.PublishedWeights(SETTINGS.model_schema)
    for number in range(100):
        assert weights.has_room(number)
        weights.apply(weights.publishing("t", str(number), Weights(), number, number)[0])
    assert [weights.has_room(now) for now in (100, 700_000)] == [False, True]


def churn(size, seed):
    """Three noisy copies of one signal, and a number. No two events are alike."""
    chance = random.Random(seed)
    for _ in range(size):
        y = chance.random() < 0.3
        signal = y != (chance.random() < 0.15)
        x = {name: signal != (chance.random() < 0.05) for name in "pqr"}
        yield x | {"n": chance.gauss(y, 1), "y": y}


def held_out_loss(driver):
    fresh = list(churn(2000, seed=9))
    answers = zip(fresh, served(driver, fresh))
    return np.mean([-log(p["probabilities"][str(e["y"]).lower()]) for e, p in answers])


def taught(events, **settings):
    kinds = dict.fromkeys("pqr", "category") | {"n": "histogram"}
    driver = Driver(Settings(label="y", attributes=kinds, calibrate=True, **settings))
    feed(driver, events, commit=1000)
    driver.idle()
    return driver


@pytest.mark.slow
def test_sorted_and_shuffled_input_give_the_same_weights():
    events = list(churn(16_000, seed=0))
    shuffled, in_order = taught(events), taught(sorted(events, key=lambda event: event["y"]))
    assert held_out_loss(in_order) == pytest.approx(held_out_loss(shuffled), abs=1e-6)


@pytest.mark.parametrize(
    ("settings", "within"), [({}, 0.01), ({"half_life": 1000, "time": "t"}, 0.02)]
)
@pytest.mark.slow
def test_retracting_bad_labels_mends_the_weights(settings, within):
    events = [event | {"t": t - 15_000} for t, event in enumerate(churn(15_000, seed=0))]
    good, bad = events[:9000], [event | {"y": not event["y"]} for event in events[9000:]]
    clean, driver = held_out_loss(taught(good, **settings)), taught(good + bad, **settings)
    assert held_out_loss(driver) > clean + 0.1
    for turn in range(6):
        part = bad[1000 * turn :][:1000]
        driver.run(Trainer, part, turn % 3, headers=[("stream-nb-retract", b"")])
    driver.idle()
    assert held_out_loss(driver) == pytest.approx(clean, abs=within)
    shards = driver.store(compacted(driver.log)).shards.values()
    assert sum(shard.sample.retractions for shard in shards) == 6000


def test_a_trainer_that_is_behind_grades_a_sample_and_learns_all():
    store = taught(list(churn(14_000, seed=0))).store()
    quality = store.quality.report()
    assert store.model.counts.events == quality["graded"] + quality["ungraded"] + 1 == 14_000
    assert quality["ungraded"] > 0


def test_a_backlog_of_large_events_counts_as_one_too():
    driver = taught(list(churn(10_000, seed=0)))
    before = driver.store().quality.ungraded
    driver.run(Trainer, [event | {"unused": "x" * 8000} for event in churn(400, seed=1)])
    assert driver.store().quality.ungraded - before == 150


def test_a_few_events_with_pairs_make_a_small_delta():
    driver = Driver(SETTINGS)
    feed(driver, EVENTS[:3000], commit=1000)
    (delta,) = driver.run(Trainer, EVENTS[:2]).outputs
    assert len(delta.value) < 1200
    assert Comparable(driver.store().model.counts) == driver.step(Trainer).store.model.counts


def test_calibration_can_be_switched_on_and_off_for_a_model_that_exists():
    plain = Settings(label="y", attributes=ATTRIBUTES, calibrate=False)
    driver = Driver(plain)
    feed(driver, EVENTS[:3000])
    assert not published(driver.log)
    assert "weights" not in served(driver, EVENTS[:1])[0]["model"]

    driver.settings = Settings(label="y", attributes=ATTRIBUTES, calibrate=True)
    assert served(driver, EVENTS[:1])[0]["model"]["weights"] == "initial"
    feed(driver, EVENTS[3000:4000], restart_every=100)
    assert served_loss(driver) == pytest.approx(0.562, abs=0.02)
    driver.settings = plain
    feed(driver, EVENTS[4000:4300], restart_every=100)
    assert served_loss(driver) > 1.5


def test_weights_too_large_for_the_topic_do_not_stop_the_trainer(caplog):
    driver = Driver(SETTINGS, max_bytes=1000)
    feed(driver, EVENTS[:300])
    assert (len(published(driver.log)), driver.store().model.counts.events) == (1, 300)
    assert caplog.text.count("Raise max.message.bytes") == 1


def test_a_damaged_sample_is_named():
    driver = Driver(SETTINGS)
    feed(driver, EVENTS[:100])
    driver.log[2].value = driver.log[2].value.replace(
        b'"sample":{"labels":["a",', b'"sample":{"labels":['
    )
    driver.log[2].value = driver.log[2].value.replace(
        b'"sample":{"labels":["b",', b'"sample":{"labels":['
    )
    with pytest.raises(StreamNBError, match="corrupt at offset 2"):
        driver.store()


def test_a_trainer_that_is_behind_grades_all_along_its_batch():
    driver = taught(list(churn(10_000, seed=0)))
    before, events = driver.store().quality.total, list(churn(2000, seed=1))
    driver.run(Trainer, events[:1000] + [event | {"y": not event["y"]} for event in events[1000:]])
    after = driver.store().quality.total
    assert after.graded - before.graded == 250
    assert (after.correct - before.correct) / 250 == pytest.approx(0.5, abs=0.1)


def test_learning_waits_for_a_fit_only_at_first_however_large_the_events_are(monkeypatch):
    monkeypatch.setattr("stream_nb.model.sample.MOST_CHARACTERS", 3000)
    events = [event | {"t": t - 2000} for t, event in enumerate(churn(2000, seed=0))]
    trainer = taught(events, half_life=100, time="t").step(Trainer)
    assert trainer.store.weights.latest.events < 200
    assert not trainer.refitter.is_young


def test_an_id_among_the_attributes_of_tenants_gets_a_warning(caplog):
    driver = Driver(Settings(label="y", tenant="t", attributes=dict.fromkeys("ab", "category")))
    driver.run(Trainer, [{"y": "x", "t": n % 50, "a": n, "b": n % 199} for n in range(6000)])
    assert "a looks like an id" in caplog.text
    assert "b looks like an id" not in caplog.text
