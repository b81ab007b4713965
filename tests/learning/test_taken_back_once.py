"""The trainer lets no event be taken back twice, by whichever routes its retractions come."""

import json
from itertools import product

import pytest

from consumers.trainer import Trainer
from stream_nb.formats.events.headers import RETRACT_HEADER, UNDOES_LATEST
from stream_nb.learning import retractions as guard
from stream_nb.service.configuration import layer_settings
from tests.formats.test_envelopes import change
from tests.support.driver import Driver

SETTINGS = {"label": "y", "attributes": {"x": "category"}, "input": {"envelope": "debezium"}}
ANN, BOB = ({"id": name, "x": "red", "y": "a"} for name in ("ann", "bob"))
BY_HAND = [(RETRACT_HEADER, b"")]
ROUTES = {
    "ours": (ANN, [*BY_HAND, UNDOES_LATEST]),
    "by hand": (ANN, BY_HAND),
    "a delete": (change("d", ANN), None),
}


def send(driver, event, headers=None):
    driver.run(Trainer, [event], headers=headers)
    driver.restart()
    return driver.store().model.counts.events


@pytest.mark.parametrize(("first", "second"), [*product(["ours"], ROUTES), ("by hand", "ours")])
def test_a_second_retraction_leaves_the_twin_alone(first, second):
    driver = Driver(layer_settings(SETTINGS, {}, ""))
    driver.run(Trainer, [ANN, BOB])
    assert [send(driver, *ROUTES[route]) for route in (first, second)] == [1, 1]
    assert [send(driver, ANN), send(driver, *ROUTES[second])] == [2, 1]
    headers = [json.loads(record.header("stream-nb")) for record in driver.log[1:]]
    assert {header["format"] for header in headers} == {1}


def test_an_event_that_was_sent_twice_can_be_retracted_twice():
    driver = Driver(layer_settings(SETTINGS, {}, ""))
    driver.run(Trainer, [ANN, ANN, BOB])
    assert [send(driver, ANN, BY_HAND) for _ in range(2)] == [2, 1]


def test_only_the_latest_retractions_are_remembered(monkeypatch):
    monkeypatch.setattr(guard, "MOST_REMEMBERED", 5)
    driver, events = Driver(layer_settings(SETTINGS, {}, "")), [ANN | {"id": n} for n in range(20)]
    driver.run(Trainer, events)
    for part in (events[:3], events[3:12]):
        driver.run(Trainer, part, headers=ROUTES["ours"][1])
    assert len(driver.store().shards[0].taken_back.marks) == 5
    assert send(driver, events[11], ROUTES["ours"][1]) == 8
