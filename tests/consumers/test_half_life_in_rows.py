"""With `time = "@row"`, an event's time is its place in the labelled topic, whoever sent it."""

import json

import pytest

from stream_nb import Client
from stream_nb.service.configuration import load_settings
from tests.support.kafka import headers
from tests.support.project import COLOUR_SCHEMA

pytestmark = pytest.mark.slow


@pytest.fixture
def rows(project):
    project.configure('half_life = 10\ntime = "@row"\n' + COLOUR_SCHEMA)
    project.write("old.csv", "colour,y\n" + "red,A\nblue,B\n" * 200)
    return project


def connect(project):
    config = project.folder / "stream-nb.toml"
    return Client(config, name=project.name, bootstrap_servers=project.address)


def class_of_red(project):
    project.run("trainer", "--until-idle")
    with connect(project) as client:
        return client.model().predict_one({"colour": "red"})


def turned(count):
    return [{"id": f"n{number}", "colour": "red", "y": "B"} for number in range(count)]


@pytest.mark.parametrize("command", ["seed", "replay"])
def test_a_second_file_is_newer_than_the_first_on_uneven_partitions(rows, command):
    rows.kafka.create(rows.topic("labeled"), 3, retention_ms=-1)
    rows.write("old.csv", "id,colour,y\n" + "same,red,A\n" * 400)  # One key, so one partition.
    rows.run(command, "old.csv")
    rows.run(command, rows.write("new.csv", "colour,y\n" + "red,B\n" * 30))
    assert class_of_red(rows) == "B"
    rows.run("retract", "--where", "y=B", "--yes")
    assert class_of_red(rows) == "A"
    assert rows.dead_letters() == []
    rows.run("verify")


def test_another_producers_events_are_the_newest_and_can_be_taken_back(rows):
    rows.run("seed", "old.csv")
    assert class_of_red(rows) == "A"
    rows.send("labeled", turned(30))
    assert class_of_red(rows) == "B"
    rows.run("verify")
    rows.run("retract", "--where", "y=B", "--where", "colour=red", "--yes")
    assert class_of_red(rows) == "A"
    assert rows.dead_letters() == []

    rows.send("labeled", [{"colour": "red", "y": "A"}], headers=[("stream-nb-retract", b"true")])
    rows.run("trainer", "--until-idle")
    (letter,) = rows.dead_letters()
    assert "`retract`" in str(headers(letter)["detail"])
    rows.run("verify")


def test_an_event_without_a_row_is_refused_where_offsets_give_no_order(rows):
    rows.train(turned(1))  # This creates a topic of three partitions.
    (letter,) = rows.dead_letters()
    assert "a topic of one partition" in str(headers(letter)["detail"])


def test_a_model_of_release_1_2_keeps_its_rows_and_its_refusals(rows):
    """That release had the row in a field, and refused an event without it."""
    schema = load_settings(rows.folder / "stream-nb.toml").model_schema
    origin = {"format": 1, "model": schema.model_id, "schema": schema.stored()}
    origin |= {"topic": rows.topic("labeled"), "topic_id": "", "start": [0]}
    rows.kafka.create(rows.topic("labeled"), 1, retention_ms=-1)
    rows.kafka.create(rows.topic("model"), 1, cleanup_policy="compact")
    rows.kafka.send(rows.topic("model"), [origin], key=b"origin/1")
    rows.train([{"colour": "red", "y": "A", "@row": row} for row in range(1, 101)] + turned(1))
    assert len(rows.dead_letters()) == 1
    with connect(rows) as client:
        client.send_labeled(turned(30))
    assert class_of_red(rows) == "B"
    rows.run("verify")


@pytest.mark.parametrize("partitions", [1, 3])
def test_joined_events_are_the_newest_and_their_corrections_are_exact(rows, partitions):
    rows.kafka.create(rows.topic("labeled"), partitions, retention_ms=-1)
    rows.run("seed", "old.csv")
    assert class_of_red(rows) == "A"
    rows.score([{"id": event["id"], "colour": "red"} for event in turned(30)])
    for label in "BA":
        rows.send("labels", [{"id": event["id"], "y": label} for event in turned(30)])
        rows.run("joiner", "--until-idle")
        assert class_of_red(rows) == label
    with connect(rows) as client:
        assert client.model().predict_proba_one({"colour": "red"})["A"] > 0.9
    assert rows.dead_letters() == []
    rows.run("verify")
    assert json.loads(rows.run("why", "n0", "--json").stdout)


def test_seed_refuses_a_half_life_without_a_time(offline):
    offline.configure('half_life = "7d"\n' + COLOUR_SCHEMA)
    refused = offline.run("seed", offline.write("f.csv", "colour,y\nred,A\n"), status=1)
    assert "Set `time`" in refused.stderr
