"""The trainer lets no event be taken back twice, by whichever routes its retractions come."""

import json
from itertools import product
from zlib import crc32

import pytest

from consumers.trainer import Trainer
from stream_nb.formats.events.headers import RETRACT_HEADER, UNDOES_LATEST
from stream_nb.formats.stored.versions import FORMAT
from stream_nb.learning import retractions as guard
from stream_nb.operations.verify import audit
from stream_nb.service.configuration import layer_settings, load_settings
from stream_nb.transport.cluster import Cluster
from tests.formats.test_envelopes import change
from tests.support.driver import Driver
from tests.support.project import COLOUR_SCHEMA

SETTINGS = {"label": "y", "attributes": {"x": "category"}, "input": {"envelope": "debezium"}}
SETTINGS |= {"calibrate": False}  # so that the log holds only the origin and changes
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
    assert {header["format"] for header in headers} == {FORMAT}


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
    assert len(driver.store().shards[0].guard.marks) == 5
    assert send(driver, events[11], ROUTES["ours"][1]) == 8


SAME_CHECKSUM = [{"id": name, "x": "red", "y": "a"} for name in ("plumless", "buckeroo")]


def test_events_whose_names_have_one_checksum_are_both_taken_back():
    driver = Driver(layer_settings(SETTINGS, {}, ""))
    assert len({crc32(event["id"].encode()) for event in SAME_CHECKSUM}) == 1
    driver.run(Trainer, SAME_CHECKSUM)
    assert [send(driver, event, ROUTES["ours"][1]) for event in SAME_CHECKSUM] == [1, 0]


def test_the_narrow_marks_of_an_earlier_release_still_hold():
    driver = Driver(layer_settings(SETTINGS, {}, ""))
    driver.run(Trainer, [BOB])
    narrow = crc32(b"ann") << 32 | crc32(b"['red', 'a', False]")
    stored = json.loads(driver.log[1].value)
    stored["taken_back"] = {narrow: True}
    driver.log[1].value = json.dumps(stored).encode()
    driver.restart()
    assert send(driver, *ROUTES["ours"]) == 1
    assert [send(driver, ANN), send(driver, *ROUTES["ours"])] == [2, 1]


def test_verify_notices_a_guard_that_confuses_events(project, monkeypatch):
    project.configure(COLOUR_SCHEMA)
    project.train([{"id": name, "colour": "red", "y": "A"} for name in "pq"], partition=0)
    project.run("retract", "--id", "p", "q", "--yes")
    project.run("trainer", "--until-idle")
    monkeypatch.setattr(guard, "_fingerprints", lambda *_: (1, 2))
    config, flags = project.folder / "stream-nb.toml", {"bootstrap_servers": project.address}
    settings = load_settings(config, name=project.name, **flags)
    with Cluster(settings.kafka) as cluster:
        assert audit(cluster, settings).faults["lost retraction"] == 1
