"""`verify`, `why`, `retract` and `erase` on a labelled topic that has lost its start."""

import pytest

from tests.consumers.cli.test_erasing import SCHEMA, tickets

BEGINS = "now begins at the offsets 12"


@pytest.mark.parametrize(
    "settings", ["", pytest.param("half_life = 50\ntime = 'at'", marks=pytest.mark.slow)]
)
def test_the_commands_work_on_what_remains(project, settings):
    project.configure(SCHEMA % settings)
    project.kafka.create(project.topic("labeled"))
    project.train(tickets("ann", range(10)))
    project.score(tickets("early", [0]))
    project.train(tickets("bob", range(10, 20)))
    project.score(tickets("late", [0]))
    project.send("labeled", tickets("cy", [1]), headers=[("stream-nb-retract", "1")])
    project.train(tickets("cy", range(20, 25)))
    project.kafka.trim(project.topic("labeled"), 0, 12)

    said = project.run("verify").stdout
    assert BEGINS in said and "1 predictions recomputed" in said and "12 earlier events" in said
    assert project.json("why", "late0")["evidence"]
    assert BEGINS in project.json("why", "early0")["unexplained"]
    assert BEGINS in project.run("retract", "--id", "bob15", "--yes").stderr
    assert BEGINS in project.run("erase", "--where", "email=bob@x.org", "--yes").stdout
    project.train()
    assert project.json("model")["events"] == 17
    assert "OK" in project.run("verify").stdout
