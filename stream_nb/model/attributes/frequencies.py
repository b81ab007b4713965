"""Smoothed relative frequencies: the likelihood of a category, a bin or a word."""

from collections.abc import Iterable, Mapping, Sequence
from math import inf, log
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats, factorize
from stream_nb.model.attributes.base import Learned
from stream_nb.model.tables import Frequencies, Label


def log_frequencies(
    table: Frequencies, key: str, classes: Sequence[Label], alpha: float
) -> list[float] | None:
    """log P(v|c) = log (n(a,v,c) + alpha) / (n(a,c) + alpha K); None if v was never seen."""
    row = table.row(key)
    return None if row is None else log_shares(row, table.totals, len(table), classes, alpha)


def log_shares(
    row: Mapping[Label, int],
    totals: Mapping[Label, int],
    distinct: int,
    classes: Sequence[Label],
    alpha: float,
) -> list[float]:
    """For each class, the logarithm of the row's smoothed share of the total."""
    logs = []
    for label in classes:
        total = totals.get(label, 0) + alpha * distinct
        frequency = (row.get(label, 0) + alpha) / total if total else 1 / distinct
        logs.append(log(frequency) if frequency else -inf)
    return logs


def log_frequencies_column(
    table: Frequencies, keys: Sequence[Any], classes: Sequence[Label], alpha: float
) -> tuple[Floats, Flags]:
    """Works out each distinct key once, so the cost follows the batch and not the model."""
    distinct, codes = factorize(keys)
    logs = [log_frequencies(table, key, classes, alpha) for key in distinct]
    zeros = [0.0] * len(classes)
    matrix = np.array([row or zeros for row in logs]).reshape(-1, len(classes))
    known = np.array([row is not None for row in logs], dtype=bool)
    return matrix.take(codes, axis=0), known.take(codes)


def describe_frequencies(
    counts: Frequencies,
    table: Frequencies,
    keys: Iterable[str],
    classes: Sequence[Label],
    alpha: float,
) -> Learned:
    counted, probabilities = {}, {}
    for key in keys:
        if logs := log_frequencies(table, key, classes, alpha):
            counted[key] = {label: counts.count(key, label) for label in classes}
            probabilities[key] = dict(zip(classes, np.exp(logs).tolist()))
    return {"counts": counted, "probabilities": probabilities}
