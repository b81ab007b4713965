"""The joiner and retractions, on a real broker."""

import json
import random
import time

import pytest

from stream_nb import NaiveBayes
from stream_nb.offline.passengers import passengers
from tests.support import PASSENGERS, eventually
from tests.support.kafka import headers
from tests.support.models import counts
from tests.support.project import COLOUR_SCHEMA, MODEL_F
from tests.support.web import Server

DAY = 86_400_000


@pytest.mark.slow
def test_late_labels_in_any_order_give_the_clean_model(project):
    project.env["STREAM_NB_SCORER__MIN_EVENTS"] = "0"
    true = [{"id": p["id"], "survived": p["survived"]} for p in passengers()]
    chance = random.Random(1)
    wrong = [label | {"survived": chance.choice(["yes", "no"])} for label in true[::3]]
    project.send("labels", chance.sample(wrong, len(wrong)))  # before their predictions
    project.run("replay", PASSENGERS, "--unlabeled")
    project.run("scorer", "--until-idle")
    assert {p["prediction"] for p in project.predictions(at_least=1316)} == {None}
    project.run("joiner", "--until-idle")

    project.run("replay", PASSENGERS, "--labels", "--shuffle", 1)
    project.send("labels", [*chance.sample(true, 300), {"id": "p1"}, {"survived": "no"}])
    project.kafka.admin.delete_consumer_groups([group := project.topic("joiner")])[group].result()
    project.run("joiner", "--until-idle")
    project.train()

    project.run("evaluate", PASSENGERS, "--save", "clean.json")
    project.run("model", "--export", "joined.json")
    joined, clean = (NaiveBayes.load(project.folder / f"{n}.json") for n in ("joined", "clean"))
    assert counts(joined) == counts(clean)
    status = project.json("status")
    assert status["dead_letters"]["reasons"] == {"no-label": 1, "no-id": 1}
    assert status["served"]["corrected"] == sum(label not in true for label in wrong)
    assert "1,316 of 1,316 predictions got a label" in project.run("status").stdout
    assert "OK" in project.run("verify").stdout
    assert not project.kafka.read(project.topic("joiner-queue"))


@pytest.mark.slow
def test_an_outage_expires_nothing_and_a_quiet_input_holds_nothing_open(colours):
    settings = 'window = "1d"\nquiet = 1\ndefault_label = "b"\nlearn = "at-once"'
    colours.configure(f"{COLOUR_SCHEMA}[joiner]\n{settings}")
    colours.train(MODEL_F)
    then = int(1000 * time.time()) - 10 * DAY
    colours.send("unlabeled", [{"id": n, "colour": "red"} for n in range(4)], timestamp=then)
    colours.score([{"id": "later", "colour": "blue"}], timestamp=then + 5 * DAY)
    colours.send("labels", [{"id": n, "y": "A"} for n in ("0", 1, 2, "?")], timestamp=then + DAY)
    colours.run("joiner", "--until-idle")
    assert len(colours.kafka.read(colours.topic("labeled"))) == 4 + 3

    joiner = Server(colours, "joiner", "--metrics-port").ready()
    (letter,) = eventually(colours.dead_letters)
    assert (json.loads(letter.value())["id"], headers(letter)["reason"]) == ("?", "unmatched")
    eventually(lambda: joiner.metrics().get(("waiting",)) == 1)
    assert joiner.metrics()["served_recent_accuracy",] == 3 / 4
    assert {"id": 3, "colour": "red", "y": "B"} in colours.kafka.values(colours.topic("labeled"))
    state = {
        (r.partition(), r.key()): r.value()
        for r in colours.kafka.read(colours.topic("joiner-state"))
    }
    assert [json.loads(value)["id"] for value in state.values() if value] == ["later"]

    assert joiner.service.stop() == 0
    colours.kafka.delete(colours.topic("joiner-state"))
    assert "was re-created" in colours.run("joiner", "--until-idle", status=1).stderr


@pytest.mark.slow
def test_neither_a_lagging_scorer_nor_a_future_time_closes_a_window_but_silence_does(colours):
    colours.configure(
        COLOUR_SCHEMA + '[joiner]\nwindow = 2\ndefault_label = "B"\nlearn = "at-once"'
    )
    colours.train(MODEL_F)
    now = int(1000 * time.time())
    colours.score([{"id": 1, "colour": "red"}], partition=0, timestamp=now)
    colours.send("unlabeled", [{"id": 2, "colour": "red"}], partition=1, timestamp=now - DAY)
    colours.send("labels", [{"id": 2, "y": "A"}], timestamp=now - DAY)
    colours.send("labels", [{"id": "?", "y": "A"}], timestamp=now + 1_800_000)
    joiner = Server(colours, "joiner", "--metrics-port").ready()
    eventually(lambda: joiner.metrics().get(("waiting",)) == 3)
    time.sleep(5)  # The window is measured by the clock, so only time can show that it stays open.
    colours.score([{"id": 3, "colour": "red"}], timestamp=now + 600_000)

    def joined():
        events = colours.kafka.values(colours.topic("labeled"))
        return {event["id"]: event["y"] for event in events if "id" in event}

    eventually(lambda: len(joined()) > 1)
    colours.send("labels", [{"id": 3, "y": "A"}], timestamp=now + 600_000)
    eventually(lambda: len(joined()) > 2)
    assert joined() == {1: "B", 2: "A", 3: "A"}
    assert not colours.dead_letters()


@pytest.mark.parametrize("settings", ["", 'half_life = "100000d"'])
@pytest.mark.slow
def test_a_retraction_finds_its_originals_partition(colours, settings):
    colours.configure(settings + COLOUR_SCHEMA)
    colours.send("labeled", MODEL_F[:2], partition=0)
    colours.send("labeled", MODEL_F[2:], partition=2)
    wrong = colours.write("wrong.csv", "colour,y\nBlue,A\nblue,a\n")
    assert "from line 3, were never sent" in colours.run("replay", wrong, "--retract").stderr
    colours.train([MODEL_F[3]], partition=0, headers={"stream-nb-retract": b""})
    assert colours.json("predict", "colour=red")["probabilities"]["A"] == pytest.approx(9 / 11)
    letters = sorted((h["role"], h["reason"]) for h in map(headers, colours.dead_letters()))
    assert letters == [("replay", "not-learned"), ("trainer", "not-learned")]
    assert "OK" in colours.run("verify").stdout


@pytest.mark.slow
def test_a_second_joiner_is_refused_and_verify_audits_the_joins(colours):
    colours.train(MODEL_F)
    colours.score([{"id": n, "colour": "red"} for n in range(4)])
    colours.send("labels", [{"id": n, "y": "A"} for n in range(3)])
    later = int(1000 * time.time()) + 1000
    colours.send("labels", [{"id": 2}], timestamp=later, headers={"stream-nb-retract": b""})
    assert "Another joiner" not in colours.run("joiner", "--until-idle").stderr
    verdict = colours.run("verify").stdout
    assert "joined events traced" in verdict and "Not checked" not in verdict

    first = dict(colours.env)
    colours.env["STREAM_NB_NAME"] = f"{colours.name}.second"
    for role in ("labeled", "predictions", "labels"):
        colours.env[f"STREAM_NB_TOPICS__{role.upper()}"] = colours.topic(role)
    refusal = f"Another joiner (group {colours.name}.joiner) writes to"
    assert refusal in colours.run("joiner", "--until-idle", status=1).stderr
    colours.kafka.admin.delete_consumer_groups([group := colours.topic("joiner")])[group].result()
    assert "Another joiner has written" in colours.run("joiner", "--until-idle", status=1).stderr
    colours.env["STREAM_NB_JOINER__LEARN"] = "never"
    colours.run("joiner", "--until-idle")
    colours.env = first
    assert "OK" in colours.run("verify").stdout

    served = {prediction["id"]: prediction["time"] for prediction in colours.predictions()}
    for name, colour in ((0, "red"), (1, "red"), (2, "red"), (3, "blue")):
        forged = {"key": b"%d" % name, "headers": {"stream-nb-time": b"%d" % served[name]}}
        colours.send("labeled", [{"id": name, "colour": colour, "y": "A"}], **forged)
    verdict = colours.run("verify", status=1).stdout
    assert "duplicate join (2)" in verdict and "wrong join (3)" in verdict
    assert "differs from the event that was served" in verdict


@pytest.mark.slow
def test_of_two_joiners_that_start_together_at_most_one_learns(colours):
    colours.train(MODEL_F)
    colours.score([{"id": 1, "colour": "red"}])
    colours.send("labels", [{"id": 1, "y": "A"}])
    joiners = [colours.start("joiner", "--until-idle")]
    for role in ("labeled", "predictions", "labels"):
        colours.env[f"STREAM_NB_TOPICS__{role.upper()}"] = colours.topic(role)
    colours.env["STREAM_NB_NAME"] = f"{colours.name}.second"
    joiners.append(colours.start("joiner", "--until-idle"))
    assert 1 in [joiner.wait() for joiner in joiners]
    assert any("Another joiner" in joiner.log for joiner in joiners)
    assert len(colours.kafka.read(colours.topic("labeled"))) <= len(MODEL_F) + 1


@pytest.mark.slow
def test_a_nightly_upload_is_joined_though_later_records_came_before_it(colours):
    colours.configure(COLOUR_SCHEMA + '[joiner]\ndefault_label = "B"')
    colours.train(MODEL_F)
    now = int(1000 * time.time())
    colours.send("unlabeled", [{"id": "silent", "colour": "red"}], timestamp=now - 10 * DAY)
    colours.send("unlabeled", [{"id": "reported", "colour": "red"}], timestamp=now - 8 * DAY)
    colours.score([{"id": "today", "colour": "red"}], timestamp=now)
    colours.send("labels", [{"id": "today", "y": "A"}], timestamp=now)
    colours.run("joiner", "--until-idle")
    colours.send("labels", [{"id": "reported", "y": "A"}], timestamp=now - DAY - 1000)
    colours.run("joiner", "--until-idle")

    def joined():
        events = colours.kafka.values(colours.topic("labeled"))
        return {event["id"]: event["y"] for event in events if "id" in event}

    assert joined() == {"silent": "B"}
    assert colours.json("status")["served"]["labelled"] == 2
    colours.env["STREAM_NB_JOINER__GRACE"] = "1h"
    colours.run("joiner", "--until-idle")
    assert joined() == {"silent": "B", "reported": "A"}


@pytest.mark.slow
def test_two_days_with_the_same_ids_leave_the_first_as_it_was(colours):
    colours.train(MODEL_F)
    for colour, label in (("red", "A"), ("blue", "B")):
        colours.score([{"id": n, "colour": colour} for n in range(20)])
        colours.send("labels", [{"id": n, "y": label} for n in range(20)])
    colours.run("joiner", "--until-idle")
    colours.train()
    colours.run("model", "--export", "model.json")
    assert NaiveBayes.load(colours.folder / "model.json").class_counts == {"A": 23, "B": 1}
    assert colours.json("status")["dead_letters"]["reasons"] == {"reused-id": 40}
    assert "OK" in colours.run("verify").stdout
