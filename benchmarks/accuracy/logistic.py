"""Logistic regression on a stream's embeddings, retrained each time the data has grown."""

import json
import math

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.accuracy.boosting import GROWTH
from benchmarks.accuracy.grading import Run

_STRENGTHS = (10, 30, 100, 300)


def logistic(stream):
    if not stream.has_embeddings:
        return None
    vectors = np.array([json.loads(row["embedding"]) for row in stream.rows])
    labels, answers = np.array(stream.labels, object), [{}] * stream.quarter
    best = min(_STRENGTHS, key=lambda c: _loss(c, vectors[: len(answers)], labels[: len(answers)]))
    while (done := len(answers)) < len(labels):
        model = _fitted(best, vectors[: stream.known[done]], labels[: stream.known[done]])
        found = model.predict_proba(vectors[done : math.ceil(done * GROWTH)])
        answers += [dict(zip(model.classes_, row)) for row in found.tolist()]
    return Run(answers, f"C = {best}")


def _fitted(strength, vectors, labels):
    return LogisticRegression(C=strength, max_iter=500).fit(vectors, labels)


def _loss(strength, vectors, labels):
    """On the last fifth, after learning the rest."""
    cut = len(labels) * 4 // 5
    model = _fitted(strength, vectors[:cut], labels[:cut])
    return -np.log(model.predict_proba(vectors[cut:])[labels[cut:, None] == model.classes_]).sum()
