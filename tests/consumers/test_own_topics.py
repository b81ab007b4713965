"""Transforms, keys as ids and `init --topic`, with real processes."""

import json
import tomllib

import pytest

from stream_nb.formats.events.source import key_as_id
from tests.formats.test_envelopes import change
from tests.support.project import MODEL_F

FEATURES = """
def prepare(event):
    if event.get("test"):
        return None
    event["ratio"] = float(event["debt"]) / float(event["income"])
    event["income"] = float(event["income"]) / 1000  # twice would show
    return event | {"id": f"{event['bank']}-{event['number']}"}
"""
CONFIGURATION = """
label = "y"
calibrate = false
[attributes]
ratio = { kind = "number", bins = [0.5] }
income = { kind = "number", bins = [1] }
[input]
transform = "features:prepare"
"""
LOANS = """bank,number,debt,income,test,y
a,1,100,2000,,good
a,2,1900,2000,,bad
a,3,5,5,yes,bad
b,1,200,2000,,good
"""


@pytest.mark.slow
def test_a_transform_applies_once_and_alike_everywhere(project):
    project.write("features.py", FEATURES)
    project.configure(CONFIGURATION)
    loans = project.write("loans.csv", LOANS)
    assert project.json("evaluate", loans, "--save", "offline.json")["events"] == 3
    project.run("replay", loans)
    assert "left out 1." in project.train([{"debt": 1, "income": 0, "y": "bad"}]).stderr
    (letter,) = project.dead_letters()
    assert dict(letter.headers())["reason"] == b"transform"
    assert b"ZeroDivisionError: float division by zero" in dict(letter.headers())["detail"]

    fields = {"bank": "c", "number": 7, "debt": 1500, "income": 2000}
    (served,) = project.score([fields, fields | {"test": True}])
    assert (served["id"], served["attributes"]) == ("c-7", {"ratio": 0.75, "income": 2.0})
    pairs = [f"{name}={value}" for name, value in fields.items()]
    for model in ([], ["--model", "offline.json"]):
        answer = project.json("predict", *pairs, *model)
        assert answer["probabilities"] == pytest.approx(served["probabilities"])
    assert project.run("predict", "--input", loans).stdout.splitlines()[3].startswith("4,b-1,good")

    project.send("labels", [{"id": "c-7", "y": "bad"}])
    project.run("joiner", "--until-idle")
    project.run("replay", loans, "--rows", "1:1", "--retract")
    project.train()
    model = project.json("model")
    assert model["events"] == 3
    assert list(model["attributes"]["income"]["counts"].values())[-1] == {"bad": 2, "good": 1}
    project.run("verify")


def test_a_missing_transform_is_named_and_an_export_never_imports(offline):
    offline.configure(CONFIGURATION)
    loans = offline.write("loans.csv", LOANS)
    assert "Cannot load input.transform" in offline.run("evaluate", loans, status=1).stderr
    offline.write("features.py", FEATURES)
    offline.run("evaluate", loans, "--save", "model.json")
    assert "features" not in (offline.folder / "model.json").read_text()


@pytest.mark.slow
def test_the_key_is_the_id(project):
    project.configure('label = "y"\nid = "@key"\nattributes = { plan = "category" }')
    project.train([{"plan": "free", "y": "a"}])
    project.send("unlabeled", [{"plan": "pro"}], key=b"\xff")
    (served,) = project.score([{"plan": "pro", "id": "other"}], key=b"k1")
    assert served["id"] == "k1"
    assert [dict(letter.headers())["reason"] for letter in project.dead_letters()] == [b"bad-key"]
    project.send("labels", [{"y": "b"}], key=b"k1")
    project.run("joiner", "--until-idle")
    project.train()
    assert project.json("predict", "plan=pro")["prediction"] == "b"
    project.run("verify")


def test_the_key_of_a_table():
    wrapped = json.dumps({"schema": {"type": "struct"}, "payload": {"id": 7}})
    assert (key_as_id(wrapped, True), key_as_id(wrapped, False)) == (7, wrapped)


def test_init_proposes_a_configuration_for_a_topic_of_changes(project):
    topic = project.topic("customers")
    project.kafka.create(topic, 1)
    changes = []
    for n in range(60):
        waiting = {"id": n, "user": {"plan": ["free", "pro"][n % 2]}, "y": None}
        labelled = waiting | {"y": "ab"[n % 2 if n % 7 else 0]}
        changes += [change("c", after=waiting), change("u", waiting, labelled)]
    project.kafka.send(topic, [*changes, b"junk"])

    done = project.run("init", "--topic", topic, "--label", "y")
    assert "1 records could not be read" in done.stderr
    config = tomllib.loads(done.stdout)
    assert (config["id"], config["attributes"]) == ("id", {"user.plan": "category"})
    assert (config["input"], config["topics"]) == ({"envelope": "debezium"}, {"labeled": topic})
    project.configure(done.stdout)
    project.run("trainer", "--until-idle")
    assert project.json("model")["events"] == 60
    project.run("verify")

    dump = project.write("dump.jsonl", "".join(json.dumps(c) + "\n" for c in changes))
    assert project.json("evaluate", dump)["events"] == 60
    absent = project.run("init", "--topic", "absent", "--label", "y", status=1)
    assert "There is no topic 'absent'" in absent.stderr


def test_compacted_outputs_take_keyless_events_and_headers_are_kept_apart(colours):
    for role in ("predictions", "dead-letters"):
        colours.kafka.create(colours.topic(role), 1, cleanup_policy="compact")
    colours.train(MODEL_F)
    headers = [("reason", b"mine"), ("__value_schema_id", b"x"), ("trace", b"1")]
    assert len(colours.score([{"colour": "red"}, b"junk"], headers=headers, timestamp=1234)) == 1
    (prediction,) = colours.kafka.read(colours.topic("predictions"))
    assert prediction.headers() == [("reason", b"mine"), ("trace", b"1")]
    (letter,) = colours.dead_letters()
    assert letter.headers()[:3] == headers
    assert dict(letter.headers())["reason"] == b"not-json"
    assert dict(letter.headers())["stream-nb-timestamp"] == b"1234"
    assert "is compacted" in colours.run("verify").stdout
