"""Learning from one topic and scoring another, with real processes on a real broker."""

import json
import signal

import pytest

from stream_nb.offline.passengers import passengers
from tests.support import PASSENGERS, eventually
from tests.support.kafka import headers
from tests.support.project import COLOUR_SCHEMA, MODEL_F

PUBLISHED = {  # P(value | survived), P(value | died)
    ("class", "1st class"): ("0.512626", "0.201987"),
    ("class", "2nd class"): ("0.297980", "0.276490"),
    ("class", "3rd class"): ("0.189394", "0.521523"),
    ("age", "adults"): ("0.924242", "1.000000"),
    ("age", "child"): ("0.075758", "0.000000"),
    ("sex", "man"): ("0.409091", "0.971854"),
    ("sex", "women"): ("0.590909", "0.028146"),
}
CODES = {"1st class": 1, "2nd class": 2, "3rd class": 3, "adults": 1, "child": 0}
CODES |= {"man": 1, "women": 0, "yes": 1, "no": 0}


@pytest.mark.parametrize("coded", [False, True])
def test_the_published_example(project, coded):
    file, spell = PASSENGERS, str
    if coded:
        columns = ("survived", "age", "sex", "class")
        rows = [[n, *(CODES[p[c]] for c in columns)] for n, p in enumerate(passengers(), 1)]
        lines = [",".join(map(str, row)) for row in [["", *columns], *rows]]
        file, spell = project.write("coded.csv", "\n".join(lines)), lambda v: str(CODES[v])
    yes, no = spell("yes"), spell("no")
    project.run("replay", file, "--rows", "1:1000")
    project.run("trainer", "--until-idle")

    model = project.json("model", "--alpha", 0)
    shown = " ".join(project.run("model", "--alpha", 0).stdout.split())
    assert (model["events"], model["classes"]) == (1000, {yes: 396, no: 604})
    for (name, value), (survived, died) in PUBLISHED.items():
        found = model["attributes"][name]["probabilities"][spell(value)]
        assert (f"{found[yes]:.6f}", f"{found[no]:.6f}") == (survived, died)
        assert f"{spell(value)} {died} {survived}" in shown

    row = {"class": spell("3rd class"), "age": spell("adults"), "sex": spell("man")}
    answer = project.json("predict", *(f"{k}={v}" for k, v in row.items()), "--alpha", 0)
    assert answer["scores"] == pytest.approx({yes: -3.5628659193, no: -1.1837320183}, abs=1e-9)

    project.run("replay", file, "--rows", "1000:1000", "--unlabeled")
    (event,), (prediction,) = project.kafka.values(project.topic("unlabeled")), project.score()
    assert "survived" not in event
    assert (prediction["id"], prediction["prediction"]) == (event["id"], no)
    assert prediction["probabilities"][no] == pytest.approx(0.9144787135, abs=1e-9)


def test_plain_clients_feed_and_read_running_services(project):
    project.configure(COLOUR_SCHEMA)
    scorer = project.start("scorer").wait_for("No model yet")
    event = {"id": 7, "colour": " RED", "other": [1]}
    project.send("unlabeled", [event], key=b"k", headers=[("h", b"v")], timestamp=1234, partition=1)
    project.send("labeled", MODEL_F, partition=2)
    trainer = project.start("trainer")

    (first,) = project.predictions(at_least=1)
    assert first == {
        "id": 7,
        "prediction": "A",
        "probabilities": pytest.approx({"A": 27 / 32, "B": 5 / 32}),
        "attributes": {"colour": " RED"},
        "skipped": [],
        "time": 1234,
        "model": {"id": first["model"]["id"], "alpha": 1, "events": 4, "offsets": [0, 0, 4]},
        "source": {"partition": 1, "offset": 0},
    }
    (record,) = project.kafka.read(project.topic("predictions"))
    assert (record.key(), headers(record)) == (b"k", {"h": "v"})

    project.send("labeled", [{"colour": "red", "y": "b"}] * 10)
    eventually(lambda: project.json("model")["events"] == 14)
    project.send("unlabeled", [{"colour": "red"}, {"colour": "green"}], partition=1)
    _, red, green = project.predictions(at_least=3)
    assert (red["prediction"], red["model"]["events"], green["skipped"]) == ("B", 14, ["colour"])

    assert (trainer.stop(signal.SIGINT), scorer.stop(signal.SIGTERM)) == (0, 0)
    assert not project.kafka.members(project.topic("scorer"))
    assert not project.kafka.members(project.topic("model.trainer"))


def test_topics_are_created_and_empty_input_is_idle(project):
    project.run("scorer", "--until-idle")
    project.run("trainer", "--until-idle")
    kafka, topic = project.kafka, project.topic
    assert kafka.config(topic("model"))["cleanup.policy"] == "compact"
    assert kafka.config(topic("labeled"))["retention.ms"] == "-1"
    sizes = [len(kafka.partitions(topic(r))) for r in ("model", "unlabeled", "dead-letters")]
    assert sizes == [1, 3, 3]


def test_bad_events_become_dead_letters_and_the_stream_goes_on(project):
    project.configure(COLOUR_SCHEMA)
    for_both = [
        ("not-json", b"{oops"),
        ("not-json", b""),
        ("not-json", b'{"colour": "\xff", "y": "A"}'),
        ("not-an-object", b"[1]"),
        ("bad-value", b'{"colour": ["red"], "y": "A"}'),
        ("no-attributes", b'{"color": "red", "y": "A"}'),
        ("schema-registry", b"\0\0\0\0\1{}"),
    ]
    for_trainer = [
        ("no-label", b'{"colour": "red"}'),
        ("unknown-class", b'{"colour": "red", "y": "C"}'),
        ("bad-value", b'{"colour": "red", "y": {}}'),
    ]
    bad = [value for _, value in for_both + for_trainer]
    log = project.train([*bad, None, *MODEL_F], partition=0, key=b"k").stderr
    assert "MOST EVENTS FAIL" in log
    assert "Schema Registry" in log
    assert "1 tombstones" in log
    (prediction,) = project.score([*bad[:7], MODEL_F[0]], partition=0, key=b"k")
    assert prediction["probabilities"]["A"] == pytest.approx(27 / 32)

    expected = [
        (role, project.topic(topic), "0", str(offset), reason, value, b"k")
        for role, topic, cases in [
            ("trainer", "labeled", for_both + for_trainer),
            ("scorer", "unlabeled", for_both),
        ]
        for offset, (reason, value) in enumerate(cases)
    ]
    names = ("role", "topic", "partition", "offset", "reason")
    letters = project.dead_letters()
    assert [(*map(headers(r).get, names), r.value(), r.key()) for r in letters] == expected
    shown = project.run("watch", "--dead-letters", "--from-beginning", "--until-idle", "--json")
    assert json.loads(shown.stdout.splitlines()[0])["value"] == "{oops"


def test_results_too_large_for_kafka_do_not_wedge_the_scorer(project):
    project.configure(COLOUR_SCHEMA)
    project.kafka.create(project.topic("predictions"), max_message_bytes=5000)
    project.kafka.create(project.topic("dead-letters"), max_message_bytes=5000)
    project.train(MODEL_F)
    events = [{"colour": "x" * 9000}, *[{"colour": "red"}] * 200]
    assert len(project.score(events, headers=[("empty", None)])) == 200
    (letter,) = project.dead_letters()
    assert (headers(letter)["reason"], headers(letter)["truncated"]) == ("too-large", "true")
    assert letter.value().startswith(b'{"colour": "xxx')


@pytest.mark.parametrize(("role", "output"), [("trainer", "model"), ("scorer", "predictions")])
def test_kill_and_restart_loses_and_repeats_nothing(project, role, output):
    project.configure(COLOUR_SCHEMA)
    project.set_kafka(session_timeout=2, transaction_timeout=4)
    events = [MODEL_F[n % 4] | {"id": n} for n in range(8000)]
    if role == "scorer":
        project.train(MODEL_F)
    source = "labeled" if role == "trainer" else "unlabeled"
    project.send(source, events[:4000])
    service = project.start(role)
    eventually(lambda: sum(project.kafka.ends(project.topic(output)).values()) > 2, pause=0.01)
    service.stop(signal.SIGKILL)
    project.send(source, events[4000:])
    project.run(role, "--until-idle")
    if role == "trainer":
        assert project.json("model")["classes"] == {"A": 6000, "B": 2000}
    else:
        assert sorted(p["id"] for p in project.predictions()) == list(range(8000))
