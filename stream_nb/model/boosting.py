"""Gradient boosting of oblivious trees, which ask the same question all across each level.

Such a tree is a few comparisons and one look-up, so it is quick to score and small to store.
No library is used, as none installs on every machine that has only Python: LightGBM and XGBoost
want the system's OpenMP, and scikit-learn has no wheel for musl and no public way to its nodes.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices, softmax

DEPTH = 6
_BINS, _FOLDS = 64, 4
_RATE, _RIDGE = 0.2, 5.0
_MOST_ROUNDS, _PATIENCE = 250, 15
_MOST_SEARCHED = 3000  # events; questions are chosen on a part, and leaves are set by all


class Forest(NamedTuple):
    """Tree t asks whether input `inputs[t, level]` is above `edges[t, level]`."""

    inputs: Indices
    edges: Floats
    leaves: Floats
    """What is added to each class's score, by tree, answers and class. The first class has none."""

    def logs(self, table: Floats) -> Floats:
        """The scores by class and event, for a table with a row for each input."""
        answers = np.zeros((len(self.inputs), table.shape[1]), np.uint8)
        for inputs, edges in zip(self.inputs.T, self.edges.T):
            answers = 2 * answers + (table[inputs] > edges[:, None])
        places = answers + self.leaves.shape[1] * np.arange(len(answers))[:, None]
        by_class = self.leaves.reshape(-1, self.leaves.shape[2]).T
        return np.array([np.zeros(table.shape[1]), *(own.take(places).sum(0) for own in by_class)])


class _Tree(NamedTuple):
    inputs: list[int]
    bins: list[int]
    leaves: Floats
    scores: Floats
    """What all trees up to this one add to the scores, by class and event."""


def grow(
    table: Floats, truths: Indices, importances: Floats, classes: int
) -> tuple[Forest, Floats]:
    """A forest for all these events, and each event's scores from trees that did not see it."""
    edges = np.quantile(table, np.arange(1, _BINS) / _BINS, axis=1, method="lower").T
    bins = np.array([own.searchsorted(row) for own, row in zip(edges, table)])
    folds = list(_folds(truths))
    start = np.log(np.bincount(truths, importances, classes) + 1)[:, None]
    held_out = [_boost(bins, truths, importances * ~held, start) for held in folds]
    events = np.arange(len(truths))
    best, best_loss, rounds = np.zeros((len(start), len(truths))), np.inf, 0
    for done, trees in enumerate(islice(zip(*held_out), _MOST_ROUNDS), 1):
        scores = sum(tree.scores * held for tree, held in zip(trees, folds)) + np.zeros(best.shape)
        loss = float(-np.log(softmax(start + scores, start)[truths, events]) @ importances)
        if loss < best_loss:
            best, best_loss, rounds = scores, loss, done
        elif done - rounds >= _PATIENCE:
            break
    grown = [tree[:3] for tree in islice(_boost(bins, truths, importances, start), rounds)]
    inputs, cuts, leaves = map(np.array, zip(*grown))
    return Forest(inputs, edges[inputs, cuts], leaves[:, :, 1:] - leaves[:, :, :1]), best - best[0]


def _folds(truths: Indices) -> Iterator[Flags]:
    """Each holds a quarter of every class's events, in one stretch, since neighbours are alike."""
    folds = np.empty(len(truths), np.intp)
    for truth, events in enumerate(np.bincount(truths).tolist()):
        folds[truths == truth] = np.arange(events) * _FOLDS // max(1, events)
    return (folds == fold for fold in range(_FOLDS))


def _boost(bins: Indices, truths: Indices, importances: Floats, start: Floats) -> Iterator[_Tree]:
    """Each tree takes a small Newton step on the log loss of those before it."""
    chance = np.random.default_rng(0)
    is_true, seen = truths == np.arange(len(start))[:, None], importances.nonzero()[0]
    scores = np.zeros(is_true.shape)
    while True:
        shares = softmax(start + scores, start)
        slopes, curves = (is_true - shares) * importances, shares * (1 - shares) * importances
        events = chance.permutation(seen)[: min(_MOST_SEARCHED, 2 * len(seen) // 3)]
        offered = chance.permutation(len(bins))[: max(3, len(bins) // 2)]
        searched = slopes[int(len(start) == 2) :, events], curves[:, events].mean(axis=0)
        inputs, cuts = _questions(bins[offered][:, events], *searched)
        answers = np.zeros(len(truths), np.intp)
        for row, cut in zip(offered[inputs], cuts):
            answers = 2 * answers + (bins[row] > cut)
        slope, curve = (_sums(answers, part, 2**DEPTH) for part in (slopes, curves))
        leaves = _RATE * (1 - 1 / len(start)) * slope / (curve + _RIDGE)
        scores = scores + leaves.take(answers, axis=1)
        yield _Tree(offered[inputs].tolist(), cuts, leaves.T, scores)


def _questions(bins: Indices, slopes: Floats, curves: Floats) -> tuple[list[int], list[int]]:
    """For each level, the input and the bin above which it is best to part all leaves so far."""
    inputs, cuts, answers = [], [], np.zeros(bins.shape[1], np.intp)
    amounts = np.tile([*slopes, curves], len(bins))
    cells = bins + _BINS * np.arange(len(bins))[:, None]
    for level in range(DEPTH):
        places = (cells + answers * (len(bins) * _BINS)).ravel()
        sums = _sums(places, amounts, 2**level * len(bins) * _BINS)
        below = sums.reshape(len(amounts), -1, len(bins), _BINS).cumsum(axis=3)
        sides = below[..., :-1], below[..., -1:] - below[..., :-1]
        gains = sum(((side[:-1] ** 2).sum(0) / (side[-1] + _RIDGE)).sum(0) for side in sides)
        row, cut = divmod(int(np.argmax(gains)), _BINS - 1)
        answers = 2 * answers + (bins[row] > cut)
        inputs.append(row)
        cuts.append(cut)
    return inputs, cuts


def _sums(places: Indices, amounts: Sequence[Floats] | Floats, size: int) -> Floats:
    return np.array([np.bincount(places, row, size) for row in amounts], float)
