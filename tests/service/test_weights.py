"""Calibration across trainers and restarts, with the model topic as a list."""

import json
from math import log

import numpy as np
import pytest

from consumers.scorer import Scorer
from consumers.trainer import Trainer
from stream_nb import StreamNBError
from stream_nb.offline.trial.evaluation import Evaluation
from stream_nb.service.model_topic import weights as publishing
from stream_nb.service.settings import Settings
from tests.model.test_calibration import echoes
from tests.service.test_stored_state import compacted
from tests.support.driver import Driver
from tests.support.models import as_batch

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
def test_three_partitions_and_restarts_come_close_to_evaluate(restart_every):
    evaluation, driver = Evaluation(SETTINGS.model_schema, SETTINGS.scoring), Driver(SETTINGS)
    evaluation.run(as_batch(SETTINGS.model_schema, echoes(6000)), range(6000))
    feed(driver, EVENTS, restart_every=restart_every)
    live = driver.store().quality.report()["log_loss"]
    assert live == pytest.approx(evaluation.report()["log_loss"], abs=0.005)
    assert served_loss(driver) == pytest.approx(0.562, abs=0.02)
    assert (
        sum(shard.fit.events for shard in driver.store(compacted(driver.log)).shards.values())
        > 6000 * 3 / 4
    )


def test_fits_and_weights_are_written_rarely():
    driver = Driver(SETTINGS)
    feed(driver, EVENTS[:3000], commit=1000)
    before = len(driver.log)
    feed(driver, EVENTS[3000:], commit=10)
    later = driver.log[before:]
    assert 5 < len(published(later)) <= log(2) / log(1 + 1 / 16) + 1
    assert 5 < sum(b"delta" in r.key and b'"fit"' in r.value for r in later) < 20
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


def test_weights_that_move_are_published_again_after_ten_minutes():
    driver = Driver(SETTINGS)
    feed(driver, EVENTS)
    flipped = [event | {"y": "ba"[event["y"] == "b"]} for event in EVENTS[:30]]
    driver.run(Trainer, EVENTS[:600])
    before = len(published(driver.log))
    for now, more in ((1, 0), (10**6, 1)):
        driver.run(Trainer, flipped * 4, now=now)
        assert len(published(driver.log)) == before + more


def test_calibration_can_be_switched_on_and_off_for_a_model_that_exists():
    plain = Settings(label="y", attributes=ATTRIBUTES)
    driver = Driver(plain)
    feed(driver, EVENTS[:3000])
    assert all(b'"format":1' in record.header("stream-nb") for record in driver.log[1:])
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
    assert (published(driver.log), driver.store().model.counts.events) == ([], 300)
    assert caplog.text.count("Raise max.message.bytes") == 1


def test_a_damaged_fit_is_named():
    driver = Driver(SETTINGS)
    feed(driver, EVENTS[:100])
    driver.log[1].value = driver.log[1].value.replace(b'"curvature":"', b'"curvature":"AAAA')
    with pytest.raises(StreamNBError, match="corrupt at offset 1"):
        driver.store()
