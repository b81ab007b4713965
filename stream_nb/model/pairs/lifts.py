"""What pairs of attributes add to a calibrated model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices
from stream_nb.model.calibration.lift import Prior, log_ratio
from stream_nb.model.pairs.combinations import Combinations, pair_places
from stream_nb.model.pairs.counts import PairCounts
from stream_nb.model.running import Past
from stream_nb.model.tables import Frequencies, as_matrix

_SHRINKAGE = 20.0  # events; more than for one value, since pairs are many and mostly say nothing


def log_lifts_of_pairs(
    pairs: PairCounts,
    tables: Mapping[str, Frequencies],
    columns: Mapping[str, Sequence[Any]],
    prior: Prior,
) -> tuple[Floats, Flags]:
    """How much more two values say together than they do as independent evidence.

    Alone they predict Q(c), in proportion to P(c) lift(v) lift(w). The pair's lift is
    P(c | v, w) / Q(c), where P(c | v, w) = (n(v,w,c) + m Q(c)) / (n(v,w) + m).

    The lifts are by pair, class and event. The flags say, by pair and event, if it has counts.
    """
    found = Combinations(columns)
    alone = as_matrix([tables[name].row(v) or {} for name, v in found.values], prior.classes)
    lifts = np.exp(prior.log_lift(alone))
    expected = prior.shares * lifts[found.firsts] * lifts[found.seconds]
    expected /= expected.sum(axis=1, keepdims=True)
    counts = pairs.matrix(found.values, found.firsts, found.seconds, prior.classes)
    counts[~found.complete | pairs.are_full(found)] = 0.0  # partial counts say nothing
    logs = log_ratio(counts, expected, _SHRINKAGE * prior.unit)
    by_pair = logs.T.take(found.of_events, axis=1).swapaxes(0, 1)
    return by_pair, counts.any(axis=1).take(found.of_events)


def recent_lifts_of_pairs(
    pairs: PairCounts,
    tables: Mapping[str, Frequencies],
    columns: Mapping[str, Sequence[Any]],
    prior: Prior,
    past: Past,
) -> Floats:
    """Does what `log_lifts_of_pairs` does, with recent counts that differ from event to event."""
    found = Combinations(columns)

    def running(stored: Floats, counted: Flags, codes: Indices) -> Floats:
        flat, events = codes.ravel(), np.indices(codes.shape)[1].ravel()
        return past.sums(stored[flat], counted[flat], flat, events).reshape(*codes.shape, -1)

    alone = as_matrix([tables[name].row(v) or {} for name, v in found.values], prior.classes)
    lifts = np.exp(prior.log_lift(running(alone, found.present, found.codes)))
    firsts, seconds = pair_places(len(columns))
    expected = prior.shares * lifts[firsts] * lifts[seconds]
    expected /= expected.sum(axis=2, keepdims=True)
    whole = found.complete & ~pairs.are_full(found)
    stored = pairs.matrix(found.values, found.firsts, found.seconds, prior.classes) * whole[:, None]
    return log_ratio(running(stored, whole, found.of_events), expected, _SHRINKAGE).swapaxes(1, 2)
