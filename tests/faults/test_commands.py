"""`retract` and `redrive` under faults. The expected counts come from the input alone."""

import json
import signal
from collections import Counter

import pytest

from tests.faults.checker import stored_counts
from tests.faults.rig import CLIENTS, drained, sabotaged
from tests.faults.workload import SCHEMA, Workload

MEND = "def event(e):\n    assert e['shape'] != %r\n    return e"


def through_faults(project, *command):
    """Killed before its commit; then frozen there, overtaken by another run, and woken."""
    assert sabotaged(project, "commit:1:SIGKILL", *command).wait() == -signal.SIGKILL
    zombie = sabotaged(project, "commit:1:SIGSTOP", *command).wait_for("STRUCK")
    project.run(*command)
    zombie.process.send_signal(signal.SIGCONT)
    assert zombie.wait() == 1
    project.run(*command)


@pytest.mark.parametrize("client", CLIENTS)
def test_each_event_is_redriven_once_and_retracted_once(project, client):
    project.configure(SCHEMA + '[input]\ntransform = "mend:event"')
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
        true.update([(event["y"],), *((event["y"], n, event[n]) for n in ("colour", "shape"))])
    assert +stored_counts(project.kafka, project.topic("model"), anomalies) == true
    assert not +anomalies
    project.run("verify")
