"""The commands that write, under faults. The expected counts come from the input alone."""

import json
import signal
from collections import Counter

import pytest

from tests.faults.checker import stored_counts
from tests.faults.rig import CLIENTS, drained, sabotaged
from tests.faults.workload import PLAIN_SCHEMA, Workload

MEND = "def event(e):\n    assert e['shape'] != %r\n    return e"


def through_faults(project, *command):
    """Killed before its commit; then frozen there, overtaken by another run, and woken."""
    assert sabotaged(project, "commit:1:SIGKILL", *command).wait() == -signal.SIGKILL
    zombie = sabotaged(project, "commit:1:SIGSTOP", *command).wait_for("STRUCK")
    project.run(*command)
    zombie.process.send_signal(signal.SIGCONT)
    assert zombie.wait() == 1
    assert f"another `stream-nb {command[0]}` has started" in zombie.log
    project.run(*command)


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.slow
def test_each_event_is_redriven_once_and_retracted_once(project, client):
    project.configure(PLAIN_SCHEMA + '[input]\ntransform = "mend:event"')
    project.set_kafka(client=client, session_timeout=2, transaction_timeout=3)
    project.write("mend.py", MEND % "s0")
    Workload(project).send(200, "labeled")
    events = [json.loads(record.value()) for record in project.kafka.read(project.topic("labeled"))]
    project.run("trainer", "--until-idle")
    assert len(project.dead_letters()) == sum(event["shape"] == "s0" for event in events) > 0

    project.write("mend.py", MEND % "no such shape")
    victim = sabotaged(project, "commit:2:SIGKILL", "trainer")
    through_faults(project, "redrive", "--yes")
    through_faults(project, "retract", "--where", "colour=red", "--yes")
    victim.wait_for("STRUCK")
    project.start("trainer")
    drained(project, "trainer")

    true, anomalies = Counter(), Counter()
    for event in (event for event in events if event["colour"] != "red"):
        cells = [(), *((name, event[name]) for name in ("colour", "shape"))]
        true.update((None, event["y"], *cell) for cell in cells)  # None is the tenant.
    assert +stored_counts(project.kafka, project.topic("model"), anomalies) == true
    assert not +anomalies
    project.run("verify")


@pytest.mark.slow
def test_a_tenant_is_erased_whatever_is_killed(project):
    project.configure('tenant = "org"\n' + PLAIN_SCHEMA)
    project.set_kafka(session_timeout=2, transaction_timeout=3)
    workload, names = Workload(project), ["acme", "leaver-inc", "zenith"]

    def send(size):
        events = [workload.event() | {"org": names[n % 3]} for n in range(size)]
        events = [e | {"shape": "secret"} if e["org"] == "leaver-inc" else e for e in events]
        project.send("labeled", events)
        project.send("unlabeled", events)
        return events

    events = send(120)
    project.run("trainer", "--until-idle")
    project.run("scorer", "--until-idle")
    project.run("joiner", "--until-idle")
    victims = [sabotaged(project, "commit:1:SIGKILL", role) for role in ("trainer", "joiner")]
    through_faults(project, "erase", "--tenant", "leaver-inc", "--yes")
    for victim in victims:
        victim.wait_for("STRUCK")
    events += send(60)
    for role in ("trainer", "scorer", "joiner"):
        project.run(role, "--until-idle")

    kept = [event for event in events if event["org"] != "leaver-inc"]
    assert project.json("model")["classes"] == Counter(event["y"] for event in kept)
    for role in ("model", "joiner-state", "joiner-progress"):
        latest = {
            (r.partition(), r.key()): r.value() for r in project.kafka.read(project.topic(role))
        }
        text = b"".join(key + (value or b"") for (_, key), value in latest.items() if value)
        assert b"acme" in text or role == "joiner-progress"
        assert b"leaver-inc" not in text
        assert b"secret" not in text
    said = project.run("erase", "--tenant", "leaver-inc", "--yes")
    assert "This erasure is in force already." in said.stdout
    assert "The trainers hold nothing of it.\nThe joiners hold nothing of it." in said.stdout
    project.run("verify")


@pytest.mark.slow
def test_classes_are_merged_and_a_person_is_erased_whatever_is_killed(project):
    project.configure(PLAIN_SCHEMA)
    project.set_kafka(session_timeout=2, transaction_timeout=3)
    workload = Workload(project)

    def send(size):
        events = [workload.event() | {"who": f"p{n % 3}"} for n in range(size)]
        project.send("labeled", events)
        project.send("unlabeled", events)
        return events

    events = send(120)
    project.run("trainer", "--until-idle")
    project.run("scorer", "--until-idle")
    old, new, *_ = sorted({event["y"] for event in events})
    victim = sabotaged(project, "commit:2:SIGKILL", "trainer").wait_for("Reading")
    through_faults(project, "classes", "--rename", old, new, "--yes")
    through_faults(project, "erase", "--where", "who=p1", "--yes")
    victim.wait_for("STRUCK")
    events += send(60)
    project.run("trainer", "--until-idle")
    project.run("scorer", "--until-idle")

    kept = [event["y"] for event in events if event["who"] != "p1"]
    assert project.json("model")["classes"] == Counter(new if y == old else y for y in kept)
    assert {found["model"].get("class_map") for found in project.predictions()} == {None, 1}
    assert "120 predictions recomputed" in project.run("verify").stdout
