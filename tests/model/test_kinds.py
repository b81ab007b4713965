import math

import numpy as np
import pytest
from river import datasets
from sklearn.datasets import load_wine
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import GaussianNB, MultinomialNB

from stream_nb.model.attributes.text import tokenize
from tests.support.models import counts, trained


def probabilities(model, events):
    return [list(model.predict_proba_one(event).values()) for event in events]


def test_numbers_equal_scikit_learn():
    x, y = load_wine(return_X_y=True)
    events = [dict(enumerate(row)) for row in x]
    ours = probabilities(trained(zip(events, y), alpha=0), events)
    theirs = GaussianNB(var_smoothing=0).fit(x, y).predict_proba(x)
    np.testing.assert_allclose(ours, theirs, atol=1e-6, rtol=0)


def test_text_equals_scikit_learn():
    rng = np.random.default_rng(0)
    words = [f"w{n}" for n in range(60)] + ["Größe", "東京都", "don't"]
    texts = [" ".join(rng.choice(words, rng.integers(1, 20))) for _ in range(300)]
    labels, events = rng.integers(0, 3, 300), [{"t": text} for text in texts]
    attributes = {"t": {"kind": "text", "tokenizer": 1}}
    ours = probabilities(trained(zip(events, labels), attributes=attributes), events)
    bags = CountVectorizer(analyzer=tokenize).fit_transform(texts)
    np.testing.assert_allclose(
        ours, MultinomialNB().fit(bags, labels).predict_proba(bags), atol=1e-9
    )


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Привет, МИР!", ["привет", "мир"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("مرحبا بالعالم", ["مرحبا", "بالعالم"]),
        ("新iPhone发布。好", ["新", "iphone", "发布", "好"]),
        ("สวัสดี", ["สวั", "วัส", "สดี"]),
        ("ＡＢＣ\x00x", ["abc", "x"]),
    ],
)
def test_any_script_is_tokenised(text, tokens):
    assert tokenize(text) == tokens


def test_the_ascii_shortcut_follows_the_general_rule():
    text = "it's a_b c'' 'd 1.5e3 e-mail " + "z" * 200
    assert [*tokenize(text), "é"] == tokenize(text + " é")


@pytest.mark.parametrize("stray", [999999, math.inf, -1e101, 10**400, "NA"])
def test_numbers_out_of_range_count_as_missing(stray):
    options = {"attributes": {"x": {"kind": "number", "range": [0, 120]}}}
    examples = [({"x": 1}, "A"), ({"x": 120}, "B")]
    with_stray = trained([*examples, ({"x": stray}, "A")], **options)
    assert counts(with_stray) == counts(trained([*examples, ({}, "A")], **options))
    assert with_stray.explain({"x": stray}).skipped == ["x"]


@pytest.mark.parametrize("alpha", [0, 1])
def test_no_variance_and_single_examples(alpha):
    model = trained([({"x": 5.0}, "A"), ({"x": 5.0}, "B")], alpha=alpha)
    assert model.explain({"x": 7}).skipped == ["x"]
    model.learn_one({"x": 9.0}, "C")
    assert model.predict_one({"x": 8.9}) == "C"
    assert sum(model.predict_proba_one({"x": 1e100}).values()) == pytest.approx(1)


def test_an_edge_belongs_to_the_bin_above():
    bins = {"x": {"kind": "number", "bins": [10, 20]}}
    model = trained([({"x": 9.9}, "A"), ({"x": 10}, "B"), ({"x": "20"}, "C")], attributes=bins)
    assert [model.predict_one({"x": x}) for x in (-5, 19.9, 1e9)] == ["A", "B", "C"]


def test_a_threshold_decides_for_the_positive_class():
    examples = list(datasets.Phishing().take(200))
    model = trained(examples, positive=True, threshold=0.01)
    shares = [model.predict_proba_one(x)[True] for x, _ in examples]
    assert [model.predict_one(x) for x, _ in examples] == [share >= 0.01 for share in shares]
    assert any(0.01 < share < 0.5 for share in shares)
