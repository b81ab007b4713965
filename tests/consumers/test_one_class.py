"""A model or a tenant that has learned one class gives no answer."""

import pytest

from tests.consumers.cli.test_tenants import SCHEMA, tickets
from tests.support.project import COLOUR_SCHEMA
from tests.support.web import Server

RED = {"colour": "red"}
NO_ANSWER = (None, {})


def answer(prediction):
    return prediction["prediction"], prediction["probabilities"]


@pytest.mark.slow
@pytest.mark.parametrize("scorer", ["", "[scorer]\nexplain = true\ntop = 1\n"])
def test_all_parts_agree_though_two_classes_are_declared(project, scorer):
    project.configure(COLOUR_SCHEMA + scorer)
    project.train([RED | {"y": "A"}] * 3)
    (scored,) = project.score([RED | {"id": 1}], partition=0)
    assert answer(scored) == answer(project.json("predict", "colour=red")) == NO_ANSWER
    assert "No answer" in project.run("predict", "colour=red").stdout
    rows = project.run("predict", "--input", project.write("in.csv", "id,colour\n7,red\n")).stdout
    assert rows.splitlines()[1].endswith(",7,,,")
    for command in ("serve", "dashboard"):
        server = Server(project, command, "--port").ready()
        assert answer(server.request("/predict", "POST", json=RED).json()) == NO_ANSWER
    what_if = server.request("/api/what-if", "POST", json=RED).json()
    assert (answer(what_if["answer"]), what_if["account"]) == (NO_ANSWER, None)
    assert "It said nothing. The model knew only one class" in project.run("why", "1").stdout

    listed = {"A": 1.0} if scorer else {"A": 1.0, "B": 0.0}
    as_by_1_2 = {"id": 2, "prediction": "A", "probabilities": listed}
    called = scored | {"source": {"partition": -1, "offset": -1}}
    project.send("predictions", [called | as_by_1_2])
    assert "3 predictions recomputed" in project.run("verify").stdout
    assert project.json("why", "2")["evidence"]

    project.train([{"colour": "blue", "y": "B"}])
    last = project.score([RED | {"id": 3}], partition=0)
    assert [p["prediction"] for p in last if p["id"] == 3] == ["A"]
    (answered,) = (p for p in last if p["id"] == 3)
    project.send("predictions", [called | {"model": answered["model"]}])
    assert "wrong probability" in project.run("verify", status=1).stdout


@pytest.mark.slow
def test_only_the_tenant_with_one_class_gets_no_answer(project):
    project.configure(SCHEMA)
    project.train(tickets("one", ["sales"], 6) + tickets("two", ["sales", "tech"], 6))
    events = [{"org": org, "id": 1, "topic": "t0"} for org in ("one", "two")]
    one, two = project.score(events, partition=0)
    assert (answer(one), two["prediction"]) == (NO_ANSWER, "sales")
    project.run("verify")
