"""Pairs, forgetting, calibration and joins, through kills and zombies."""

import json
import signal

import pytest

from stream_nb import NaiveBayes
from tests.faults.rig import (
    ROLES,
    anomalies,
    backlog,
    drained,
    keep_working_until,
    sabotaged,
    start_both,
)
from tests.faults.workload import SCHEMA, Workload
from tests.service.test_weights import churn
from tests.support import eventually


@pytest.mark.parametrize("calibrate", ["false", "true"])
@pytest.mark.slow
def test_pairs_and_forgetting_under_kills(project, calibrate):
    settings = f'model = "aode"\nhalf_life = 30\ntime = "id"\ncalibrate = {calibrate}'
    project.configure(settings + SCHEMA)
    project.set_kafka(session_timeout=2, transaction_timeout=3)
    workload = Workload(project)

    def work():
        if not all(backlog(project, role) for role in ROLES):  # Else a slow machine gets more.
            workload.send(100)

    for fault in ("commit:2", "offsets:2"):
        victims = [sabotaged(project, f"{fault}:SIGKILL", role) for role in ROLES]
        keep_working_until(lambda all_=victims: all(v.process.poll() for v in all_), work)
        assert all("STRUCK" in victim.log for victim in victims)
    workload.send(2000)
    start_both(project)
    start_both(project)
    drained(project, seconds=240)  # pairs with so short a half-life are slow
    assert not anomalies(project, pairs=True, half_life=30)
    assert "OK" in project.run("verify").stdout


@pytest.mark.slow
def test_calibrated_trainers_through_kills_and_a_zombie_do_as_well_as_evaluate(rigged):
    rigged.configure('calibrate = true\nmodel = "aode"' + SCHEMA)
    workload = Workload(rigged, shapes=300)
    rigged.start("scorer")
    steady = rigged.start("trainer").wait_for("Reading")
    workload.send(200)
    drained(rigged)  # A first scorer waits for the trainers, and would else miss the early weights.
    for fault in ("commit:3:SIGKILL", "offsets:2:SIGKILL", "begin:3:SIGSTOP"):
        victim = sabotaged(rigged, fault, "trainer")
        keep_working_until(lambda v=victim: "STRUCK" in v.log, lambda: workload.send(200))
        workload.send(1000)
        assert backlog(rigged, "trainer") > 0
    drained(rigged)
    victim.process.send_signal(signal.SIGCONT)
    victim.wait_for("Restoring from Kafka")
    assert steady.stop() == 0
    workload.send(1000)
    drained(rigged)
    assert not anomalies(rigged, pairs=True)
    assert len({p["model"]["weights"] for p in rigged.predictions()}) > 2
    assert "OK" in rigged.run("verify").stdout

    log = sorted(rigged.kafka.read(rigged.topic("labeled")), key=lambda record: record.timestamp())
    rigged.write("log.jsonl", b"\n".join(r.value() for r in log if r.value().startswith(b"{")))
    offline = rigged.json("evaluate", "log.jsonl")["log_loss"]
    assert rigged.json("status")["quality"]["log_loss"] == pytest.approx(offline, abs=0.01)


@pytest.mark.slow
def test_two_joiners_through_kills_and_a_zombie(rigged):
    workload = Workload(rigged)
    workload.send(3000)
    for role in ROLES:
        rigged.run(role, "--until-idle")
    start_both(rigged)
    steady = rigged.start("joiner").wait_for("Reading")

    def work():
        workload.send(100, "unlabeled")
        workload.send_labels(300)

    for fault in ("commit:2:SIGKILL", "restore:2:SIGKILL", "begin:3:SIGSTOP"):
        victim = sabotaged(rigged, fault, "joiner")
        keep_working_until(lambda v=victim: "STRUCK" in v.log, work)
        workload.send_labels(1000)
        assert backlog(rigged, "joiner") > 0
    drained(rigged, "scorer", "joiner")
    victim.process.send_signal(signal.SIGCONT)
    victim.wait_for("Restoring from Kafka")
    assert steady.stop() == 0
    workload.send_labels(1000)
    for role in ("joiner", "trainer"):
        drained(rigged, role)
    assert not anomalies(rigged)
    served = rigged.json("status")["served"]
    assert served["corrected"] > 100 and served["withdrawn"] > 20
    verdict = rigged.run("verify").stdout
    assert "OK" in verdict and "joined events traced" in verdict and "Not checked" not in verdict


@pytest.mark.slow
def test_three_trainers_that_are_killed_fit_the_weights_of_one(project):
    """They get the events sorted by label. The one gets them shuffled."""
    project.configure(
        'calibrate = true\nlabel = "y"\n'
        'attributes = { p = "category", q = "category", n = "histogram" }'
    )
    project.set_kafka(session_timeout=2, transaction_timeout=3)
    events = [event | {"id": n} for n, event in enumerate(churn(15_000, seed=0))]
    project.write("all.jsonl", "\n".join(map(json.dumps, events)))
    project.run("evaluate", "all.jsonl", "--save", "one.json")
    project.send("labeled", sorted(events, key=lambda event: event["y"]))
    faults = ("commit:2", "offsets:3", "begin:2")
    victims = [sabotaged(project, f"{fault}:SIGKILL", "trainer") for fault in faults]
    eventually(lambda: sum(victim.process.poll() is not None for victim in victims) >= 2)
    project.kill_services()
    assert [t.wait() for t in [project.start("trainer", "--until-idle") for _ in range(3)]] == [
        0
    ] * 3
    project.run("trainer", "--until-idle")
    project.run("model", "--export", "three.json")
    one, three = (NaiveBayes.load(project.folder / f"{n}.json") for n in ("one", "three"))
    assert three.class_counts == one.class_counts
    for event in churn(200, seed=1):
        assert three.predict_proba_one(event) == pytest.approx(
            one.predict_proba_one(event), abs=1e-4
        )
