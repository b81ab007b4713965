"""Gradient boosting, retrained from scratch each time the data has grown."""

import math
from collections import Counter

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.accuracy.columns import Columns
from benchmarks.accuracy.grading import Run

GROWTH = 1.25
_MOST_CATEGORIES = 255  # its limit; rarer values count as missing
# Its defaults overfit a few thousand rows, so it takes small steps and its size is chosen.
_FIXED = {"learning_rate": 0.05, "l2_regularization": 1.0, "max_features": 0.5, "random_state": 1}
_LEAVES, _MOST_TREES = (4, 8, 16, 31), 500
_HELD_OUT = 0.2


def boosting(stream):
    """scikit-learn's, with its size chosen at each retraining."""

    def fit(columns, table, labels):
        leaves, trees = _best_size(columns, table, labels)
        choice = f"at the last retraining, {trees} trees of {leaves} leaves"
        return _model(columns, leaves, trees).fit(table, labels), choice

    return _retrained(stream, fit)


def lightgbm(stream):
    """LightGBM with its defaults. It is only told which columns are categories."""

    def fit(columns, table, labels):
        categories = list(range(len(columns.categories)))
        return LGBMClassifier(verbose=-1).fit(table, labels, categorical_feature=categories), ""

    return _retrained(stream, fit)


def _retrained(stream, fit):
    columns = Columns(stream)
    if columns.texts:
        return None
    xs, labels = list(map(columns.values, stream.rows)), np.array(stream.labels, object)
    answers = [{}] * stream.quarter  # these are not graded
    while (done := len(answers)) < len(xs):
        known = stream.known[done]
        table = _table(columns, xs[: math.ceil(done * GROWTH)], known)
        model, choice = fit(columns, table[:known], labels[:known])
        answers += _answers(model, model.predict_proba(table[done:]))
    return Run(answers, choice)


def _best_size(columns, table, labels):
    """By the log loss on a random part of the rows known so far."""
    held = np.random.default_rng(1).random(len(labels)) < _HELD_OUT
    losses = {}
    for leaves in _LEAVES:
        model = _model(columns, leaves, _MOST_TREES).fit(table[~held], labels[~held])
        truths = labels[held, None] == model.classes_
        for trees, probabilities in enumerate(model.staged_predict_proba(table[held]), 1):
            losses[leaves, trees] = -np.log(probabilities[truths] + 1e-15).sum()
    return min(losses, key=losses.get)


def _model(columns, leaves, trees):
    return HistGradientBoostingClassifier(
        max_leaf_nodes=leaves,
        max_iter=trees,
        early_stopping=False,
        categorical_features=[True] * len(columns.categories) + [False] * len(columns.numbers),
        **_FIXED,
    )


def _table(columns, xs, known):
    cells = []
    for name in columns.categories:
        commonest = Counter(x.get(name) for x in xs[:known]).most_common(_MOST_CATEGORIES)
        codes = {value: code for code, (value, _) in enumerate(commonest)}
        cells.append([codes.get(x.get(name), np.nan) for x in xs])
    cells += [[x.get(name, np.nan) for x in xs] for name in columns.numbers]
    return np.array(cells, float).T


def _answers(model, probabilities):
    return [dict(zip(model.classes_, row)) for row in probabilities.tolist()]
