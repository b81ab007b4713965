"""What each value of `threshold` or `abstain_below` comes to, and the one that meets a target."""

from dataclasses import dataclass
from math import ceil
from typing import Literal, NamedTuple, TypedDict

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices
from stream_nb.quality.thresholds import CONFIDENCES, THRESHOLDS, TIE, AtThreshold
from stream_nb.quality.trend import ratio

_FEWEST_EVENTS = 100
_FEWEST_PASSED, _MOST_NEEDED = 20, 1000
_FEWEST_FLAGGED = 10


class Target(NamedTuple):
    kind: Literal["precision", "flag"]
    value: float


class Search(TypedDict):
    kind: Literal["precision", "flag"]
    value: float
    outcome: Literal["reached", "unreachable", "too-few"]
    needed: int
    """How many events a cutoff must pick out for its figures to count."""
    at: AtThreshold | None
    """The figures at the cutoff that reaches the target, or else at the one that comes nearest."""


@dataclass(frozen=True)
class Cutoffs:
    """Some events, each with the probability that a cutoff is compared with."""

    probabilities: Floats
    """It is negative for an event that passes no cutoff."""
    hits: Flags
    """Whether the answer is right, if the event passes."""
    is_threshold: bool
    """Whether the cutoff is a `threshold`. The other kind is `abstain_below`."""

    def table(self) -> list[AtThreshold]:
        cutoffs = THRESHOLDS if self.is_threshold else CONFIDENCES
        return list(map(self.at, cutoffs)) if len(self.hits) else []

    def at(self, cutoff: float) -> AtThreshold:
        passes = self.probabilities >= cutoff - TIE
        passed, hits = int(passes.sum()), int(self.hits[passes].sum())
        row = AtThreshold(threshold=cutoff, share=ratio(passed, len(passes)))
        if self.is_threshold:
            row["flagged"], row["precision"] = passed, ratio(hits, passed)
            row["recall"] = ratio(hits, int(self.hits.sum()))
        else:
            row["accuracy"] = ratio(hits, passed)
        return row

    def search(self, target: Target) -> Search:
        is_precision = target.kind == "precision"
        needed = _needed_for(target.value) if is_precision else _FEWEST_FLAGGED
        found = Search(
            kind=target.kind, value=target.value, outcome="too-few", needed=needed, at=None
        )
        events = len(self.hits)
        if not is_precision:
            most = events * target.value
        elif self.is_threshold:
            most = self.hits.sum() / target.value
        else:
            most = events
        if events < _FEWEST_EVENTS or most < needed:
            return found
        cutoffs = _candidates()
        passed = _reaching(self.probabilities, cutoffs)
        if is_precision:
            hits = _reaching(self.probabilities[self.hits], cutoffs)
            best, is_reached = _for_precision(passed, hits, target.value, needed)
        else:
            # Without a positive class, the events to flag are those that get no answer.
            flagged = passed if self.is_threshold else events - passed
            best, is_reached = _for_share(flagged, most)
        found["outcome"] = "reached" if is_reached else "unreachable"
        if best is not None:
            found["at"] = self.at(_plainest(cutoffs[passed == passed[best]]))
        return found


def _needed_for(precision: float) -> int:
    """By the rule of three, it takes 3 / e events without an error to rule out an error rate e."""
    error = max(1 - precision, 3 / _MOST_NEEDED)
    return max(_FEWEST_PASSED, ceil(round(3 / error, 6)))


def _for_precision(
    passed: Indices, hits: Indices, wanted: float, needed: int
) -> tuple[int | None, bool]:
    """The place of the lowest cutoff that is precise enough, or else of the most precise one."""
    judged = np.flatnonzero(passed >= needed)
    if not len(judged):
        return None, False
    precisions = hits[judged] / passed[judged]
    if len(reaching := judged[precisions >= wanted]):
        return int(reaching[0]), True
    return int(judged[precisions.argmax()]), False


def _for_share(flagged: Indices, most: float) -> tuple[int | None, bool]:
    """The place of the cutoff that flags the most within the budget, or else the fewest over it."""
    within = np.where(flagged <= most + TIE, flagged, 0)
    if within.any():
        return int(within.argmax()), True
    over = np.flatnonzero(flagged)
    return (int(over[flagged[over].argmin()]) if len(over) else None), False


def _reaching(probabilities: Floats, cutoffs: Floats) -> Indices:
    return len(probabilities) - np.sort(probabilities).searchsorted(cutoffs - TIE)


def _candidates() -> Floats:
    """Cutoffs of three digits, from the lowest up. They are finer near 0 and near 1."""
    steps = np.outer(10.0 ** -np.arange(3, 12), np.arange(501))
    finer = np.outer(10.0 ** -np.arange(4, 12), np.arange(501, 1000))
    low = np.append(steps, finer)
    return np.unique(np.append(low, 1 - low).round(11))


def _plainest(cutoffs: Floats) -> float:
    """Of cutoffs that do the same, the shortest. The middle is safest as the model learns on."""
    middle = (cutoffs[0] + cutoffs[-1]) / 2

    def awkwardness(cutoff: float) -> tuple[int, float]:
        return len(np.format_float_positional(cutoff, min_digits=1)), abs(cutoff - middle)

    return float(min(cutoffs.tolist(), key=awkwardness))
