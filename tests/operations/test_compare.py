import json
import random

import numpy as np
import pytest

from stream_nb.common.records import Record
from stream_nb.formats.events.headers import REDRIVEN_HEADER, RETRACT_HEADER, UNDOES_LATEST
from stream_nb.operations.compare import Contender, compare
from stream_nb.quality.paired import difference, verdict
from stream_nb.service.labelled_log import LabelledLog
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.service.settings import Settings


def contender(*names, start=(), **scoring):
    scoring = {"calibrate": False} | scoring
    settings = Settings(label="y", attributes=dict.fromkeys(names, "category"), **scoring)
    log = LabelledLog(None, settings, ModelStore(settings))
    return Contender(log, settings, start)


def events(count):
    """`clue` and `twin` each give the label 80% of the time. `serial` is unique."""
    draw = random.Random(1)
    for serial in range(count):
        y = draw.random() < 0.5
        clue, twin = (y == (draw.random() < 0.8) for _ in range(2))
        yield {"y": y, "clue": clue, "twin": twin, "coin": draw.random() < 0.5, "serial": serial}


def log(entries):
    records = []
    for offset, event in enumerate(entries):
        headers = [(RETRACT_HEADER, b"1")] if event.get("undo") else event.get("headers")
        value = json.dumps(event | {"headers": None}).encode()
        records.append(Record("labeled", 0, offset, offset, None, value, headers))
    return lambda: records


def test_it_learns_what_a_trainer_learns_of_redriven_copies_and_repeated_retractions():
    ann, bob = ({"id": name, "clue": 1, "y": "a"} for name in ("ann", "bob"))
    ours = {"headers": [(RETRACT_HEADER, b"1"), UNDOES_LATEST]}
    copy = {"id": "cy", "headers": [(REDRIVEN_HEADER, b"another.group")]}
    side = contender("clue")
    side.grades(log([ann, bob, ann | ours, ann | ours, bob | copy, bob | copy]))
    assert side.model.counts.events == 1


@pytest.mark.parametrize("calibrate", [False, True])
def test_a_model_that_can_only_memorize_gets_no_credit(calibrate):
    memory = contender("serial", calibrate=calibrate, alpha=0.01)
    found = compare(contender("clue"), memory, log(events(2001)))
    assert (found["events"], found["verdict"]) == (1000, "this")
    assert found["accuracy"]["this"] == pytest.approx(0.8, abs=0.04)
    assert found["accuracy"]["other"] == pytest.approx(0.5, abs=0.05)
    assert found["average_precision"]["better"] == "this"
    assert found["average_precision"]["other"] == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    ("this", "other", "count", "expected"),
    [
        ("coin", "clue", 1000, "other"),
        ("clue", "twin", 1000, "noise"),
        ("clue", "clue", 1000, "noise"),
        ("coin", "clue", 150, "too-few"),
        ("coin", "clue", 0, "too-few"),
    ],
)
def test_verdicts(this, other, count, expected):
    assert compare(contender(this), contender(other), log(events(count)))["verdict"] == expected


def test_an_event_that_is_taken_back_and_sent_again_is_graded_once_and_unseen():
    first = list(events(600))
    again = [entry for event in first for entry in (event | {"undo": True}, event)]
    memory = contender("serial", alpha=0.01)
    found = compare(contender("clue", "serial"), memory, log(first + again))
    assert (found["events"], memory.model.counts.events) == (300, 600)
    assert found["accuracy"]["other"] < 0.6


def test_only_events_that_both_models_learned_are_paired():
    found = compare(contender("clue"), contender("twin", start=[600]), log(events(1000)))
    assert 180 <= found["events"] <= 200


@pytest.mark.parametrize("run", [1, 50])
def test_noise_is_seldom_called_a_difference_even_if_neighbours_are_alike(run):
    draw = np.random.default_rng(1)
    pairs = (draw.normal(size=(2, 2000 // run)).repeat(run, axis=1) for _ in range(300))
    assert sum(difference(*pair, True)["better"] is not None for pair in pairs) <= 9


def test_figures_that_disagree_are_mixed():
    low, high = np.zeros(100), np.ones(100)
    assert verdict(difference(low, high, True), difference(low, high, False)) == "mixed"
