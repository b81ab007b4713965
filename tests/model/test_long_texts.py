"""Scoring words with many classes needs no matrix of the two, and gives the same answers."""

import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_nb.model import gathered_words
from stream_nb.model.attributes import Bag, Set, Text
from stream_nb.model.batch import Batch
from stream_nb.model.gather import FEW_CLASSES
from stream_nb.model.lift import Prior
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring

WORDS = "abcdefg"
words = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6)


def log_likelihood(counts, value, alpha, skips_unseen):
    """The textbook's sum for each class, from a matrix of words and classes."""
    known = counts.any(axis=1)
    rows = [WORDS.index(word) for word in value or []]
    rows = [row for row in rows if known[row] or (alpha and known.any() and not skips_unseen)]
    totals = counts.sum(axis=0) + alpha * known.sum()
    with np.errstate(all="ignore"):
        shares = np.where(totals > 0, (counts[rows] + alpha) / totals, 1 / known.sum())
        return np.log(shares).sum(axis=0), bool(rows)


@settings(max_examples=120)
@given(
    st.lists(st.tuples(words, st.integers(0, FEW_CLASSES)), max_size=30),
    st.lists(st.none() | words, min_size=1, max_size=4),
    st.sampled_from([0.0, 0.1, 1.0]),
    st.sampled_from([2, FEW_CLASSES + 1]),
    st.sampled_from([None, 1]),  # A model that forgets has weights past 64 bits.
)
def test_a_column_gives_the_sum_over_each_events_words(examples, values, alpha, width, half_life):
    examples = [(None, c) for c in range(width)] + [(x, y % width) for x, y in examples]
    texts, labels = map(list, zip(*examples))
    model = Model(Schema(attributes={"x": "text"}, half_life=half_life))
    model.learner.learn(Batch(len(texts), {"x": texts}, labels, [0.0] * len(texts)))
    counts = np.zeros((len(WORDS), width))
    for text, label in examples:
        counts[:, label] += [(text or []).count(word) for word in WORDS]
    met = model.of(None).baseline("x").current.at(values)
    shares = np.arange(1, width + 1) / sum(range(width + 1))
    prior = Prior(shares[:, None, None], np.ones((width, 1, 1), bool), alpha)

    with patch.object(gathered_words, "_FEW_CELLS", 0), np.errstate(all="ignore"):
        found = {kind: kind.likelihoods(met, alpha) for kind in (Text(), Bag())}
        (lifts,), _ = Set().lifts(met, prior)
    for row, value in enumerate(values):
        for kind, (logs, used) in found.items():
            expected, is_used = log_likelihood(counts, value, alpha, kind.skips_unseen)
            assert used[0, row] == is_used
            assert logs[:, 0, row] == pytest.approx(expected, abs=1e-12)
        own = counts[[WORDS.index(word) for word in value or []]].T[:, None]
        assert lifts[:, 0, row] == pytest.approx(prior.log_lift(own).sum(axis=(1, 2)), abs=1e-12)


@pytest.mark.parametrize("calibrate", [False, True])
@pytest.mark.parametrize("kind", ["text", {"kind": "text", "ngrams": 2}, "set", "bag"], ids=str)
def test_memory_does_not_follow_words_times_classes(kind, calibrate):
    vocabulary = [f"w{n}" for n in range(5000)]
    model, scoring = Model(Schema(attributes={"x": kind})), Scoring(calibrate=calibrate)
    learned = [vocabulary[label::1000] for label in range(1000)]
    model.learner.learn(Batch(1000, {"x": learned}, list(map(str, range(1000)))))
    batch = Batch(10, {"x": [vocabulary[n::10] for n in range(10)]})
    model.score(batch[:1], scoring)  # loads the libraries

    tracemalloc.start()
    try:
        model.score(batch, scoring, explain=True)
        explained = model.of(None).explain({"x": vocabulary + learned[7]}, scoring)
        probabilities = model.of(None).probabilities({"x": vocabulary + learned[7]}, scoring)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4e6  # one such matrix has 40 MB
    assert explained.prediction == "7"
    assert probabilities == pytest.approx(explained.probabilities)
