"""Calibrated models: better probabilities from the same exact counts."""

import pickle
import random
from math import log

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import checks
from river.datasets import ImageSegments, Phishing
from sklearn.linear_model import LogisticRegression

from stream_nb import NaiveBayes
from stream_nb.learning.loop import Prequential
from stream_nb.model.counts import COUNTED, SUMMED
from stream_nb.model.fitting import Graded, fit
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.model.terms import Term
from tests.support.models import as_batch, counts, trained, trained_at_once
from tests.support.strategies import ATTRIBUTES, alphas, events, examples, models


def echoes(size, copies=8, seed=0):
    """One signal that is right 75% of the time, many times over. The best log loss is 0.562."""
    chance = random.Random(seed)
    for _ in range(size):
        label = chance.choice("ab")
        signal = label if chance.random() < 0.75 else "ba"[label == "b"]
        yield {f"copy{n}": signal for n in range(copies)} | {"noise": chance.choice("xyz")}, label


def loss(model, stream):
    events, labels = zip(*stream)
    table = model.predict_proba_many(pd.DataFrame(events))
    return np.mean([-log(shares[y]) for shares, y in zip(table.to_dict("records"), labels)])


@pytest.mark.parametrize("options", [{}, {"model": "aode"}, {"half_life": 300}])
def test_repeated_evidence_counts_once(options):
    model = trained_at_once(echoes(1200), calibrate=True, **options)
    assert loss(model, echoes(1000, seed=1)) == pytest.approx(0.562, abs=0.03)
    assert loss(trained_at_once(echoes(1200)), echoes(1000, seed=1)) > 1.5
    assert counts(model) == counts(trained_at_once(echoes(1200), **options))


def test_an_explanation_shows_the_weights():
    why = trained_at_once(echoes(1500, copies=4), calibrate=True).explain(next(echoes(1))[0])
    assert why.weights.keys() == why.evidence.keys()
    assert [why.weights[f"copy{n}"] for n in range(4)] == pytest.approx([1 / 4] * 4, abs=0.04)


def test_pairs_learn_exclusive_or():
    chance = random.Random(0)
    rows = [{"p": chance.choice("uv"), "q": chance.choice("uv")} for _ in range(400)]
    model = trained([(x, x["p"] != x["q"]) for x in rows], model="aode", calibrate=True)
    why = model.explain({"p": "u", "q": "v"})
    assert why.probabilities[True] > 0.9
    assert max(why.evidence, key=lambda name: why.evidence[name][True]) == "p × q"


def test_a_gap_that_says_something_is_used_and_still_skipped():
    chance = random.Random(0)
    labels = chance.choices("ab", k=3000)
    rows = [({"x": "v"} if chance.random() < (0.9 if y == "a" else 0.2) else {}, y) for y in labels]
    model = trained_at_once(rows, calibrate=True)
    assert model.explain({}).skipped == ["x"]
    assert model.predict_proba_one({})["b"] == pytest.approx(0.8 / 0.9, abs=0.06)


def test_an_effect_that_another_attribute_hides_is_found():
    chance = random.Random(0)
    sizes = [(chance.gauss(0, 1), chance.gauss(0, 0.3)) for _ in range(1600)]
    rows = [({"price": size, "loan": size + excess}, excess > 0) for size, excess in sizes]
    kinds = dict.fromkeys(("price", "loan"), "histogram")
    assert loss(trained_at_once(rows[:1200], attributes=kinds, calibrate=True), rows[1200:]) < 0.45
    assert loss(trained_at_once(rows[:1200], attributes=kinds), rows[1200:]) > 0.65


@given(examples, events, alphas, models, st.sampled_from([None, 2]), st.booleans())
def test_any_explanation_is_finite_and_adds_up(examples, x, alpha, model, half_life, declared):
    options = {"alpha": alpha, "model": model, "half_life": half_life, "attributes": ATTRIBUTES}
    model = trained(examples, calibrate=True, classes=list("abcd") if declared else None, **options)
    why = model.explain(x)
    assert why.probabilities == pytest.approx(model.predict_proba_one(x))
    assert sum(why.probabilities.values()) == pytest.approx(1)
    for label in model.class_counts:
        evidence = sum(logs[label] for logs in why.evidence.values())
        assert np.isfinite(why.scores[label])
        assert why.prior[label] + evidence == pytest.approx(why.scores[label], abs=1e-9)
    assert (why.probabilities.get("d", 0) > 0) == declared


def test_a_batch_that_is_too_large_is_scored_in_parts_alike(monkeypatch):
    rows = list(echoes(200, copies=2))
    schema = Schema(label="y", attributes=dict.fromkeys(rows[0][0], "category"), model="aode")
    model, batch, scoring = Model(schema), as_batch(schema, rows), Scoring(calibrate=True)
    Prequential(model, scoring).run(batch)
    whole = model.score(batch, scoring, explain=True)
    monkeypatch.setattr("stream_nb.model.model._MOST_NUMBERS", 500)
    parts = model.score(batch, scoring, explain=True)
    assert parts.probabilities == pytest.approx(whole.probabilities)
    for name, logs in whole.evidence.items():
        assert parts.evidence[name] == pytest.approx(logs)
        assert list(parts.used[name]) == list(whole.used[name])


@pytest.mark.parametrize("scale", [1, 300])
def test_the_fit_is_logistic_regression_with_no_weight_below_zero(scale):
    """With a scale of 300 the evidence starts far too sure."""
    rng, size = np.random.default_rng(0), 20_000
    x = rng.normal(size=(3, size))
    truths = (rng.logistic(size=size) < [1.5, 0.7, -1] @ x + 0.4).astype(np.intp)
    logs = np.stack([0 * x, scale * x], axis=1)
    graded = Graded(logs, np.zeros((2, size)), truths, np.ones(size), np.zeros((0, size)))
    weights, biases = fit(graded, [Term(name, name, 1.0) for name in "pqr"], "ab")
    theirs = LogisticRegression().fit(x[:2].T, truths)
    assert [weights[name] * scale for name in "pq"] == pytest.approx(theirs.coef_[0], abs=0.01)
    assert weights["r"] == pytest.approx(0, abs=1e-12)
    assert biases["b"] - biases["a"] == pytest.approx(theirs.intercept_[0], abs=0.01)


def test_an_export_carries_the_weights_and_goes_on_learning(tmp_path):
    rows = list(echoes(600))
    model = trained(rows[:300], calibrate=True, abstain_below=0.6)
    model.save(tmp_path / "m.json")
    for copy in (NaiveBayes.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(model))):
        assert (copy.calibrate, copy.abstain_below) == (True, 0.6)
        assert copy.explain(rows[0][0]) == model.explain(rows[0][0])
        for x, y in rows[300:]:
            copy.learn_one(x, y)
        whole = trained_at_once(rows, calibrate=True)
        fresh = list(echoes(1000, seed=1))  # The sample is not exported, so the copy's is smaller.
        assert loss(copy, fresh) == pytest.approx(loss(whole, fresh), abs=0.01)


def test_merging_pools_the_weights():
    halves = [trained_at_once(echoes(400, seed=seed), calibrate=True) for seed in (1, 2)]
    merged = NaiveBayes(calibrate=True).merge(halves[0]).merge(halves[1])
    assert loss(merged, echoes(1000)) == pytest.approx(0.562, abs=0.03)


def test_unlearning_restores_the_counts_and_the_weights():
    model, clean = (trained(echoes(300), calibrate=True) for _ in range(2))
    flipped = [(x, "ba"[y == "b"]) for x, y in echoes(200, seed=1)]
    for x, y in flipped:
        model.learn_one(x, y)
    assert loss(model, echoes(200, seed=2)) > 0.6
    for x, y in flipped:
        model.unlearn_one(x, y)
    assert counts(model) == counts(clean)
    assert model.explain(x).weights == pytest.approx(clean.explain(x).weights)


def test_a_sorted_history_gives_the_true_shares():
    X = pd.DataFrame({"x": list("u" * 800 + "v" * 200 + "u" * 200 + "v" * 800)})
    model = NaiveBayes(calibrate=True)
    model.learn_many(X, ["a"] * 1000 + ["b"] * 1000)
    assert model.predict_proba_one({"x": "u"})["a"] == pytest.approx(0.8, abs=0.005)


def test_one_example_does_not_make_a_model_sure():
    options = {"attributes": {"t": "text"}, "classes": list("abc"), "abstain_below": 0.9}
    model = trained([({"t": "my card is lost"}, "a")], calibrate=True, **options)
    assert model.predict_proba_one({"t": "my card"}) == pytest.approx(
        {"a": 0.5, "b": 0.25, "c": 0.25}
    )
    assert model.predict_one({"t": "my card"}) is None


def test_long_texts_with_a_rare_class_beat_the_majority_from_early_on():
    chance, model, losses = random.Random(0), NaiveBayes({"t": "text"}, 0.1, calibrate=True), []
    for _ in range(500):
        y = chance.random() < 0.07
        topic = chance.randrange(8) * 100
        words = [topic + int(chance.paretovariate(0.6)) for _ in range(chance.randrange(20, 300))]
        x = {"t": " ".join(map(str, words)) + " wheat grain" * y * chance.randrange(1, 9)}
        losses.append(-log(model.predict_proba_one(x).get(y, 1e-15)))
        model.learn_one(x, y)
    assert np.mean(losses[100:]) < 0.25  # that of the majority
    assert min(model._model.weights.terms.values()) >= 0


@given(examples, models, st.sampled_from([0.5, 20]))
@pytest.mark.slow
def test_recent_evidence_in_turn_is_what_a_scorer_would_have_had(examples, model, half_life):
    """The lifetime counts are held still here, as they are for a slice."""
    schema = Schema(label="y", attributes=ATTRIBUTES, model=model, half_life=half_life, time="t")
    batch = as_batch(schema, [(x | {"t": t}, y) for t, (x, y) in enumerate(examples * 2)])
    model, later = Model(schema), batch[len(examples) :]
    model.learner.learn(batch[: len(examples)])
    held = model.copy()
    in_turn = model.evidence(later, 1.0, model.weights, np.ones(later.size, bool))
    recent = [term.name.endswith("lately") and "size" not in term.name for term in in_turn.terms]
    for row, event in enumerate(later.in_parts(1)):
        single = held.evidence(event, 1.0, model.weights).logs
        assert single[:, recent, 0] == pytest.approx(in_turn.logs[:, recent, row], abs=1e-5)
        change = held.learner.tally(event)
        for lifetime in (COUNTED, SUMMED):
            change.tables.pop(lifetime, None)
        held.counts.merge(change)


def test_it_abstains_below_the_probability():
    model = trained([({"x": "u"}, "a")] * 3 + [({"x": "v"}, "b")], abstain_below=0.8)
    assert [model.predict_one({"x": x}) for x in "uv"] == ["a", None]
    assert model.explain({"x": "v"}).prediction is None


@pytest.mark.parametrize(("copies", "model"), [(45, "aode"), (500, "naive-bayes")])
def test_past_the_limit_weights_are_shared_and_still_beat_the_plain_model(copies, model):
    chance = random.Random(0)
    blurred = [  # Plain pairs would see through exact copies.
        ({name: value if chance.random() < 0.5 else "z" for name, value in x.items()}, y)
        for x, y in echoes(400, copies)
    ]
    rows, fresh = blurred[:200], blurred[200:]
    shared = trained_at_once(rows, model=model, calibrate=True)
    owners = {name.partition(":")[0] for name in shared._model.weights.terms}
    assert "every category" in owners and len(owners) <= 3
    assert ("every pair" in owners) == (model == "aode")
    assert loss(shared, fresh) == pytest.approx(0.562, abs=0.06)
    assert loss(trained_at_once(rows, model=model), fresh) > loss(shared, fresh) + 0.1
    why = shared.explain(fresh[0][0])
    evidence = sum(logs["a"] for logs in why.evidence.values())
    assert why.prior["a"] + evidence == pytest.approx(why.scores["a"])


@pytest.mark.slow
def test_rivers_checks_pass(monkeypatch):
    # In full, River's data sets would take half a minute.
    datasets = [list(dataset.take(150)) for dataset in (Phishing(), ImageSegments())]
    monkeypatch.setattr(checks, "_yield_datasets", lambda _, scale=1: datasets)
    checks.check_estimator(NaiveBayes(calibrate=True))
