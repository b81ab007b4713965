"""`retract` and `redrive`, on a real broker."""

import json
from datetime import UTC, datetime

import pytest

from tests.formats.test_envelopes import change
from tests.support.project import COLOUR_SCHEMA

HOUR = 3_600_000
NOON = round(datetime(2026, 1, 5, 12, tzinfo=UTC).timestamp() * 1000)


def learned(project):
    project.run("trainer", "--until-idle")
    return project.json("model")["attributes"]["colour"]["counts"]


@pytest.mark.slow
def test_retract_by_time_field_and_id(project):
    project.configure('half_life = "1w"' + COLOUR_SCHEMA)
    twin = {"id": "twin", "colour": "red", "y": "A"}
    for hour, label in ((1, "A"), (2, "B"), (4, "A")):
        events = [
            {"id": f"{hour}-{n}", "who": {"name": n}, "colour": "blue", "y": label}
            for n in range(3)
        ]
        project.send("labeled", [*events, twin], timestamp=NOON + hour * HOUR, partition=0)
    assert learned(project) == {"blue": {"A": 6, "B": 3}, "red": {"A": 3, "B": 0}}

    bad_hours = ("retract", "--between", "2026-01-05T14:00", "2026-01-05T17:00+01:00")
    listed = project.run(*bad_hours)
    assert "2-0\tB\t2026-01-05T14:00:00+00:00" in listed.stdout
    assert "these 4 events, add --yes" in listed.stderr
    assert "Sent 4 retractions" in project.run(*bad_hours, "--yes").stderr
    assert "No learned event matches" in project.run(*bad_hours, "--yes").stderr
    assert "Sent 2 " in project.run("retract", "--where", "who.name=0", "--yes").stderr
    assert "Sent 3 " in project.run("retract", "--id", "twin", "1-1", "2-1", "--yes").stderr
    assert learned(project) == {"blue": {"A": 3, "B": 0}}
    assert not project.dead_letters()
    project.run("verify")
    assert "Say which events" in project.run("retract", "--yes", status=2).stderr


@pytest.mark.slow
def test_a_correction_after_a_retraction_leaves_the_twin_alone(colours):
    colours.set_kafka(partitions=1)
    colours.env["STREAM_NB_SCORER__MIN_EVENTS"] = "0"
    colours.score([{"id": name, "colour": "red"} for name in ("ann", "bob")])
    colours.send("labels", [{"id": name, "y": "A"} for name in ("ann", "bob")])
    colours.run("joiner", "--until-idle")
    colours.run("replay", colours.write("ann.csv", "id,colour,y\nann,red,A"), "--retract")
    colours.send("labels", [{"id": "ann", "y": "B"}])
    colours.run("joiner", "--until-idle")
    assert learned(colours) == {"red": {"A": 1, "B": 1}}
    colours.run("verify")


@pytest.mark.slow
def test_redrive_once_the_cause_is_mended(project):
    project.configure(COLOUR_SCHEMA + '[input]\nenvelope = "debezium"\ntransform = "mend:event"')
    project.write("mend.py", "def event(e):\n    return e | {'colour': e['colour'].strip()}")
    red, seven = ({"id": 1, "colour": colour, "y": "A"} for colour in ("red", 7))
    changes = [change("c", after=row) for row in (red, red | {"id": 2})] + [change("u", red, seven)]
    project.train([*changes, b"junk"], partition=1)
    sent = {"key": b"k", "headers": [("reason", b"mine")], "timestamp": NOON}
    assert project.score([{"id": 3, "colour": 7}], **sent) == []
    listed = project.run("redrive")
    assert len(listed.stdout.splitlines()) == 3
    assert "3 dead letter(s) (2 transform, 1 not-json)" in listed.stderr

    project.write("mend.py", "def event(e):\n    return e | {'colour': str(e['colour']).strip()}")
    assert "Sent back 2 " in project.run("redrive", "--reason", "transform", "--yes").stderr
    assert "No dead letter" in project.run("redrive", "--reason", "transform", "--yes").stderr
    assert learned(project) == {"7": {"A": 1, "B": 0}, "red": {"A": 1, "B": 0}}
    project.run("scorer", "--until-idle")
    (served,) = project.kafka.read(project.topic("predictions"))
    assert (served.key(), served.headers()) == (b"k", sent["headers"])
    assert json.loads(served.value())["time"] == NOON
    project.run("verify")

    project.env["STREAM_NB_TOPICS__MODEL"] = project.topic("second")  # it reads the originals
    assert learned(project) == {"7": {"A": 1, "B": 0}, "red": {"A": 1, "B": 0}}
    project.run("retract", "--id", "1", "--yes")
    assert learned(project) == {"red": {"A": 1, "B": 0}}

    del project.env["STREAM_NB_TOPICS__MODEL"]
    project.kafka.delete(project.topic("model"))
    assert "Name another topics.model" in project.run("trainer", "--until-idle", status=1).stderr


@pytest.mark.slow
def test_retract_by_a_table_s_key_and_by_a_member_of_a_set(project):
    project.configure(f'id = "@key"{COLOUR_SCHEMA}tags = "set"\n[input]\nenvelope = "debezium"')
    for number, tags in enumerate(["a|b", ["b", "c"], "ab", "c"]):
        row = {"id": number, "colour": "red", "tags": tags, "y": "A"}
        project.send("labeled", [change("c", after=row)], key=json.dumps({"id": number}))
    assert "Sent 2 " in project.run("retract", "--where", "tags=b", "--yes").stderr
    assert "Sent 1 " in project.run("retract", "--id", "0", "3", "--yes").stderr
    assert learned(project) == {"red": {"A": 1, "B": 0}}


def test_retract_fails_on_an_unknown_id_and_counts_what_the_trainers_lack(colours):
    colours.train([{"id": 0, "colour": "red", "y": "A"}])
    colours.send("labeled", [{"id": n, "colour": "blue", "y": "A"} for n in range(1, 6)])
    shown = colours.run("retract", "--where", "colour=blue").stdout
    assert ["A", "6", "-5"] in [line.split() for line in shown.splitlines()]
    assert "none ever did" in colours.run("retract", "--id", "7", "--yes", status=1).stderr
    long_ago = ("--between", "2001-01-01", "2001-01-02")
    assert "timestamps of Kafka's records" in colours.run("retract", *long_ago, status=1).stderr
    assert "1 id(s): '7'" in colours.run("retract", "--id", "1", "7", "--yes", status=1).stderr
    assert "taken back already" in colours.run("retract", "--id", "1", "--yes").stderr
