"""`reset` beside a running server, and beside a second model."""

import pytest

from tests.faults.rig import CLIENTS
from tests.support import eventually
from tests.support.project import COLOUR_SCHEMA, MODEL_F
from tests.support.web import Server

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("client", CLIENTS)
def test_serve_goes_on_with_the_model_that_is_learned_after_a_reset(colours, client):
    colours.set_kafka(client=client, transaction_timeout=3, retention="3d")
    colours.train(MODEL_F)
    server = Server(colours, "serve", "--port").ready()

    def ask():
        return server.request("/predict", "POST", json={"colour": "red"}, timeout=30).json()

    eventually(lambda: ask().get("recorded"))
    colours.run("reset", "--yes")
    ask()
    eventually(lambda: "prediction" not in ask())
    assert colours.topic("model") not in colours.kafka.topics()

    colours.train([{"colour": "red", "y": "B"}] * 9 + MODEL_F)
    eventually(lambda: (answer := ask()).get("prediction") == "B" and answer["recorded"])
    assert "B" in {found["prediction"] for found in colours.predictions()}
    assert colours.kafka.config(colours.topic("predictions"))["retention.ms"] == str(3 * 86_400_000)


def test_what_another_model_needs_is_not_deleted(colours):
    labeled, unlabeled = colours.topic("labeled"), colours.topic("unlabeled")
    shared = f'[scorer]\nmin_events = 0\n[topics]\nlabeled = "{labeled}"\nunlabeled = "{unlabeled}"'
    other = f"{colours.name}-b"
    second = ("--config", colours.write("b.toml", COLOUR_SCHEMA + shared), "--name", other)
    colours.train(MODEL_F)
    colours.send("unlabeled", [{"colour": "red"}])

    scorer = colours.start("scorer", *second)
    eventually(lambda: colours.kafka.ends(f"{other}.predictions"))
    eventually(lambda: colours.kafka.read(f"{other}.predictions"))
    refusal = colours.run("reset", "--yes", status=1).stderr
    assert f"the scorers of {other} read {unlabeled}" in refusal
    scorer.stop()

    colours.run("trainer", "--until-idle", *second)
    refusal = colours.run("reset", "--yes", status=1).stderr
    assert f"the model in {other}.model learns from {labeled}" in refusal
    assert len(colours.kafka.read(labeled)) == colours.json("model")["events"] == 4

    colours.kafka.delete(f"{other}.model")
    colours.kafka.commit("a-report", labeled, 0, 0)  # Other programs' groups are no obstacle.
    colours.run("reset", "--yes")
    assert labeled not in colours.kafka.topics()
