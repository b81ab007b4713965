"""The real joiner step with no broker. Times are in milliseconds, and the window is 10 s."""

import json
from dataclasses import replace

import pytest

from stream_nb.common.errors import StreamNBError
from stream_nb.service.joining.checkpoints import Checkpoints
from stream_nb.service.settings import Settings
from tests.support import ROOT
from tests.support.joiner_driver import NOW, JoinerDriver

PREDICTION = json.loads((ROOT / "tests/fixtures/format-1/prediction.json").read_bytes())


def start(**joiner):
    joiner = {"window": "10s", **joiner}
    return JoinerDriver(Settings(label="y", attributes={"colour": "category"}, joiner=joiner))


def predict(driver, name, time=1000):
    served = {"id": name, "time": time, "attributes": {"colour": "red"}}
    guess = {"prediction": "a", "probabilities": {"a": 0.8, "b": 0.2}}
    driver.send("predictions", PREDICTION | served | guess, time)


def label(driver, name, y, time=2000):
    """To another partition than the predictions, so that only the queue can bring them together."""
    driver.send("labels", {"id": name, "y": y}, time, partition=1)


def learned(driver):
    """For each id, its labels in order. A retraction has a minus sign."""
    found = {}
    for record in driver.records("labeled"):
        event, sign = json.loads(record.value), "-" if record.header("stream-nb-retract") else ""
        found.setdefault(event["id"], []).append(sign + event["y"])
    return found


def checkpoints(driver):
    found = Checkpoints()
    for record in driver.records("joiner_progress"):
        found.apply(record)
    return found


def test_a_prediction_and_its_label_meet_through_the_queue():
    driver = start()
    predict(driver, "e1")
    label(driver, "e1", "b")
    assert driver.step().internal == 0
    first, second = driver.records("joiner_queue")
    assert (first.key, first.partition) == (second.key, second.partition)
    assert learned(driver) == {}

    assert driver.step().internal == 2
    (event,) = driver.records("labeled")
    assert json.loads(event.value) == {"id": "e1", "colour": "red", "y": "b"}
    assert (event.key, event.header("stream-nb-time")) == (b"e1", b"1000")
    assert driver.joiner.readings()["served_recent_accuracy"] == 0


def test_every_partition_gets_a_checkpoint_and_then_only_those_that_moved():
    driver = start()
    assert len(driver.step().outputs) == 6
    assert driver.step().outputs == []
    predict(driver, "e1")
    label(driver, "e1", "a")
    driver.run()
    found = checkpoints(driver)
    assert len(driver.records("joiner_progress")) == 6 + 3
    assert (found["predictions", 0].offset, found["predictions", 0].time) == (1, 1000)
    assert (found["labels", 1].offset, found["labels", 1].time) == (1, 2000)
    assert sum(checkpoint.offset for checkpoint in found.of("joiner_queue")) == 2
    assert (found.served().predictions, found.served().labelled) == (1, 1)


def test_a_timestamp_from_the_future_does_not_move_stream_time_past_now():
    driver = start()
    label(driver, "e1", "a", time=10 * NOW)
    driver.run()
    assert checkpoints(driver)["labels", 1].time == NOW


def test_a_bad_record_is_rejected_and_passed():
    driver = start()
    driver.send("labels", b"{", 1000)
    driver.run()
    assert [error.reason for _, error in driver.rejected] == ["not-json"]
    assert (driver.records("joiner_queue"), checkpoints(driver)["labels", 0].offset) == ([], 1)


def test_windows_close_when_the_watermark_passes_their_end():
    driver = start(default_label="b")
    predict(driver, "unlabelled", time=1000)
    label(driver, "stray", "a", time=2000)
    driver.run(watermark=11_000)
    assert (learned(driver), driver.joiner.readings()["waiting"]) == ({}, 2)
    driver.run(watermark=11_001)
    assert (learned(driver), driver.rejected) == ({"unlabelled": ["b"]}, [])
    driver.run(watermark=12_001)
    ((record, error),) = driver.rejected
    assert (record, error.reason) == (*driver.records("labels"), "unmatched")

    driver.restart()
    served = checkpoints(driver).served()
    assert (served.defaulted, served.unmatched, driver.joiner.readings()["waiting"]) == (1, 1, 0)


def test_a_new_joiner_goes_on_from_the_checkpoints_and_the_changelog():
    driver = start()
    predict(driver, "waits")
    label(driver, "early", "a")
    predict(driver, "corrected")
    label(driver, "corrected", "a")
    driver.run()
    predict(driver, "queued")
    driver.step()
    positions, readings = driver.positions, driver.joiner.readings()

    driver.restart()
    assert (driver.positions, driver.joiner.readings()) == (positions, readings)
    predict(driver, "early")
    for name in ("waits", "corrected", "queued"):
        label(driver, name, "b", time=3000)
    driver.run()
    expected = {"waits": ["b"], "early": ["a"], "corrected": ["a", "-a", "b"], "queued": ["b"]}
    assert learned(driver) == expected


@pytest.mark.parametrize("committed_steps", [0, 1], ids=["intake", "matching"])
def test_a_transaction_that_did_not_commit_is_done_again_once(committed_steps):
    driver = start()
    predict(driver, "e1")
    label(driver, "e1", "a")
    for _ in range(committed_steps):
        driver.step()
    assert driver.step(commit=False).outputs
    driver.restart()
    driver.run()
    assert (learned(driver), checkpoints(driver).served().predictions) == ({"e1": ["a"]}, 1)


def test_a_rebalance_drops_a_store_that_another_joiner_has_changed():
    driver = start()
    predict(driver, "e1")
    driver.run(watermark=5000)
    first = driver.joiner
    driver.restart()
    label(driver, "e1", "a")
    driver.run()

    driver.joiner = first
    driver.rebalance()
    assert first.watermark == 0
    label(driver, "e1", "b", time=3000)
    driver.run()
    assert learned(driver) == {"e1": ["a", "-a", "b"]}


def test_the_start_position_applies_only_to_the_inputs_as_they_were_at_first():
    driver = start()
    label(driver, "skipped", "a")
    driver.restart(start=lambda partition: len(driver.logs[partition]))
    driver.step()
    driver.topics["labels"] = replace(driver.topics["labels"], size=3)
    driver.send("labels", {"id": "added", "y": "a"}, 2000, partition=2)
    driver.restart(start=lambda partition: len(driver.logs[partition]))
    driver.run()
    assert [record.key for record in driver.records("joiner_queue")] == [b"added"]


@pytest.mark.parametrize("role", ["labels", "joiner_queue", "joiner_state", "joiner_progress"])
def test_a_restart_refuses_a_topic_that_was_created_again(role):
    driver = start()
    predict(driver, "e1")
    driver.run()
    topic = driver.topics[role] = replace(driver.topics[role], id="another")
    for partition in topic.partitions:
        driver.logs[partition].clear()
    with pytest.raises(StreamNBError, match=f"{topic.name} .*re-created"):
        driver.restart()
