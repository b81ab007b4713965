import random
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, precision_score, recall_score

from stream_nb.model.batch import Batch
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.trial import outlook
from stream_nb.offline.trial.evaluation import Evaluation
from stream_nb.quality.cutoffs import Cutoffs, Target
from stream_nb.quality.paired import precision_difference

PLAIN = Scoring(calibrate=False)
SCHEMA = Schema(attributes=dict.fromkeys("abc", "category"))


def honest(events, is_threshold=True):
    """Each event is a hit as often as its probability says."""
    probabilities, draws = np.random.default_rng(1).random((2, events))
    return Cutoffs(probabilities, draws < probabilities, is_threshold)


def tickets(count, classes, seed, tenants=0):
    """Each attribute has many values, so that the model is slow to learn."""
    chance, rows = random.Random(seed), []
    for _ in range(count):
        y = chance.randrange(classes)
        hints = (y if chance.random() < 0.7 else chance.randrange(classes) for _ in range(3))
        values = [f"{hint}-{chance.randrange(20)}" for hint in hints]
        rows.append((f"c{y}", f"t{chance.randrange(tenants)}" if tenants else None, *values))
    return rows


def batch_of(rows, retracts=False):
    labels, tenants, *columns = map(list, zip(*rows))
    columns, tenants = dict(zip("abc", columns)), tenants if any(tenants) else ()
    return Batch(len(rows), columns, labels, (), [retracts] * len(rows), tenants=tenants)


def test_the_table_agrees_with_scikit_learn():
    cutoffs = honest(500)
    assert len(cutoffs.table()) == 7
    for row in cutoffs.table():
        flagged = cutoffs.probabilities >= row["threshold"]
        assert row["precision"] == pytest.approx(precision_score(cutoffs.hits, flagged))
        assert row["recall"] == pytest.approx(recall_score(cutoffs.hits, flagged))


@pytest.mark.parametrize(
    ("target", "is_threshold", "expected"),
    [
        (Target("precision", 0.9), True, 0.8),
        (Target("precision", 0.9), False, 0.8),
        (Target("flag", 0.05), True, 0.95),
        (Target("flag", 0.05), False, 0.05),
    ],
)
def test_the_cutoff_for_a_target(target, is_threshold, expected):
    found = honest(20_000, is_threshold).search(target)
    assert found["outcome"] == "reached"
    assert found["at"]["threshold"] == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("target", [Target("precision", 0.9), Target("flag", 0.2)])
def test_a_target_out_of_reach_or_with_too_few_events(target):
    tied = Cutoffs(np.full(1000, 0.5), np.arange(1000) % 2 == 0, True).search(target)
    assert (tied["outcome"], tied["at"]["precision"]) == ("unreachable", 0.5)
    assert honest(50).search(target)["outcome"] == "too-few"


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "tenants"), [(2, 0), (6, 0), (2, 3), (4, 3)])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_the_promise_holds_for_the_final_model(classes, tenants, is_sorted):
    schema = Schema(attributes=SCHEMA.attributes, tenant="account" if tenants else None)
    rows, evaluation = tickets(3000, classes, 1, tenants), Evaluation(schema, PLAIN)
    evaluation.run(batch_of(sorted(rows) if is_sorted else rows), ())
    report = evaluation.report(Target("precision", 0.96))
    scoring, promised = Scoring(calibrate=False, **report["suggested"]), report["target"]["at"]

    unseen = batch_of(tickets(5000, classes, 2, tenants))
    predictions = scoring.predictions(evaluation.model.score(unseen, scoring))
    acted = [
        p == y for p, y in zip(predictions, unseen.labels) if p and scoring.positive in (None, p)
    ]
    assert len(acted) / unseen.size == pytest.approx(promised["share"], abs=0.05)
    assert np.mean(acted) == pytest.approx(0.96, abs=0.025)
    assert evaluation.model.counts.events == 3000


def test_the_sample_is_bounded_even_and_without_retracted_events(monkeypatch):
    monkeypatch.setattr(outlook, "MOST_EVENTS", 600)
    evaluation, mistaken = Evaluation(SCHEMA, PLAIN), [("c9", None, "x", "y", "z")] * 300
    for part in batch_of(mistaken + sorted(tickets(3000, 2, 1))).in_parts(500):
        evaluation.run(part, ())
    evaluation.run(batch_of(mistaken, retracts=True), ())
    labels = [answer.label for answer in evaluation._final.answers()]
    assert 250 < len(labels) <= 600
    assert set(labels) == {"c0", "c1"}
    assert labels.count("c0") / len(labels) == pytest.approx(0.5, abs=0.08)


def test_with_a_half_life_the_latest_answers_of_every_tenant_count(monkeypatch):
    monkeypatch.setattr(outlook, "MOST_EVENTS", 300)
    schema = Schema(attributes=SCHEMA.attributes, tenant="account", time="t", half_life=5000)
    evaluation = Evaluation(schema, PLAIN)
    for tenant in ("one", "two"):
        rows = [(f"{tenant}-{y}", tenant, *values) for y, _, *values in tickets(1000, 2, 1)]
        evaluation.run(replace(batch_of(rows), times=list(range(1, 1001))), ())
    tenants = [answer.label[:3] for answer in evaluation._final.answers()]
    assert evaluation.report()["thresholds_from"] == {"method": "latest", "events": len(tenants)}
    assert 200 < len(tenants) <= 300
    assert tenants.count("one") / len(tenants) == pytest.approx(0.5, abs=0.1)


def test_the_command_prints_a_setting_that_the_configuration_takes(offline):
    config = 'label = "y"\ncalibrate = false\n[attributes]\na = "category"\nb = "category"'
    offline.configure(config)
    lines = (f"{y},{a},{b}\n" for y, _, a, b, _ in tickets(600, 2, 1))
    file = offline.write("e.csv", "y,a,b\n" + "".join(lines))
    printed = offline.run("evaluate", file, "--flag", 0.1).stdout
    assert "every row from the first" in printed
    offline.configure("\n".join([*printed.splitlines()[-2:], config]))
    report = offline.json("evaluate", file, "--flag", 0.1)
    assert printed.endswith(f"threshold = {report['suggested']['threshold']}\n")
    assert "too few events" in offline.run("evaluate", file, "--precision", 1).stdout
    assert "such as 0.95" in offline.run("evaluate", file, "--precision", 95, status=2).stderr


def test_average_precision_is_compared_as_scikit_learn_measures_it():
    cutoffs = honest(2000)
    tied, hits = cutoffs.probabilities.round(1), cutoffs.hits
    found = precision_difference(tied, tied[::-1], hits)
    assert found["this"] == pytest.approx(average_precision_score(hits, tied))
    assert found["better"] == "this"
    assert precision_difference(tied, tied, hits)["better"] is None
    assert precision_difference(tied, tied, np.arange(2000) % 500 == 0) is None
