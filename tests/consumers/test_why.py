"""A past prediction is explained by the model that made it."""

import math

import pytest

from tests.support import eventually
from tests.support.project import COLOUR_SCHEMA, MODEL_F
from tests.support.web import Server

LATER = [{"colour": "red", "y": "B"}] * 20


def share_of_a(why):
    """From the terms alone, so that they must add up to the prediction."""
    terms = [why["prior"], *why["evidence"].values()]
    return 1 / (1 + math.exp(sum(term["B"] - term["A"] for term in terms)))


@pytest.mark.slow
def test_the_command_and_the_api_go_back_to_the_model_of_the_time(colours):
    colours.train(MODEL_F, partition=1)
    colours.score([{"id": id, "colour": "red"} for id in (7, "a/b c", "again")])
    colours.score([{"id": f"7{n}", "colour": "red"} for n in range(8000)])
    colours.train(LATER)
    colours.train(MODEL_F[:1], headers=[("stream-nb-retract", b"true")], partition=1)
    colours.score([{"id": "again", "colour": "red"}])

    why = colours.json("why", "7")
    assert (why["id"], why["prediction"], why["today"]["prediction"]) == (7, "A", "B")
    assert share_of_a(why) == pytest.approx(27 / 32) == why["probabilities"]["A"]
    assert colours.json("why", "again")["prediction"] == "B"
    shown = colours.run("why", "7").stdout
    assert "A (84.4%)" in shown
    assert "Today's model, of 23 events, says B" in shown
    assert "None of the 8,004 predictions" in colours.run("why", "x", status=1).stderr

    page = Server(colours, "dashboard", "--port").ready()
    assert page.request("/api/predictions/7", timeout=60).json() == why
    assert page.request("/api/predictions/a%2Fb%20c", timeout=60).json()["id"] == "a/b c"
    assert page.request("/api/predictions/x", timeout=60).status_code == 404
    assert page.request("/api/why", "POST", json={}).status_code == 422
    feed = eventually(
        lambda: not (f := page.request("/api/predictions?id=7").json())["id_search"] and f
    )
    assert (feed["predictions"][0]["id"], len(feed["predictions"])) == (7, 50)
    assert feed["matches"] > 50


@pytest.mark.parametrize(
    "settings", ["calibrate = false", "calibrate = false\nhalf_life = '1h'", "model = 'aode'"]
)
@pytest.mark.slow
def test_it_needs_only_what_was_learned_since_unless_the_model_forgets(project, settings):
    schema = COLOUR_SCHEMA.replace("calibrate = false", settings)
    project.configure(f'{schema}n = "category"')
    project.train([event | {"n": n % 3} for n, event in enumerate(MODEL_F * 30)], partition=0)
    (served,) = project.score([{"id": 1, "colour": "red", "n": 1}])
    project.train(LATER * 10, partition=0)
    assert project.json("why", "1")["evidence"]
    project.kafka.trim(project.topic("labeled"), 0, 120)
    if "half_life" not in settings:
        why = project.json("why", "1")
        assert share_of_a(why) == pytest.approx(served["probabilities"]["A"])
        project.kafka.trim(project.topic("labeled"), 0, 121)
    why = project.json("why", "1")
    assert "evidence" not in why
    assert "Retention has removed" in why["unexplained"]
    assert "Retention" in project.run("why", "1").stdout


@pytest.mark.slow
def test_a_pinned_prediction_needs_its_export_and_words_are_marked(project):
    project.configure('label = "y"\n[attributes]\nnote = { kind = "text", ngrams = 2 }')
    project.train([{"note": "the cheap pills", "y": "A"}, {"note": "the weekly report", "y": "B"}])
    project.run("model", "--export", "good.json")
    text = "The CHEAP, cheap report!"
    project.score([{"id": 1, "note": text}], "--model", "good.json")
    assert "--model FILE" in project.json("why", "1")["unexplained"]
    pieces = project.json("why", "1", "--model", "good.json")["words"]["note"]
    assert "".join(piece for piece, _ in pieces) == text
    marked = {piece: move > 0 for piece, move in pieces if move}
    assert marked == {"The": True, "CHEAP": True, "cheap": True, "report": False}
