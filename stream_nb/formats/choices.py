"""Which class each prediction of a batch names, and which classes it lists."""

import numpy as np

from stream_nb.common.arrays import Floats, Indices
from stream_nb.model.scoring import Scores, Scoring
from stream_nb.model.tables import Label

ABSTAINED = -1


def predicted_columns(scores: Scores, scoring: Scoring) -> Indices:
    """For each event the column of its predicted class, or `ABSTAINED`."""
    winners = scoring.decide_rows(scores.classes, scores.probabilities)
    if scoring.abstain_below:
        winners[scoring.abstains(scores.probabilities.max(axis=1))] = ABSTAINED
    return winners


def predicted_classes(scores: Scores, winners: Indices) -> list[Label | None]:
    names = [*scores.classes, None]  # the last is at the index ABSTAINED
    return list(map(names.__getitem__, winners.tolist()))


def listed_columns(probabilities: Floats, winners: Indices, top: int) -> Indices:
    """Each event's likeliest columns, in order. A winner that is not among them goes last.

    >>> listed_columns(np.array([[0.1, 0.3, 0.6]] * 2), np.array([2, 0]), top=2).tolist()
    [[2, 1], [2, 0]]
    """
    listed: Indices = np.argsort(-probabilities, axis=1, kind="stable")[:, :top]
    left_out = (winners != ABSTAINED) & (listed != winners[:, None]).all(axis=1)
    listed[left_out, -1] = winners[left_out]
    return listed
