"""Withdrawals, `joiner.learn` and the served figures, with no broker. The window is 10 s."""

import json
from collections import Counter
from math import log

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.service.settings import Settings
from tests.consumers.test_joiner import checkpoints, label, learned, predict, start
from tests.support.joiner_driver import JoinerDriver

RETRACT = [("stream-nb-retract", None)]
MODES = ("at-once", "at-close", "never")


def withdraw(driver, name, time=3000):
    driver.send("labels", {"id": name}, time, headers=RETRACT)


def switch(driver, learn):
    joiner = driver.settings.joiner.model_copy(update={"learn": learn})
    driver.settings = driver.settings.model_copy(update={"joiner": joiner})
    driver.restart()


def report(driver):
    return checkpoints(driver).served().report()


def formats(driver):
    roles = ("joiner_queue", "joiner_state", "joiner_progress")
    return {
        json.loads(r.value)["format"] for role in roles for r in driver.records(role) if r.value
    }


def test_a_withdrawn_event_is_unlearned_and_waits_again():
    driver = start()
    predict(driver, "e1")
    label(driver, "e1", "b")
    label(driver, "e1", "a", time=2500)
    driver.run()
    assert formats(driver) == {4}
    withdraw(driver, "e1")
    driver.run()
    assert learned(driver) == {"e1": ["b", "-b", "a", "-a"]}
    assert driver.records("labeled")[-1].header("stream-nb-undoes") == b'{"latest":true,"left":0}'
    served = report(driver)
    assert (served["labelled"], served["withdrawn"], served["recent"]["graded"]) == (0, 1, 0)

    label(driver, "e1", "b", time=5000)
    driver.run()
    assert learned(driver)["e1"][4:] == ["b"]
    assert report(driver)["mean_delay_seconds"] == 4


@given(
    st.lists(st.sampled_from(["a", "b", None]), max_size=4),
    st.lists(st.sampled_from(MODES), min_size=6, max_size=6),
    st.randoms(),
)
def test_in_any_order_and_under_any_switches_only_the_latest_label_stands(labels, modes, chance):
    driver, arrivals = start(default_label="c"), [None, *enumerate(labels, 2000)]
    chance.shuffle(arrivals)
    for arrival, mode in zip(arrivals, modes):
        switch(driver, mode)
        if arrival is None:
            predict(driver, "e1")
        elif arrival[1] is None:
            withdraw(driver, "e1", arrival[0])
        else:
            label(driver, "e1", arrival[1], arrival[0])
        before = len(driver.records("labeled"))
        driver.run()
        if mode != "at-once":
            assert all(y[0] == "-" for y in learned(driver).get("e1", [])[before:])
    switch(driver, modes[-1])
    driver.run(watermark=20_000)

    standing, latest = Counter(), labels[-1] if labels else None
    for y in learned(driver).get("e1", []):
        standing[y[-1]] += -1 if y[0] == "-" else 1
        assert min(standing.values()) >= 0 and standing.total() <= 1
    if modes[-1] == "never":
        assert set(+standing) <= {latest}
    else:
        assert +standing == {latest or "c": 1}
    served, labelled = report(driver), int(latest is not None)
    assert (served["labelled"], served["graded"], driver.rejected) == (labelled, 1, [])
    loss = {"a": -log(0.8), "b": -log(0.2), None: -log(1e-15)}[latest]  # c was given no chance
    assert [served["log_loss"], served["recent"]["log_loss"]] == pytest.approx([loss, loss])


@pytest.mark.parametrize("learn", ["at-close", "never"])
def test_a_label_that_is_held_back_is_graded_at_once(learn):
    driver = start(learn=learn, default_label="b")
    predict(driver, "labelled")
    predict(driver, "silent")
    label(driver, "labelled", "a")
    driver.run(watermark=11_000)
    assert (learned(driver), report(driver)["accuracy"], formats(driver)) == ({}, 1, {4})
    driver.run(watermark=11_001)
    assert learned(driver) == ({} if learn == "never" else {"labelled": ["a"], "silent": ["b"]})


def test_a_correction_changes_recent_figures_only_if_its_event_is_among_them():
    driver = start(learn="never")
    for first in range(0, 3000, 100):
        for name in range(first, first + 100):
            predict(driver, name)
            label(driver, name, "b")
        driver.run()
    driver.restart()
    for names, lifetime, recent in ((range(1500), 0.5, 0), (range(1500, 3000), 1, 1)):
        for name in names:
            label(driver, name, "a", time=3000)
        driver.run()
        served = report(driver)
        assert (served["accuracy"], served["recent"]["accuracy"]) == (lifetime, recent)
    assert served["recent"]["log_loss"] == pytest.approx(-log(0.8))


def test_an_unmatched_label_keeps_its_headers():
    driver = start()
    driver.send("labels", {"id": 1, "y": "a"}, 1000, headers=[("trace", b"\xff"), ("trace", b"")])
    withdraw(driver, 2)
    driver.run()
    driver.restart()
    driver.run(watermark=20_000)
    letters = sorted((record for record, _ in driver.rejected), key=lambda record: record.offset)
    assert letters == driver.records("labels")


ROW = {"id": "e1", "y": "a"}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"op": "d", "before": ROW}, ["a", "-a"]),
        ({"op": "d", "before": ROW | {"y": None}}, ["a", "-a"]),  # only the table's key
        ({"op": "u", "before": ROW, "after": ROW | {"y": None}}, ["a", "-a"]),
        ({"op": "u", "before": None, "after": ROW | {"y": "b"}}, ["a", "-a", "b"]),
        ({"op": "c", "before": None, "after": ROW | {"y": None}}, ["a"]),
        ({"op": "t", "before": None}, ["a"]),
    ],
)
def test_a_table_withdraws_a_label_when_its_row_goes_or_loses_it(change, expected):
    attributes, source = {"colour": "category"}, {"envelope": "debezium"}
    driver = JoinerDriver(Settings(label="y", attributes=attributes, input=source))
    predict(driver, "e1")
    driver.send("labels", {"op": "c", "after": ROW}, 2000)
    driver.send("labels", change, 3000)
    driver.run()
    assert (learned(driver), driver.rejected) == ({"e1": expected}, [])


def test_with_a_default_label_all_classes_are_learned_equally_late():
    driver = start(default_label="fine")
    predict(driver, "reported")
    predict(driver, "silent")
    label(driver, "reported", "fraud")
    driver.run(watermark=11_000)
    assert learned(driver) == {}
    driver.run(watermark=11_001)
    assert learned(driver) == {"reported": ["fraud"], "silent": ["fine"]}
