import json
import random
import tomllib
from collections import Counter
from pathlib import Path

import pytest

from stream_nb import NaiveBayes
from tests.offline.test_init_and_evaluate import as_csv

ATTRIBUTES = '[attributes]\ntopic = "category"\n'


def tickets(count, accounts, own_classes=True, topics=4):
    """A topic decides the queue, by a rule that is each tenant's own or common to all."""
    rng, numbers = random.Random(0), Counter()
    rules = {name: rng.sample(range(topics), topics) for name in accounts}
    for name in rng.choices(accounts, [1 / n for n in range(1, len(accounts) + 1)], k=count):
        topic, numbers[name] = rng.randrange(topics), numbers[name] + 1
        queue = rules[name][topic] if own_classes else topic
        yield {"account": name, "id": numbers[name], "topic": f"t{topic}", "queue": f"q{queue}"}


def evaluate(offline, rows, *options, settings="", **expected):
    config = f'label = "queue"\ntenant = "account"\n{settings}\n{ATTRIBUTES}'
    files = offline.write("rows.csv", as_csv(rows)), offline.write("tenants.toml", config)
    return offline.run("evaluate", files[0], "--config", files[1], *options, **expected)


def predictions(offline, rows, *options, settings=""):
    path = Path(offline.write("predictions.jsonl", ""))
    done = evaluate(offline, rows, "--json", "--predictions", path, *options, settings=settings)
    return json.loads(done.stdout), list(map(json.loads, path.read_text().splitlines()))


def test_evaluate_predicts_in_the_files_order_as_the_classifier_does(offline, tmp_path):
    rows = list(tickets(300, ["007", "7", "7.0", "1,000", "1000"]))
    report, lines = predictions(
        offline, rows, "--save", tmp_path / "model.json", settings="calibrate = false"
    )
    assert report["tenants"]["count"] == 5
    model = NaiveBayes(tenant="account", calibrate=False)
    for number, (row, line) in enumerate(zip(rows, lines, strict=True), 1):
        event = {"account": row["account"], "topic": row["topic"]}
        assert (line["row"], line["tenant"]) == (number, row["account"])
        assert line["probabilities"] == pytest.approx(model.predict_proba_one(event))
        model.learn_one(event, row["queue"])
    saved = NaiveBayes.load(tmp_path / "model.json")
    assert saved.predict_proba_one(event) == pytest.approx(model.predict_proba_one(event))


def test_evaluate_names_the_worst_tenants_and_grades_one(offline):
    rows = list(tickets(400, ["good", "[bold]noisy", "fine"]))
    rows = [row | {"topic": "t0"} if "noisy" in row["account"] else row for row in rows]
    worst = predictions(offline, rows)[0]["tenants"]["worst"][0]
    assert worst["tenant"] == "[bold]noisy"
    assert "[bold]noisy" in evaluate(offline, rows).stdout
    report, lines = predictions(offline, rows, "--tenant", "[bold]noisy")
    assert {line["tenant"] for line in lines} == {report["tenant"]} == {"[bold]noisy"}
    assert (report["graded"], report["accuracy"]) == (worst["graded"], worst["accuracy"])
    assert report["baselines"]["majority"]["accuracy"] == worst["majority"]


def test_a_tenants_baselines_wait_for_late_labels(offline):
    rows = [{"account": "ab"[n % 2], "topic": "t", "queue": f"q{n // 2 % 2}"} for n in range(200)]
    # Each tenant's labels alternate, and the delay hides the last of them.
    report, _ = predictions(offline, rows, settings="label_delay = 2")
    assert report["baselines"]["last_label"]["accuracy"] == 1


def test_evaluate_says_what_is_wrong_with_tenants(offline):
    rows = list(tickets(30, ["a"]))
    assert (
        "no usable row of the tenant 'b'"
        in evaluate(offline, rows, "--tenant", "b", status=1).stderr
    )
    unowned = [*rows, rows[0] | {"account": ""}]
    assert "line 32: the event has no tenant" in evaluate(offline, unowned, status=1).stderr
    assert "lacks 'account'" in evaluate(offline, [{"topic": "t", "queue": "q"}], status=1).stderr


def test_small_tenants_abstain_until_their_answers_hold(offline):
    rng, rows = random.Random(1), list(tickets(1500, [f"a{n}" for n in range(40)]))
    rows = [row | {"topic": "t0"} if rng.random() < 0.02 else row for row in rows]
    report, lines = predictions(offline, rows, settings="calibrate = true\nabstain_below = 0.95")
    seen, right, early = Counter(), [], []
    for line in lines:
        seen[line["tenant"]] += 1
        if line["prediction"]:
            right.append(line["prediction"] == line["label"])
            early += right[-1:] if seen[line["tenant"]] <= 20 else []
    assert len(right) > 300
    assert sum(right) >= 0.95 * len(right)
    assert sum(early) >= 0.9 * len(early)
    in_table = next(row for row in report["thresholds"] if row["threshold"] == 0.95)
    assert in_table["share"] > report["answered"]["share"] == len(right) / report["graded"]


@pytest.mark.parametrize("own_classes", [True, False])
def test_init_keeps_tenants_apart_even_if_one_model_does_better(offline, own_classes):
    rows = list(tickets(500, [f"{n:03}" for n in range(12)], own_classes, topics=8))
    if own_classes:  # Pairs of attributes cannot stand in for tenants where the topic is text.
        rows = [row | {"topic": f"please help me with {row['topic']} today"} for row in rows]
    file = offline.write("rows.csv", as_csv(rows))
    done = offline.run("init", file, "--label", "queue", "--tenant", "account")
    config = tomllib.loads(done.stdout)
    assert (config["tenant"], config["id"]) == ("account", "id")
    assert list(config["attributes"]) == ["topic"]
    assert ("One model does better" in done.stdout) != own_classes
    offline.run("evaluate", file, "--config", offline.write("chosen.toml", done.stdout))


def test_init_limits_the_classes_of_each_tenant(offline):
    rows = [{"account": n % 2, "topic": n % 3, "queue": f"q{n}"} for n in range(1100)]
    arguments = "init", offline.write("rows.csv", as_csv(rows)), "--label", "queue", "--plain"
    assert "over 1,000 values" in offline.run(*arguments, status=1).stderr
    assert tomllib.loads(offline.run(*arguments, "--tenant", "account").stdout)["tenant"]
