"""Scoring words with many classes needs no matrix of the two, and gives the same answers."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stream_nb.model.calibration.lift import Prior
from stream_nb.model.tables import WordCounts

from stream_nb.model.attributes import Bag, Set, Text
from stream_nb.model.attributes.multinomial import FEW_CLASSES
from stream_nb.model.batch import Batch
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring

words = st.lists(st.sampled_from("abcdefg"), min_size=1, max_size=6)


@settings(max_examples=120)
@given(
    st.lists(st.tuples(words, st.integers(0, FEW_CLASSES + 1)), max_size=30),
    st.lists(st.none() | words, max_size=4),
    st.sampled_from([0.0, 0.1, 1.0]),
    st.sampled_from([2, FEW_CLASSES + 1]),
    st.sampled_from([1, 2**90]),  # a model that forgets has such weights
)
def test_a_column_gives_the_sum_over_each_events_words(examples, values, alpha, width, unit):
    table, classes, alpha = WordCounts(), range(width), alpha * float(unit)
    for value, label in examples:
        for word in value:
            table.increase(word, label, unit)
    for kind in Text(), Bag():
        logs, used = kind.evidence_column(table, values, classes, alpha)
        for row, value in enumerate(values):
            expected = value and kind.evidence(table, value, classes, alpha)
            assert used[row] == bool(expected)
            assert logs[row] == pytest.approx(expected or [0] * width, abs=1e-12)

    shares = np.arange(1, width + 1)
    prior = Prior(classes, shares / shares.sum(), float(unit), alpha)
    (lifts,), _ = Set().log_lifts(table, values, prior)
    for found, value in zip(lifts, values, strict=True):
        expected = prior.log_lift(table.matrix(value or [], classes)).sum(axis=0)
        assert found == pytest.approx(expected, abs=1e-12)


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
        explained = model.explain({"x": vocabulary + learned[7]}, scoring)
        probabilities = model.probabilities({"x": vocabulary + learned[7]}, scoring)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4e6  # one such matrix has 40 MB
    assert explained.prediction == "7"
    assert probabilities == pytest.approx(explained.probabilities)
