"""Calibrated scores. Each term's evidence counts only as much as its weight says:

score(c) = bias(c) + w0 log P(c) + sum over the terms t of  w_t evidence_t(c)
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf

import numpy as np

from stream_nb.common.arrays import Flags, Floats
from stream_nb.model.batch import Batch
from stream_nb.model.calibration.terms import Evidence, Term, TermReader
from stream_nb.model.scoring import Scores, normalize_rows
from stream_nb.model.tables import Label

INITIAL = "initial"
_MOST_NUMBERS = 4_000_000  # of evidence at once; a larger batch is scored in parts


@dataclass(frozen=True)
class Weights:
    """A term that is not listed has its starting weight, and a class that is not has no bias."""

    id: str = INITIAL
    events: int = 0
    """How many they were fitted on."""
    terms: dict[str, float] = field(default_factory=dict)
    biases: dict[Label, float] = field(default_factory=dict)

    def of_terms(self, terms: Sequence[Term]) -> Floats:
        return np.array([self.terms.get(term.name, term.start) for term in terms])

    def of_classes(self, classes: Sequence[Label]) -> Floats:
        return np.array([self.biases.get(label, 0.0) for label in classes], float)

    def distance(self, other: "Weights") -> float:
        """The largest change of any weight or bias."""
        changes = [abs(w - other.terms.get(name, 0.0)) for name, w in self.terms.items()]
        changes += [abs(b - other.biases.get(label, 0.0)) for label, b in self.biases.items()]
        return max(changes, default=0.0)

    def of_owners(self, terms: Sequence[Term]) -> dict[str, float]:
        """One weight for each attribute and pair, where 1 is to take its evidence as it is."""
        sums: dict[str, float] = {}
        for term, weight in zip(terms, self.of_terms(terms).tolist()):
            if term.owner is not None:
                sums[term.owner] = sums.get(term.owner, 0.0) + term.shown * weight
        return sums


def score_calibrated(
    reader: TermReader, weights: Weights, batch: Batch, explain: bool
) -> tuple[Scores, Evidence]:
    """The scores, and the evidence of the batch's first events, to fit the weights on."""
    terms, classes, columns = reader.terms, reader.classes, reader.columns
    of_terms, biases = weights.of_terms(terms), weights.of_classes(reader.prior.classes)
    shares, prior = np.zeros(len(classes)), np.full(len(classes), -inf)
    shares[columns] = reader.prior.shares
    prior[columns] = biases + of_terms[0] * np.log(reader.prior.shares)
    scores = np.full((batch.size, len(classes)), -inf)
    owners = weights.of_owners(terms) if explain else {}
    evidence = {owner: np.zeros_like(scores) for owner in owners}
    used: dict[str, Flags] = {}

    step = max(1, _MOST_NUMBERS // (len(terms) * len(columns)))
    for start in range(0, max(1, batch.size), step):
        rows = slice(start, start + step)
        found, flags = reader.read(batch[rows] if batch.size > step else batch)
        scores[rows, columns] = np.tensordot(of_terms, found.logs, 1).T + biases
        if start:
            used = {name: np.concatenate([used[name], flags[name]]) for name in used}
        else:
            first, used = found, flags
        for term, weight, logs in zip(terms, of_terms, found.logs) if explain else ():
            if term.owner is not None:
                evidence[term.owner][rows, columns] += weight * logs.T
    evidence = {name: logs for name, logs in evidence.items() if name in used}
    probabilities = normalize_rows(scores, prior.tolist())
    scored = Scores(classes, shares, prior.tolist(), scores, probabilities, used, evidence, owners)
    return scored, first
