"""Smoothed relative frequencies: the likelihood of a category, a bin or a word."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf, log

import numpy as np

from stream_nb.common.arrays import Floats, Indices
from stream_nb.model.attributes.base import Learned
from stream_nb.model.tables import Frequencies, Label, as_matrix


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


def log_shares_matrix(
    counts: Floats, totals: Floats, distinct: int | Indices, alpha: float
) -> Floats:
    """Does what `log_shares` does, for many rows at once."""
    totals = totals + alpha * distinct
    with np.errstate(divide="ignore", invalid="ignore"):
        logs: Floats = np.log(np.where(totals > 0, (counts + alpha) / totals, 1 / distinct))
    return logs


def smoothing(
    table: Frequencies, classes: Sequence[Label], alpha: float
) -> Callable[[Floats], Floats]:
    """The function from rows of this table to their `log_frequencies`."""
    totals = as_matrix([table.totals], classes)
    return lambda counts: log_shares_matrix(counts, totals, max(1, len(table)), alpha)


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
