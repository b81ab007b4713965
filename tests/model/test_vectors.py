"""The kind `vector`. The property tests over all kinds cover order, batches and unlearning."""

import math

import numpy as np
import pandas as pd
import pytest

from stream_nb import BadEvent, NaiveBayes
from stream_nb.formats.stored.counts import restore_counts, store_counts
from stream_nb.formats.stored.versions import Damaged
from stream_nb.model.attributes import Vector, from_setting
from stream_nb.model.batch import Batch
from stream_nb.model.counts import SUMMED
from stream_nb.model.listing import differences, new_counts
from stream_nb.quality.input_drift import measure_input_drift
from tests.support.models import counts, trained

PLANE = {"e": {"kind": "vector", "size": 2}}
POINTS = [({"e": [0, 0]}, "A"), ({"e": [2, 0]}, "A"), ({"e": [4, 6]}, "B")]


def topics(size, seed, shares=(0.5, 0.5, 0.0)):
    """Embeddings whose 64 numbers are made of only 8, so that they repeat each other."""
    fixed, chance = np.random.default_rng(0), np.random.default_rng(seed)
    means, mixing = fixed.normal(0, 0.6, (3, 8)), fixed.normal(0, 0.1, (8, 64))
    labels = chance.choice(3, size, p=shares)
    vectors = (means[labels] + chance.normal(size=(size, 8))) @ mixing
    return pd.DataFrame({"e": list(vectors)}), pd.Series(labels)


def test_the_evidence_is_a_gaussian_with_one_variance():
    # The mean of all is (2, 2), with a variance of 32 / 3. Within classes, the squares sum to 2.
    variance, means = (2 + 32 / 3) / (3 + 1) / 2, {"A": (4 / 3, 2 / 3), "B": (3, 4)}
    found = trained(POINTS, attributes=PLANE).explain({"e": [1, 1]}).evidence
    expected = {
        label: -math.log(math.tau * variance) - math.dist(mean, (1, 1)) ** 2 / variance / 2
        for label, mean in means.items()
    }
    assert found == {"e": pytest.approx(expected)}


@pytest.mark.parametrize(
    "raw",
    [
        (0.1, 0),
        [0.1, -0.0],
        np.array([0.1, 0], np.float32),
        "[0.1,0]",
        " [1e-1, 0.0] ",
        "{0.1,0}",
        "[0.1\n 0. ]",
        "float16:Zi4AAA==",
    ],
)
def test_every_way_to_write_a_vector_gives_one_value(raw):
    assert Vector(2).read(raw) == "float16:Zi4AAA=="


@pytest.mark.parametrize("raw", [None, [], "", "NA", "[]", math.nan, pd.NA])
def test_a_vector_can_be_missing(raw):
    assert trained(POINTS, attributes=PLANE).explain({"e": raw}).skipped == ["e"]


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ([1, 2, 3], "has 3 numbers, and its size is 2"),
        ("float16:Zi4=", "has 1 numbers"),
        ([1, math.nan], "finite"),
        ("[1, inf]", "finite"),
        ([1, 70_000], "65,504"),
        ([1, 10**400], "finite"),
        ([1, None], "finite"),
        ([[1], [2]], "finite"),
        ("[1 ... 2]", "saved with"),
        ("[1, two]", "not a list of numbers"),
        ("float16:é", "not a list of numbers"),
        (np.ones((2, 2)), "not a list of numbers"),
        (7, "not a list of numbers"),
    ],
)
def test_a_bad_vector_is_refused_and_changes_nothing(raw, message):
    model = trained(POINTS, attributes=PLANE)
    with pytest.raises(BadEvent, match=f"(?s)e: .*{message}"):
        model.learn_one({"e": raw}, "A")
    assert counts(model) == counts(trained(POINTS, attributes=PLANE))


def test_the_size_has_a_limit_at_which_the_sums_are_still_exact():
    with pytest.raises(ValueError, match="from 1 to 8,192"):
        from_setting({"kind": "vector", "size": 8193})
    model = trained([({"e": np.full(8192, -65504.0)}, "A")] * 2)
    cells = {name: n for name, n, _ in differences(counts(model).counts, new_counts())}
    assert cells["the count of e and squares in class 'A'"] == 2 * 8192 * (65504 << 24) ** 2
    assert cells["the count of e and sum 8191 in class 'A'"] == -2 * (65504 << 24)


def test_a_vector_that_was_never_learned_cannot_be_unlearned():
    with pytest.raises(BadEvent, match="no such event"):
        trained(POINTS, attributes=PLANE).unlearn_one({"e": [1, 0]}, "A")


def test_stored_sums_that_lack_an_amount_are_damaged():
    model = trained(POINTS, attributes=PLANE)
    stored = store_counts(counts(model).counts)
    [squares] = [table for table in stored["tables"] if table["part"] == SUMMED]
    squares["amounts"].pop()
    with pytest.raises(Damaged, match="cannot be read"):
        restore_counts(stored, new_counts())


@pytest.mark.parametrize("options", [{}, {"half_life": 500}])
def test_calibration_mends_the_overconfidence_and_survives_an_export(options, tmp_path):
    (X, y), losses = topics(1000, seed=2), []
    for calibrate in (False, True):
        model = NaiveBayes(calibrate=calibrate, **options)
        model.learn_many(*topics(1500, seed=1))
        model.save(tmp_path / "model.json")
        found = NaiveBayes.load(tmp_path / "model.json").predict_proba_many(X)
        assert found.to_numpy() == pytest.approx(model.predict_proba_many(X).to_numpy())
        losses.append(-np.log(found.to_numpy()[range(len(y)), y]).mean())
    assert losses[1] < min(losses[0] / 2, math.log(2) * 0.8)


@pytest.mark.parametrize(("shares", "drifts"), [((0.5, 0.5, 0), False), ((0.1, 0.1, 0.8), True)])
def test_a_new_topic_shows_as_input_drift(shares, drifts):
    (model := NaiveBayes()).learn_many(*topics(3000, seed=1))
    recent = Batch(500, {"e": Vector(64).read_column(list(topics(500, 2, shares)[0]["e"]))})
    assert measure_input_drift(model._model, recent)["attributes"]["e"]["drifting"] is drifts
