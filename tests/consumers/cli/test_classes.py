"""Renaming, merging and retiring classes, on a real broker."""

import random

import pytest

from stream_nb import NaiveBayes
from tests.support.project import Project

ATTRIBUTES = '[attributes]\ntopic = "category"\nsize = "histogram"\ntext = "text"\n'
QUEUES = ["Billing", "Refunds", "Tech", "Fax"]
ASKED = [{"id": "q", "org": "acme", "topic": "t1", "size": 3, "text": "w1 w2"}]


def configure(project, settings=""):
    project.configure(f'label = "queue"\n{settings}\n{ATTRIBUTES}')


def tickets(size=240, seed=1, queues=QUEUES):
    chance, events = random.Random(seed), []
    for number in range(size):
        truth = chance.randrange(len(queues))
        hint = truth if chance.random() < 0.7 else chance.randrange(4)
        event = {
            "id": f"{seed}-{number}",
            "org": "acme",
            "at": 1000 + number,
            "queue": queues[truth],
        }
        text = f"w{hint} w{chance.randrange(6)}"
        events.append(
            event | {"topic": f"t{hint}", "size": truth + chance.random() * 3, "text": text}
        )
    return events


def latest(project):
    return max(project.score(ASKED, partition=0), key=lambda found: found["source"]["offset"])


@pytest.mark.parametrize(
    "settings",
    [
        "calibrate = true",
        pytest.param("calibrate = false", marks=pytest.mark.slow),
        pytest.param("trees = true\nmodel = 'aode'", marks=pytest.mark.slow),
        pytest.param("tenant = 'org'\nhalf_life = 100\ntime = 'at'", marks=pytest.mark.slow),
    ],
)
def test_a_merge_gives_the_model_that_had_the_merged_label_all_along(project, tmp_path, settings):
    whose = ["--tenant", "acme"] if "tenant" in settings else []
    configure(project, settings)
    project.train(tickets(), partition=0)
    before = latest(project)
    project.run("classes", *whose, "--rename", "refunds", "BILLING", "--yes")
    project.train()
    merged = latest(project)

    (tmp_path / "twin").mkdir()
    with Project(tmp_path / "twin", project.address) as twin:
        configure(twin, settings)
        twin.train(tickets(queues=["Billing", "Billing", "Tech", "Fax"]), partition=0)
        assert merged["probabilities"] == pytest.approx(latest(twin)["probabilities"], abs=1e-9)
    assert (before["model"].get("class_map"), merged["model"]["class_map"]) == (None, 1)
    assert project.json("why", "q", *whose)["evidence"]["topic"].keys() == {
        "Billing",
        "Tech",
        "Fax",
    }
    assert "2 predictions recomputed" in project.run("verify").stdout


@pytest.mark.slow
def test_a_rename_changes_only_the_name_and_can_be_undone(project):
    configure(project, "positive = 'fax'\nthreshold = 0.0001\ntrees = true")
    project.train(tickets())
    before = latest(project)
    assert "Nothing was changed" in project.run("classes", "--rename", "Fax", "Paper").stderr
    assert latest(project)["prediction"] == "Fax"
    project.run("classes", "--rename", "Fax", "Paper", "--yes")
    renamed = latest(project)
    assert renamed["prediction"] == "Paper"
    assert renamed["probabilities"]["Paper"] == pytest.approx(before["probabilities"]["Fax"])

    project.train(tickets(20, seed=2, queues=["paper"]))
    project.run("retract", "--where", "queue=fax", "--yes")
    project.train()
    assert project.json("model")["classes"]["Paper"] == 20
    assert "Fax" not in project.json("status")["quality"]["confusion"]
    project.run("classes", "--rename", "Tech", "TECH", "--yes")
    assert "TECH" in latest(project)["probabilities"]
    project.run("classes", "--restore", "tech", "--yes")
    assert "Tech" in latest(project)["probabilities"]
    assert "5 predictions recomputed" in project.run("verify").stdout


@pytest.mark.slow
def test_a_retired_class_stays_away_whatever_labels_come(project):
    configure(project, f"classes = {QUEUES}")
    project.train(tickets())
    project.run("classes", "--retire", "fax", "--yes")
    project.train(tickets(5, seed=2, queues=["Fax"]))
    assert "Fax" not in latest(project)["probabilities"]
    project.run("model", "--export", "model.json")
    exported = NaiveBayes.load(project.folder / "model.json")
    assert exported.predict_proba_one(ASKED[0]) == pytest.approx(latest(project)["probabilities"])
    listed = {row["label"]: row["served_as"] for row in project.json("classes")}
    assert listed == {"Billing": "Billing", "Fax": None, "Refunds": "Refunds", "Tech": "Tech"}
    assert "is retired" in project.run("classes", "--rename", "Tech", "Fax", status=1).stderr
    assert "no class 'Mail'" in project.run("classes", "--retire", "Mail", status=1).stderr
    project.run("classes", "--restore", "Fax", "--yes")
    assert project.json("model")["events"] == 245
    project.run("verify")


@pytest.mark.slow
def test_late_labels_are_graded_by_the_map_and_name_new_classes_as_they_came(project):
    configure(project, "calibrate = false\ntenant = 'org'")
    project.train(tickets() + [event | {"org": "zeta"} for event in tickets()])
    asked = {"org": "acme", "topic": "t1", "text": "w1 w1 w1"}
    assert {p["prediction"] for p in project.score([asked | {"id": n} for n in "abc"])} == {
        "Refunds"
    }

    def label(name, queue):
        project.send("labels", [{"org": "acme", "id": name, "queue": queue}])
        project.run("joiner", "--until-idle")
        served = project.json("status")["served"]
        return served["graded"], round(served["graded"] * served["accuracy"])

    assert label("a", "refunds") == (1, 1)
    assert "--tenant NAME" in project.run("classes", "--retire", "Fax", status=2).stderr
    project.run("classes", "--tenant", "acme", "--rename", "Refunds", "Billing", "--yes")
    assert label("b", "billing") == (2, 2)
    assert label("a", "Welcome Team") == (2, 1)
    project.train()
    classes = project.json("model", "--tenant", "acme")["classes"]
    assert classes.keys() == {"Billing", "Tech", "Fax", "Welcome Team"}
    assert "Refunds" in project.json("model", "--tenant", "zeta")["classes"]
    project.run("verify")
