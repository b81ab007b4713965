"""Smoothed relative frequencies: the likelihood of a category, a bin or a word."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.model.attributes.base import Learned
from stream_nb.model.attributes.shift import Baseline


def log_shares(counts: Floats, totals: Floats, distinct: Any, alpha: float) -> Floats:
    """log P(v|c) = log (n(a,v,c) + alpha) / (n(a,c) + alpha K), with 1 / K for 0 / 0."""
    totals = totals + alpha * distinct
    shares = (counts + alpha) / totals
    logs: Floats = np.log(shares if alpha else np.where(totals > 0, shares, 1 / distinct))
    return logs


def frequency_table(
    names: Sequence[str], counts: Floats, logs: Floats, classes: Sequence[Any]
) -> Learned:
    """A table for people, from counts and log shares that are indexed by class and name."""

    def by_name(figures: Any) -> dict[str, dict[Any, Any]]:
        return {name: dict(zip(classes, row)) for name, row in zip(names, figures.T.tolist())}

    return {"counts": by_name(counts.astype(int)), "probabilities": by_name(np.exp(logs))}


def describe_values(baseline: Baseline, values: list[str], alpha: float) -> Learned:
    """Describes these values or words, all of which were counted."""
    counts, current = baseline.counts.at(values), baseline.current.at(values)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = log_shares(current.own, current.totals(), current.distinct(), alpha)
    return frequency_table(values, counts.own[:, 0], logs[:, 0], baseline.classes)
