"""A pinned export, and a second service on the same topics."""

import hashlib
import random
import re

import pytest

from tests.support import ROOT
from tests.support.project import COLOUR_SCHEMA, MODEL_F


@pytest.mark.slow
def test_a_pinned_scorer_needs_no_model_topic_and_verify_knows(colours):
    colours.send("unlabeled", [{"colour": "red"}], partition=0)
    colours.train(MODEL_F, partition=0)
    colours.run("model", "--export", "good.json")
    digest = hashlib.sha256((colours.folder / "good.json").read_bytes()).hexdigest()[:16]
    colours.train([{"colour": "red", "y": "B"}] * 20, partition=0)
    assert "The first 1 offsets to score" in colours.run("scorer", "--until-idle").stderr

    live, pinned = colours.score([{"colour": "red"}], "--model", "good.json", partition=0)
    assert (live["prediction"], "pinned" in live["model"]) == ("B", False)
    assert pinned["probabilities"]["A"] == pytest.approx(27 / 32)
    assert (pinned["model"]["pinned"], pinned["model"]["offsets"]) == (digest, [])
    report = colours.run("verify").stdout
    assert "1 predictions of a pinned model\n1 predictions recomputed" in report
    assert f"Not checked: Predictions pinned to {digest}" in report
    assert "2 predictions recomputed" in colours.run("verify", "--model", "good.json").stdout

    colours.send("predictions", [pinned | {"probabilities": {"A": 0.9, "B": 0.1}}], partition=0)
    assert "wrong probability" in colours.run("verify", "--model", "good.json", status=1).stdout
    colours.send("model", [b"rubbish"], key=b"rubbish")
    after = colours.score([{"colour": "red"}], "--model", "good.json", partition=0)
    assert (len(after), after[-1]["model"]) == (4, pinned["model"])


def test_an_export_that_does_not_fit_is_refused_before_kafka_is_asked(offline):
    offline.configure(COLOUR_SCHEMA)
    offline.run("evaluate", offline.write("a.csv", "colour,y\nred,A\nblue,B\n"), "--save", "m.json")
    offline.configure(COLOUR_SCHEMA + 'size = "number"')
    for file, cause in (
        ("m.json", "does not fit these settings: attributes.size"),
        ("a.csv", "is not a whole stream-nb model"),
        ("absent.json", "Cannot read the model"),
    ):
        assert cause in offline.run("scorer", "--model", file, status=1).stderr


@pytest.mark.slow
def test_a_second_service_on_the_same_topics(project):
    page = (ROOT / "docs/operations.md").read_text().replace("churn", project.name)
    recipe = page.split("## A second service")[1].split("\n## ")[0]
    challenger, script = re.findall(r"```\w+\n(.*?)```", recipe, re.DOTALL)
    shadow = [line.split()[1:] for line in script.splitlines()]
    compare = [(*shadow[0], "--until-idle"), ("status", "--against", "challenger.toml")]
    del project.env["STREAM_NB_NAME"]
    first = f'name = "{project.name}"\nlabel = "left"\n[attributes]\nplan = "category"\n'
    project.configure(first)
    project.write("challenger.toml", challenger)
    regions = random.Random(1).choices(["north", "south"], k=400)
    project.train([{"plan": "pro", "region": r, "left": r == "north"} for r in regions])
    event = {"plan": "pro", "region": "north"}
    project.score([event | {"id": 1}], partition=0)
    project.send("labels", [{"id": 1, "left": True}])

    shown = [project.run(*command).stdout for command in compare][-1]
    print(shown)
    assert "The other model is better, by more than noise." in shown
    found = project.json(*compare[-1])["against"]
    assert (found["events"], found["accuracy"]["other"], found["whole_log"]) == (200, 1, True)
    refusal = project.run("status", "--against", "stream-nb.toml", status=1).stderr
    assert "Both configurations name the model" in refusal

    for command in shadow:
        assert "older than the model" not in project.run(*command, "--until-idle").stderr
    project.score([event | {"id": 2}], partition=0)
    project.send("labels", [{"id": 2, "left": True}])
    for command in (*shadow[1:], shadow[0]):
        project.run(*command, "--until-idle")
    status = project.json("status", "--config", "challenger.toml")
    assert (status["model"]["events"], status["served"]["graded"]) == (400, 1)
