"""/api/model describes a bounded part, once, and does not hold up predictions."""

import json
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from consumers.dashboard import excerpt
from consumers.dashboard.api import _predict
from stream_nb.model.description import describe_attribute, highlights
from stream_nb.service.settings import Settings
from tests.support.page import live_model

KINDS = {"c": "category", "t": "text", "s": "set", "n": "number", "h": "histogram", "at": "time"}


def described(live):
    return json.loads(excerpt.ModelAnswer(live)())


@pytest.mark.parametrize("half_life", [None, "1d"])
@pytest.mark.parametrize("size", [0, 4, 900])
def test_it_shows_the_highlights_of_the_whole_description(size, half_life):
    events = [
        {"c": n * n % 601, "t": f"w{n % 7} v{n * n % 50}", "s": [n % 20], "n": n, "h": n, "at": n}
        | {"y": n % 3}
        for n in range(size)
    ]
    live = live_model(Settings(label="y", attributes=KINDS, half_life=half_life), events)
    answer = described(live)
    for name in KINDS:
        whole = describe_attribute(live._store.model.of(None), name, 1.0)
        part = answer["attributes"][name]
        assert [row["value"] for row in part["rows"]] == highlights(whole, 15)
        assert all(r["probabilities"] == whole["probabilities"][r["value"]] for r in part["rows"])
        assert part["choices"] == (highlights(whole, 200) if name in ("c", "s") else [])
        assert part["values"] == len(whole.get("counts", ()))
        assert all(part[field] == whole.get(field) for field in ("gaussians", "observed"))
    assert bool(answer["cut"]) == (size == 900)


def test_memory_does_not_follow_values_times_classes():
    events = [{"c": n, "t": f"a{n} b{n}", "y": n % 100} for n in range(10_000)]
    live = live_model(Settings(label="y", attributes={"c": "category", "t": "text"}), events)
    assert live._store.model.counts.events == 10_000
    tracemalloc.start()
    try:
        answer = described(live)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4e6  # a float for each value and class would be 24 MB
    assert [part["values"] for part in answer["attributes"].values()] == [10_000, 20_000]


def test_a_wide_model_is_cut_and_says_so():
    attributes = {f"a{n}": "category" for n in range(210)}
    events = [dict.fromkeys(attributes, 1) | {"y": max(n, 30)} for n in range(50)]
    answer = described(live_model(Settings(label="y", attributes=attributes), events))
    parts = list(answer["attributes"].values())
    assert [(part["described"], len(part["rows"])) for part in parts[199:201]] == [(1, 1), (0, 0)]
    shown = parts[0]["rows"][0]["probabilities"]
    assert (len(parts), len(answer["priors"]), len(shown), "30" in shown) == (210, 20, 15, True)
    assert answer["cut"] == [
        "Only the first 200 of 210 attributes are shown.",
        "Attributes list only the 15 commonest of 20 classes.",
    ]


def test_a_version_is_described_once_while_predictions_go_on(monkeypatch):
    settings, event = Settings(label="y", attributes={"c": "category"}), {"c": 1, "y": "a"}
    live, scans = live_model(settings, [event]), []
    scanning, may_finish, commonest = threading.Event(), threading.Event(), excerpt.commonest

    def held_up(*arguments):
        scans.append(arguments)
        scanning.set()
        may_finish.wait()
        return commonest(*arguments)

    monkeypatch.setattr(excerpt, "commonest", held_up)
    answer = excerpt.ModelAnswer(live)
    with ThreadPoolExecutor(6) as pool:
        calls = [pool.submit(answer) for _ in range(5)]
        try:
            assert scanning.wait(30)
            assert pool.submit(_predict, live, {"c": 1}).result(30).status_code == 200
        finally:
            may_finish.set()
    answer._rests_until = 0
    assert {call.result() for call in calls} == {answer()}
    assert len(scans) == 1

    live._store = live_model(settings, [event] * 2)._store
    assert json.loads(answer())["events"] == 2
