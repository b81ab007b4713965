"""Starting points, a shared input, a second model and `reset`."""

import pytest

from tests.support.project import COLOUR_SCHEMA, MODEL_F


@pytest.mark.parametrize(
    ("start", "expected"), [("earliest", 7), ("2020-01-01T00:00Z", 4), ("latest", 0)]
)
@pytest.mark.slow
def test_start_applies_to_the_first_start_only(colours, start, expected):
    for role in ("labeled", "unlabeled"):
        colours.send(role, MODEL_F, partition=0, timestamp=1_000_000_000_000)
        colours.send(role, MODEL_F, partition=0)
        colours.kafka.trim(colours.topic(role), 0, 1)  # before a first start, that is no loss
    for role in ("trainer", "scorer"):
        assert (
            f"backlog of {expected} offsets."
            in colours.run(role, "--until-idle", "--start", start).stderr
        )
    for role, source in (("trainer", "labeled"), ("scorer", "unlabeled")):
        colours.kafka.grow(colours.topic(source), 4)
        for partition in (1, 3):
            colours.send(source, MODEL_F[:1], partition=partition)
        colours.run(role, "--until-idle", "--start", "latest")
    assert [p["model"]["events"] for p in colours.predictions()][-1] >= 2
    assert colours.json("model")["events"] == len(colours.predictions()) == expected + 2


def test_both_consumers_share_one_topic(colours):
    events = colours.topic("events")
    colours.configure(f'{COLOUR_SCHEMA}[topics]\nlabeled = "{events}"\nunlabeled = "{events}"')
    colours.send("events", [*MODEL_F, {"colour": "red"}])
    colours.send("events", MODEL_F[:1], partition=0, headers={"stream-nb-time": b"0"})
    colours.send("events", MODEL_F[:1], partition=0, headers={"stream-nb-retract": b""})
    for command in ("trainer", "scorer"):
        colours.run(command, "--until-idle")
    assert "5 scored events traced" in colours.run("verify").stdout
    assert [p["model"]["events"] for p in colours.predictions()] == [4] * 5
    assert not colours.dead_letters()


@pytest.mark.slow
def test_a_new_model_beside_the_old_one_and_then_reset(colours):
    events = [event | {"size": size} for event, size in zip(MODEL_F, (1, 2, 3, 9))]
    colours.train(events)
    colours.score([{"id": "before", "colour": "red"}])

    second = colours.topic("model-2")
    colours.write("new.toml", f'{COLOUR_SCHEMA}size = "number"\n[topics]\nmodel = "{second}"')
    colours.run("trainer", "--until-idle", "--config", "new.toml")
    found = colours.score([{"id": "after", "size": 9}], "--config", "new.toml")
    by_id = {prediction["id"]: prediction for prediction in found}
    assert len(found) == 2
    assert by_id["before"]["model"]["id"] != by_id["after"]["model"]["id"]
    assert by_id["after"]["prediction"] == "B"
    assert "1 predictions recomputed" in colours.run("verify", "--config", "new.toml").stdout

    def ours():
        return {topic for topic in colours.kafka.topics() if topic.startswith(colours.name)}

    before, own = ours(), colours.topic("labeled")
    colours.configure(f'{COLOUR_SCHEMA}[topics]\nlabeled = "{own}"')
    listing = colours.run("reset", status=1).stdout
    assert f"delete topic {colours.topic('model')}\n" in listing
    assert f"keep   topic {own}" in listing
    trainer = colours.start("trainer").wait_for("Reading")
    assert "Stop them first" in colours.run("reset", "--yes", status=1).stderr
    assert ours() == before
    trainer.stop()
    colours.run("reset", "--yes")
    assert ours() == {own, second}
    colours.run("trainer", "--until-idle")
    assert colours.json("model")["events"] == 4
