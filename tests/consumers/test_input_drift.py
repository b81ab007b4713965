"""Input drift as an operator meets it: in the log, the metrics, `status` and the page's API."""

import pytest

from tests.support import eventually
from tests.support.web import Server

SCHEMA = 'label = "y"\n[attributes]\ncolour = "category"\namount = "number"\nsize = "category"\n'


@pytest.mark.slow
def test_a_null_field_and_a_new_unit_are_named_over_several_partitions(project):
    events = [
        {"colour": "rgb"[n % 3], "amount": 10 + n % 7, "size": n % 5, "y": n % 2}
        for n in range(600)
    ]
    project.configure(SCHEMA)
    project.train(events)
    project.send("unlabeled", events)
    scorer = Server(project, "scorer", "--metrics-port").ready()
    page = Server(project, "dashboard", "--port")
    project.predictions(600)
    assert "The last 500 scored events show no input drift." in project.run("status").stdout

    broken = [event | {"colour": None, "amount": 100 * event["amount"]} for event in events]
    for partition in range(3):
        project.send("unlabeled", broken[:200], partition=partition)
    project.predictions(1200)
    distances = project.json("status")["input_drift"]
    assert distances["colour"] == 1 and distances["amount"] > 0.9 and distances["size"] < 0.05
    words = " ".join(project.run("status").stdout.split())
    assert "Input drift in colour" in words and "missing went from 0% to 100%" in words
    assert "Input drift in amount" in words and "Input drift in size" not in words

    eventually(lambda: scorer.metrics().get(("input_drift", "colour")) == 1)
    alerts = [scorer.metrics()["input_drifting", name] for name in ("colour", "amount", "size")]
    assert alerts == [1, 1, 0]
    assert scorer.service.log.count("Input drift in colour") == 1
    eventually(lambda: page.status("/api/status") == 200)
    eventually(lambda: page.request("/api/status").json()["input_drift"].get("colour") == 1)
