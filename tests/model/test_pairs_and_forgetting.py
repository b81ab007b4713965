import pickle
import random
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import checks

from consumers.trainer import Trainer
from stream_nb import BadEvent, NaiveBayes
from stream_nb.model.batch import Batch
from stream_nb.model.gather import class_totals
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.vocabulary import ONLY_TENANT
from stream_nb.service.settings import Settings
from tests.support.driver import Driver
from tests.support.models import as_batch, counts, trained
from tests.support.strategies import ATTRIBUTES, alphas, events, models
from tests.support.textbook import Textbook

letters = st.dictionaries(st.sampled_from("pqrs"), st.sampled_from("uvw"))
COLOURS = {"label": "y", "attributes": {"colour": "category"}, "calibrate": False}


def timed(xs, latest):
    entries = st.tuples(xs, st.sampled_from("abc"), st.floats(0, latest) | st.integers(0, 3))
    listed = st.lists(entries, min_size=1, max_size=20)
    return listed.map(lambda found: [(x | {"t": t}, y) for x, y, t in found])


def fading(examples, model="naive-bayes"):
    return trained(examples, attributes=ATTRIBUTES, model=model, half_life=1, time="t")


@given(timed(letters, 120), letters, alphas, models, st.sampled_from([None, 2]))
def test_equal_to_the_textbook(examples, query, alpha, model, half_life):
    ours = trained(examples, alpha=alpha, model=model, half_life=half_life, time="t")
    book = Textbook(model == "aode", half_life, alpha)
    for x, y in examples:
        book.learn({name: x[name] for name in x.keys() - {"t"}}, y, x["t"])
    assert ours.predict_proba_one(query) == pytest.approx(book.probabilities(query), abs=1e-9)


def test_pairs_learn_exclusive_or():
    examples = [({"p": p, "q": q}, p != q) for p in "uv" for q in "uv"] * 10
    assert trained(examples).predict_proba_one({"p": "u", "q": "v"})[True] == pytest.approx(0.5)
    pairs = trained(examples, model="aode")
    assert pairs.predict_proba_one({"p": "u", "q": "v"})[True] == pytest.approx(11 / 12)


def test_pair_tables_stop_growing_at_their_limit():
    kinds = dict.fromkeys("pqr", "category")
    model = Model(Schema(attributes=kinds, model="aode", limits={"pairs": 60}))
    for number in range(500):
        model.learner.learn(Batch.of_one(dict.fromkeys(kinds, str(number)), "a", 0))
    assert model.counts.rows_of_values() == 3 * 500 + 60


@pytest.mark.slow
def test_rivers_checks_pass():
    checks.check_estimator(NaiveBayes(model="aode", calibrate=False))


@given(timed(events, 400), st.randoms(), models)
@pytest.mark.slow
def test_order_splitting_and_batching_change_nothing(examples, random, model):
    whole, shuffled = fading(examples, model), random.sample(examples, len(examples))
    merged = fading(shuffled[::2], model).merge(fading(shuffled[1::2], model))
    schema = Schema(label="y", attributes=ATTRIBUTES, model=model, half_life=1, time="t")
    batched = Model(schema)
    for part in (shuffled[:5], shuffled[5:]):
        batched.learner.learn(as_batch(schema, part))
    assert counts(whole) == counts(merged) == batched.counts


@given(timed(events, 100), timed(events, 100), models)
@pytest.mark.slow
def test_unlearning_turns_the_clock_back_too(kept, dropped, model):
    restored, clean = fading(dropped + kept, model), fading(kept, model)
    for x, y in dropped:
        restored.unlearn_one(x, y)
    for x, _ in kept + dropped:
        assert restored.predict_proba_one(x) == clean.predict_proba_one(x)


def test_save_and_load_keep_the_weights_and_the_numbering(tmp_path):
    examples = [({"p": n % 3, "q": str(n % 2), "r": str(n % 5)}, n % 7 < 3) for n in range(400)]
    trained(examples[:300], model="aode", half_life=2).save(tmp_path / "model")
    loaded = NaiveBayes.load(tmp_path / "model")
    for x, y in examples[300:]:
        loaded.learn_one(x, y)
    assert counts(loaded) == counts(trained(examples, model="aode", half_life=2))


@pytest.mark.slow
def test_ages_pass_without_overflow_or_growth():
    model, sizes = NaiveBayes(half_life=0.001, calibrate=False), []
    for day in range(3000):
        model.learn_one({"colour": "red", "size": day % 2}, "AB"[day % 2], t=86_400 * day)
        sizes += [len(pickle.dumps(model))] if day % 1000 == 999 else []
    assert model.predict_proba_one({"colour": "red"})["B"] == pytest.approx(1)
    assert max(sizes) < 1.1 * min(sizes)


def test_an_absurd_time_is_judged_against_its_own_record():
    driver = Driver(Settings(**COLOURS, half_life="1d", time="at"))
    times = ["2001-09-09T01:46:40Z", 10**12, 10**9 - 86_400, 2 * 10**9, 1e300, "soon", None]
    outcome = driver.run(
        Trainer, [{"colour": "red", "y": "a", "at": t} for t in times], time=10**12
    )
    assert [error.reason for _, error in outcome.rejected] == ["bad-time"] * 4
    remembered = class_totals(driver.store().model.counts, [ONLY_TENANT], is_recent=True)
    assert remembered == pytest.approx([2.5])
    with pytest.raises(BadEvent, match="after it was sent"):
        NaiveBayes(half_life="1d").learn_one({"colour": "red"}, "a", t=time.time() + 1e6)


def test_a_commit_writes_only_what_changed():
    driver = Driver(Settings(**COLOURS, half_life=1))
    driver.run(Trainer, [{"colour": n, "y": "a"} for n in range(2000)], time=0)
    (delta,) = driver.run(Trainer, [{"colour": 7, "y": "a"}], time=70_000).outputs
    assert len(delta.value) < 1500


@pytest.mark.parametrize("flips", [False, True])
def test_drift_is_a_rise_in_the_error(flips, caplog):
    chance, driver = random.Random(1), Driver(Settings(**COLOURS))
    for step in range(60):
        colours = chance.choices("ab", k=50)
        rule = {"a": "b", "b": "a"} if flips and step >= 50 else {"a": "a", "b": "b"}
        labels = [rule[c] if chance.random() < 0.9 else chance.choice("ab") for c in colours]
        driver.run(Trainer, [{"colour": c, "y": y} for c, y in zip(colours, labels)])
    drift = driver.store().quality.report()["drift"]
    assert bool(drift["alerts"]) == ("Drift" in caplog.text) == flips
    assert not flips or drift["last"]["error_after"] > 0.3 > drift["last"]["error_before"]


def test_the_clock_turns_back_through_a_thousand_times():
    examples = [({"colour": n % 3}, n % 7 < 3) for n in range(1500)]
    model, clean = (trained(e, half_life=30) for e in (examples, examples[:500]))
    for number, (x, y) in enumerate(examples[500:], 501):
        model.unlearn_one(x, y, t=number)
    assert model.predict_proba_one({"colour": 1}) == clean.predict_proba_one({"colour": 1})
