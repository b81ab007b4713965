"""Calibrated scores. Each term's evidence counts only as much as its weight says:

score(c) = bias(c) + w0 log P(c) + sum over the terms t of  w_t evidence_t(c)
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf, log

import numpy as np

from stream_nb.common.arrays import Flags, Floats
from stream_nb.model.batch import Batch
from stream_nb.model.calibration.sample import Coverage
from stream_nb.model.calibration.terms import Term, TermReader
from stream_nb.model.running import Past
from stream_nb.model.scoring import Scores, normalize_rows
from stream_nb.model.tables import Label

INITIAL = "initial"
MOST_NUMBERS = 4_000_000
"""The most evidence to read at once. A larger batch is scored in parts."""


@dataclass(frozen=True)
class Weights:
    """One set of weights. A term that it lacks has its starting weight, and a class no bias."""

    id: str = INITIAL
    events: int = 0
    """How many events the sample stood for."""
    terms: dict[str, float] = field(default_factory=dict)
    biases: dict[Label, float] = field(default_factory=dict)
    legacy: bool = False
    """Whether they are from release 1.1, whose terms differ a little. `TermReader` says how."""
    coverage: Coverage | None = None
    """That of the model's sample at the fit. It is None if they came from elsewhere."""

    def of_terms(self, terms: Sequence[Term]) -> Floats:
        return np.array([self.terms.get(term.name, term.start) for term in terms])

    def of_classes(self, classes: Sequence[Label]) -> Floats:
        return np.array([self.biases.get(label, 0.0) for label in classes], float)

    def for_reader(self, reader: TermReader) -> tuple[Floats, Floats, Floats]:
        """The weights of its terms, those of only its priors, and its classes' biases."""
        if reader.weighed[0] is not self:  # Looking them up takes as long as scoring an event.
            of_terms = self.of_terms(reader.terms)
            of_priors = np.where([term.owner is None for term in reader.terms], of_terms, 0.0)
            reader.weighed = self, (of_terms, of_priors, self.of_classes(reader.prior.classes))
        found: tuple[Floats, Floats, Floats] = reader.weighed[1]
        return found

    def of_owners(self, terms: Sequence[Term]) -> dict[str, float]:
        """One weight for each attribute and pair, where 1 is to take its evidence as it is."""
        sums: dict[str, float] = {}
        for term, weight in zip(terms, self.of_terms(terms).tolist()):
            if term.owner is not None:
                sums[term.owner] = sums.get(term.owner, 0.0) + term.shown * weight
        return sums


def score_calibrated(
    reader: TermReader, weights: Weights, batch: Batch, explain: bool, past: Past | None = None
) -> Scores:
    """With a `past`, the batch must be small enough to be read at once."""
    terms, classes, columns = reader.terms, reader.classes, reader.columns
    of_terms, of_priors, biases = weights.for_reader(reader)
    shares, prior = np.zeros(len(classes)), np.full(len(classes), -inf)
    shares[columns], scores = reader.prior.shares, np.empty((batch.size, len(classes)))
    owners = weights.of_owners(terms) if explain else {}
    evidence = {owner: np.zeros_like(scores) for owner in owners}
    used: defaultdict[str, list[Flags]] = defaultdict(list)
    step = batch.size if past else max(1, MOST_NUMBERS // (len(terms) * len(columns)))
    for start in range(0, batch.size, step):
        rows = slice(start, start + step)
        found, flags = reader.read(batch[rows] if batch.size > step else batch, past)
        known = biases + of_priors @ found[:, :, 0]
        if reader.smoothing:  # A class that is only declared has one imagined event, and no more.
            prior[:] = np.logaddexp.reduce(known) + log(reader.smoothing)
        prior[columns], scores[rows] = known, prior
        scores[rows, columns] = np.tensordot(of_terms, found, 1).T + biases
        for name in flags if explain else flags.keys() & batch.columns.keys():
            used[name].append(flags[name])
        for term, weight, logs in zip(terms, of_terms, found) if explain else ():
            if term.owner is not None:
                evidence[term.owner][rows, columns] += weight * logs.T
    whole = {name: np.concatenate(parts) for name, parts in used.items()}
    evidence = {name: logs for name, logs in evidence.items() if name in whole}
    probabilities = normalize_rows(scores, prior.tolist())
    return Scores(classes, shares, prior.tolist(), scores, probabilities, whole, evidence, owners)
