"""Editing the configuration begins a new model, which takes over once it has caught up."""

import random
import threading
from collections import Counter
from itertools import count

import httpx
import pytest

from stream_nb.broker.node import free_port
from tests.support import eventually

OLD = 'label = "y"\n[attributes]\nplan = "category"\n'
NEW = OLD + 'region = "category"\n'


def customers(ids, region=True):
    for number in ids:
        chance = random.Random(number)
        where = chance.choice(["north", "south"])
        event = {"id": number, "who": f"p{number % 10}", "plan": chance.choice("abc")}
        event["y"] = "Left" if (where == "north") == (chance.random() < 0.9) else "Stayed"
        yield event | ({"region": where} if region else {})


def states(project):
    return [(model["state"], model["events"]) for model in project.json("model", "--list")]


def test_old_predictions_stay_explained_through_a_switch_and_a_drop(project):
    project.configure(OLD)
    project.train(customers(range(300)))
    (old,) = project.score(customers([1000]), partition=0)
    project.configure(NEW)
    assert "Beginning the model" in project.train(customers(range(300, 320))).stderr
    _, new = project.score(customers([1001]), partition=0)
    assert states(project) == [("ready", 300), ("ready", 320)]
    assert "was not dropped" in project.run("model", "--drop", new["model"]["id"], status=1).stderr

    project.run("model", "--drop", old["model"]["id"], "--yes")
    assert states(project) == [("dropped", 0), ("ready", 320)]
    why = project.json("why", 1000)
    assert (why["evidence"].keys(), why["today"]["model"]["id"]) == ({"plan"}, new["model"]["id"])
    assert "2 predictions recomputed" in project.run("verify").stdout


@pytest.mark.slow
def test_a_dropped_model_can_be_learned_again(project):
    for number, settings in enumerate((OLD, NEW, OLD)):
        project.configure(settings)
        project.train(customers(range(50 * number, 50 * number + 50)))
        first, *_ = project.score(customers([1000 + number]), partition=0)
        if settings == NEW:
            project.run("erase", "--where", "who=p3", "--yes")
            project.run("model", "--drop", first["model"]["id"], "--yes")
    assert states(project) == [("dropped", 0), ("ready", 90), ("ready", 135)]
    assert "3 predictions recomputed" in project.run("verify").stdout
    project.run("reset", "--yes")
    assert "nothing to delete" in project.run("reset").stderr


@pytest.mark.slow
def test_erasures_class_maps_and_spellings_reach_every_model(project):
    old = project.write("old.toml", OLD)
    project.send("labeled", [{"plan": "a", "who": "p0", "y": "LEFT"}], partition=2)
    project.run("trainer", "--until-idle", "--config", old)
    project.configure(NEW)
    project.train(customers(range(100)), partition=0)
    project.run("trainer", "--until-idle", "--config", old)
    project.run("classes", "--rename", "stayed", "Loyal", "--yes")
    project.run("erase", "--where", "who=p3", "--yes")
    assert states(project) == [("ready", 91), ("ready", 91)]
    for model in (project.json("model"), project.json("model", "--config", old)):
        assert model["classes"].keys() == {"LEFT", "Loyal"}
    project.run("verify")


@pytest.mark.slow
def test_a_new_column_is_filled_in_from_a_file(project):
    project.configure(OLD)
    project.train(customers(range(400), region=False))
    new = project.write("new.toml", NEW)
    compared = project.json("status", "--against", new)["against"]
    assert compared["mostly_missing"]["other"] == ["region"]

    project.configure(NEW)
    assert "No trainer makes progress" in project.run("scorer", "--until-idle", status=1).stderr
    for said in (project.train().stderr, " ".join(project.run("status").stdout.split())):
        assert all(word in said for word in ("region", "seed FILE --replace", "joiner.keep"))
    rows = (",".join(map(str, event.values())) for event in customers(range(400)))
    project.run(
        "seed", project.write("all.csv", "\n".join(["id,who,plan,y,region", *rows])), "--replace"
    )
    project.train()
    assert [model["mostly_missing"] for model in project.json("status")["models"]] == [[], []]
    assert states(project) == [("ready", 400), ("ready", 400)]
    compared = project.json("status", "--against", project.write("old.toml", OLD))["against"]
    assert compared["verdict"] == "this"
    project.run("verify")


class Release:
    """All services of one configuration."""

    def __init__(self, project, settings):
        self._project = project
        self.flags = "--config", project.write(f"{len(project.services)}.toml", settings)
        ports = free_port(), free_port()
        self.url, self._scorer = (f"http://127.0.0.1:{port}" for port in ports)
        self.services = [
            project.start("serve", *self.flags, "--port", ports[0]),
            project.start("scorer", *self.flags, "--metrics-port", ports[1]),
            project.start("joiner", *self.flags),
        ]

    def train(self):
        self.services.append(self._project.start("trainer", *self.flags))

    def readiness(self):
        try:
            return [httpx.get(f"{url}/readyz").status_code for url in (self.url, self._scorer)]
        except httpx.TransportError:
            return None

    def stop(self):
        for service in self.services:
            service.stop()


@pytest.mark.slow
def test_a_rolling_switch_under_load_and_the_way_back(project):
    project.configure(OLD)
    project.train(customers(range(2000)))
    releases, sent, calls, ending = [Release(project, OLD)], [], [], threading.Event()
    releases[0].train()
    eventually(lambda: releases[0].readiness() == [200, 200])

    def load():
        producer = project.kafka.producer()
        for number in count(10_000, 10):
            *events, called = customers(range(number, number + 10))
            project.kafka.send(project.topic("unlabeled"), events, producer)
            calls.append(httpx.post(f"{releases[-1].url}/predict", json=called, timeout=20).json())
            labels = [{"id": event["id"], "y": event["y"]} for event in (*events, called)]
            project.kafka.send(project.topic("labels"), labels, producer)
            sent.extend(label["id"] for label in labels)
            if ending.wait(0.05):
                return

    (loader := threading.Thread(target=load)).start()
    try:
        for settings in (NEW, OLD):
            coming = Release(project, settings)
            eventually(lambda: coming.readiness())  # noqa: B023
            if settings == NEW:
                scored = len(project.predictions())
                project.predictions(
                    at_least=scored + 50
                )  # The old scorer still has all partitions.
                assert coming.readiness() == [503, 503]
            coming.train()
            eventually(lambda: coming.readiness() == [200, 200])  # noqa: B023
            releases.append(coming)
            before = len(sent)
            eventually(lambda: len(sent) > before + 20)  # noqa: B023
            releases[-2].stop()
            eventually(lambda: len(sent) > before + 300)  # noqa: B023
    finally:
        ending.set()
        loader.join()

    predictions = project.predictions(at_least=len(sent))
    assert Counter(found["id"] for found in predictions) == Counter(sent)
    assert all(call["recorded"] and call["model"]["events"] >= 2000 for call in calls)
    assert min(found["model"]["events"] for found in predictions) >= 2000
    first, second = (model["id"] for model in project.json("model", "--list"))
    assert {found["model"]["id"] for found in predictions} == {first, second}
    assert calls[0]["model"]["id"] == calls[-1]["model"]["id"] == first
    eventually(lambda: project.json("model")["events"] == 2000 + len(sent))
    assert f"{len(sent):,} predictions recomputed" in project.run("verify").stdout
