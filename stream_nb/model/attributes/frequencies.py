"""Smoothed relative frequencies: the likelihood of a category, a bin or a word."""

from collections.abc import Iterable, Sequence
from math import inf, log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_nb.model.attributes.base import Flags, Floats
from stream_nb.model.counts import ByClass, Label, Table


def log_frequencies(
    table: Table, key: str, classes: Sequence[Label], alpha: float
) -> list[float] | None:
    """log P(v|c) = log (n(a,v,c) + alpha) / (n(a,c) + alpha K); None if v was never seen."""
    row = table.rows.get(key)
    return None if row is None else log_shares(row, table.totals, len(table.rows), classes, alpha)


def log_shares(
    row: ByClass, totals: ByClass, distinct: int, classes: Sequence[Label], alpha: float
) -> list[float]:
    logs = []
    for label in classes:
        total = totals.get(label, 0) + alpha * distinct
        frequency = (row.get(label, 0) + alpha) / total if total else 1 / distinct
        logs.append(log(frequency) if frequency else -inf)
    return logs


def log_frequencies_column(
    table: Table, keys: Sequence[Any], classes: Sequence[Label], alpha: float
) -> tuple[Floats, Flags]:
    """Works out each distinct key once, so the cost follows the batch and not the model."""
    distinct, codes = factorize(keys)
    logs = [log_frequencies(table, key, classes, alpha) for key in distinct]
    zeros = [0.0] * len(classes)
    matrix = np.array([row or zeros for row in logs]).reshape(-1, len(classes))
    known = np.array([row is not None for row in logs], dtype=bool)
    return matrix.take(codes, axis=0), known.take(codes)


def factorize(keys: Sequence[Any]) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct keys, and the place of each key among them."""
    places = _Places()
    codes = np.fromiter(map(places.__getitem__, keys), np.intp, len(keys))
    return list(places), codes


class _Places(dict[Any, int]):
    def __missing__(self, key: Any) -> int:
        place = self[key] = len(self)
        return place


def describe_frequencies(
    table: Table, keys: Iterable[str], classes: Sequence[Label], alpha: float
) -> dict[str, Any]:
    counts, probabilities = {}, {}
    for key in keys:
        if logs := log_frequencies(table, key, classes, alpha):
            counts[key] = {label: table.rows[key].get(label, 0) for label in classes}
            probabilities[key] = dict(zip(classes, np.exp(logs).tolist()))
    return {"counts": counts, "probabilities": probabilities}
