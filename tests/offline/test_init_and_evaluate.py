import csv
import io
import json
import random
import tomllib
import uuid
from itertools import pairwise

import pytest
from river import evaluate, metrics
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from stream_nb import NaiveBayes
from stream_nb.offline.passengers import passengers
from tests.support import PASSENGERS
from tests.support.models import counts


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def customers(count):
    rng = random.Random(0)
    for row in range(count):
        churned, plan, metres = rng.random() < 0.2, rng.randrange(3), rng.gauss(100, 15)
        words = ["bill", "slow", "help", "thanks", "please", "app", "cancel" if churned else "good"]
        yield {
            "n": row,
            "ref": str(uuid.UUID(int=rng.getrandbits(128))),
            "when": f"2026-0{rng.randint(1, 9)}-1{rng.randint(0, 9)} 12:00:00",
            "country": "de",
            "plan": "abc"[plan],
            "plan code": plan,
            "calls": rng.randrange(4),
            "metres": round(metres, 3),
            "feet": round(metres * 3.28084, 3),
            "spend": round(rng.lognormvariate(3 + churned, 1.5), 2) if row % 50 else 999999,
            "late": "x" if row < count - 3000 else rng.choice("yz"),
            "notes": " ".join(rng.choices(words, k=rng.randint(3, 6))),
            "refund": rng.uniform(10, 20) if churned else rng.uniform(0, 1),
            "churn": "yes" if churned else "no",
        }


@pytest.mark.slow
def test_init_proposes_kinds_and_says_what_it_leaves_out(offline):
    file = offline.write("My Data.csv", as_csv(list(customers(15_000))))
    done = offline.run("init", file, "--label", "churn", "--plain")
    config = tomllib.loads(done.stdout)
    attributes = config.pop("attributes")
    assert config == {"name": "my-data", "label": "churn", "id": "ref", "calibrate": False}
    assert list(attributes) == ["plan", "calls", "metres", "spend", "late", "notes", "refund"]
    assert [attributes[k] for k in ("plan", "calls", "late")] == ["category"] * 3
    assert attributes["notes"] == "text"
    assert "range" not in done.stdout
    for reason in (
        "n: it is a row number",
        "ref: it looks like an id",
        "when: it is a timestamp",
        "country: it is constant",
        "plan code: it copies plan",
        "feet: it copies metres",
        'classes = ["no", "yes"]',
    ):
        assert reason in done.stdout
    (decisive,) = (line for line in done.stdout.splitlines() if "decides the label" in line)
    assert decisive.startswith("refund = ")


def test_init_handles_nested_json_and_hostile_names(offline):
    name = 'a "b"\n\x1b[0m'
    events = [
        {"user": {"plan": n % 3}, name: n % 2, "tags": [n], "y": n % 5 > 1} for n in range(60)
    ]
    file = offline.write("e.jsonl", "\n".join(map(json.dumps, events)))
    config = offline.run("init", file, "--label", "y").stdout
    assert list(tomllib.loads(config)["attributes"]) == ["user.plan", name]
    offline.configure(config)
    assert offline.json("evaluate", file)["events"] == 60


def test_evaluate_agrees_with_river_and_scikit_learn(offline):
    people = random.Random(1).sample(passengers(), 1316)
    report = offline.json("evaluate", offline.write("p.csv", as_csv(people)))

    stream = [({k: p[k] for k in ("class", "age", "sex")}, p["survived"] == "yes") for p in people]
    for name, metric in (("accuracy", metrics.Accuracy()), ("log_loss", metrics.LogLoss())):
        theirs = evaluate.progressive_val_score(stream, NaiveBayes(calibrate=False), metric).get()
        assert report[name] == pytest.approx(theirs, abs=1e-5)

    model, truths, shares = NaiveBayes(calibrate=False), [y for _, y in stream[1:]], []
    for x, y in stream:
        shares.append(model.predict_proba_one(x).get(True, 0))
        model.learn_one(x, y)
    del shares[0]
    assert (report["events"], report["positive"]) == (1316, "yes")
    assert report["roc_auc"] == pytest.approx(roc_auc_score(truths, shares), abs=1e-3)
    flagged, found = [share > 0.5 + 1e-9 for share in shares], report["classes"]["yes"]
    assert found["recall"] == pytest.approx(recall_score(truths, flagged))
    assert found["precision"] == pytest.approx(precision_score(truths, flagged))
    repeats = sum(a[1] == b[1] for a, b in pairwise(stream))
    assert report["baselines"]["last_label"]["accuracy"] == repeats / 1315
    assert report["baselines"]["majority"]["accuracy"] == pytest.approx(817 / 1316, abs=0.01)
    assert sum(band["events"] for band in report["calibration"]) == 1315


def test_evaluate_notices_a_sorted_file(offline):
    assert "--shuffle" in offline.run("evaluate", PASSENGERS).stderr
    shuffled = offline.run("evaluate", PASSENGERS, "--shuffle", 1)
    assert not shuffled.stderr
    assert all(word in shuffled.stdout for word in ("majority", "calibration", "ROC AUC"))


def test_a_saved_model_classifies_a_file_for_a_spreadsheet(offline):
    offline.run("evaluate", PASSENGERS, "--rows", "1:1000", "--alpha", 0, "--save", "m.json")
    rows = "ID;Class;Age;Sex\n=1+1;3rd class;adults;man\nshort\n-5;1st class;;women\n"
    done = offline.run("predict", "--model", "m.json", "--input", "-", stdin=rows, status=1)
    first, second = csv.DictReader(io.StringIO(done.stdout))
    assert (first["id"], first["prediction"], second["id"]) == ("'=1+1", "no", "-5")
    assert float(first["P(no)"]) == pytest.approx(0.9152222574)
    assert "line 3" in done.stderr


@pytest.mark.slow
def test_a_stream_gives_the_model_that_evaluate_saves(project):
    file = project.write("c.csv", as_csv(list(customers(600))))
    project.configure(project.run("init", file, "--label", "churn").stdout)
    project.run("evaluate", file, "--save", "offline.json")
    project.run("replay", file, "--shuffle", 3)
    project.run("trainer", "--until-idle")
    assert "cancel" in project.run("model").stdout
    project.run("model", "--export", "live.json")
    offline, live = (NaiveBayes.load(project.folder / f"{n}.json") for n in ("offline", "live"))
    assert counts(offline) == counts(live)


@pytest.mark.slow
def test_live_accuracy_is_close_to_evaluates(project):
    project.run("replay", PASSENGERS, "--shuffle", 1)
    project.run("trainer", "--until-idle")
    live = project.json("status")["quality"]
    offline = project.json("evaluate", PASSENGERS, "--shuffle", 1)
    assert live["graded"] == 1315
    assert live["recent"]["graded"] >= 1000
    assert live["accuracy"] == pytest.approx(offline["accuracy"], abs=0.02)
    assert "lifetime" in project.run("status").stdout


def test_init_does_not_mistake_spoiled_numbers_for_categories(offline):
    rows = [
        {
            "price": n * 1.5 if n else "#REF!",
            "mass": f"{n * 3} kg",
            "kids": n % 3 or "3+",
            "y": n % 2,
        }
        for n in range(40)
    ]
    done = offline.run("init", offline.write("s.csv", as_csv(rows)), "--label", "y", "--plain")
    attributes = tomllib.loads(done.stdout)["attributes"]
    assert (attributes["price"]["kind"], attributes["kids"]) == ("histogram", "category")
    assert "mass: its numbers have units" in done.stdout
    assert "price holds numbers, but also '#ref!'" in done.stderr


@pytest.mark.slow
def test_compare_finds_pairs_bins_and_a_half_life_and_prints_settings_that_work(offline):
    chance = random.Random(0)
    points = [(chance.uniform(-1, 1), chance.uniform(-1, 1)) for _ in range(1500)]
    rows = [{"p": p, "q": q, "y": (p * q > 0) == (n < 750)} for n, (p, q) in enumerate(points)]
    file = offline.write("turning.csv", as_csv(rows))
    offline.configure('label = "y"\nattributes = { p = "number", q = "number" }')
    report = offline.json("evaluate", file, "--compare")
    losses = [variant["log_loss"] for variant in report["variants"]]
    assert losses == sorted(losses)
    assert report["settings"].keys() == {"calibrate", "model", "half_life", "time", "attributes"}
    assert report["accuracy"] > 0.75 > 0.6 > report["variants"][-1]["accuracy"]

    printed = offline.run("evaluate", file, "--compare").stdout
    offline.configure('label = "y"\n' + printed[printed.index("# The best") :])
    assert offline.json("evaluate", file)["log_loss"] == pytest.approx(report["log_loss"])


@pytest.mark.parametrize(("when", "warns"), [("46032", True), ("2026-01-10", False)])
def test_a_time_that_is_no_date_is_pointed_out(offline, when, warns):
    offline.configure('label = "y"\nhalf_life = "1d"\ntime = "t"\nattributes = { x = "category" }')
    said = offline.run("evaluate", offline.write("days.csv", f"t,x,y\n{when},red,a\n")).stderr
    assert ("the half-life is 86,400 of its units" in said) == warns


@pytest.mark.parametrize(
    "flags",
    [
        ["--save", "rows.csv"],
        ["--save", "./rows.csv"],
        ["--save", "out.json", "--predictions", "./out.json"],
    ],
)
def test_evaluate_saves_the_model_over_neither_its_input_nor_its_predictions(offline, flags):
    offline.configure('label = "y"\nattributes = { x = "category" }')
    offline.write("rows.csv", "x,y\nred,a\nblue,b\n")
    refused = offline.run("evaluate", "rows.csv", *flags, status=2)
    assert "--save would overwrite" in refused.stderr
    assert offline.json("evaluate", "rows.csv")["events"] == 2


def test_a_missing_input_is_named_as_such_and_earlier_predictions_stay(offline, tmp_path):
    offline.configure('label = "y"\nattributes = { x = "category" }')
    offline.write("out.jsonl", "earlier\n")
    refused = offline.run("evaluate", "gone.csv", "--predictions", "out.jsonl", status=1)
    assert "Cannot read gone.csv" in refused.stderr
    assert (tmp_path / "out.jsonl").read_text() == "earlier\n"
