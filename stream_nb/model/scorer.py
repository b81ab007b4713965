"""The one scorer. Each term's evidence counts as much as its weight says:

score(c) = bias(c) + sum over the terms t of  w_t evidence_t(c)

Trees are one more term, whose weight is already in their leaves.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stream_nb.common.arrays import Floats, all_of, any_of, softmax
from stream_nb.model.batch import Label
from stream_nb.model.evidence import Evidence
from stream_nb.model.scores import Scores
from stream_nb.model.trees import Trees
from stream_nb.model.weights import Weights

_DROWNING = -1e9  # In a lower score, rounding swallows the prior and the other evidence.


Declared = Callable[[str], Sequence[Label]]
"""It gives the classes that a tenant has even without events."""


def weigh(evidence: Evidence, weights: Weights, declared: Declared, explain: bool) -> Scores:
    of_terms, priors = _term_weights(evidence, weights)
    seen = evidence.prior.seen[:, 0]
    biases = _biases(evidence, weights)
    with np.errstate(all="ignore"):
        prior = biases + np.einsum("t,cte->ce", of_terms[priors], evidence.logs[:, priors])
        beside = biases + weights.trees.scores(evidence) if weights.trees else biases
        scores = beside + np.einsum("t,cte->ce", of_terms, evidence.logs)
        known = seen
        if not all_of(seen):
            known = seen | _are_declared(evidence, declared) & seen.any(axis=0)
            # A class that is only declared has its imagined events, and no evidence.
            total = np.logaddexp.reduce(np.where(seen, prior, -np.inf), axis=0)
            events = evidence.events.sum(axis=0) + weights.imagined * seen.sum(axis=0)
            unseen = np.where(known, total + np.log(weights.imagined / events), -np.inf)
            prior, scores = np.where(seen, prior, unseen), np.where(seen, scores, unseen)
        probabilities = softmax(scores, prior)
        if any_of(is_drowned := scores.max(axis=0) < _DROWNING):
            apart = beside + np.einsum("t,cte->ce", of_terms, _less_the_best(evidence))
            mended = softmax(np.where(seen, apart, -np.inf), prior)
            probabilities = np.where(is_drowned, mended, probabilities)
    return Scores(
        evidence.names,
        known.T,
        evidence.events.T,
        (evidence.prior.shares[:, 0] * seen).T,
        prior.T,
        scores.T,
        np.where(known, probabilities, 0.0).T if known is not seen else probabilities.T,
        evidence.used(),
        _by_owner(evidence, of_terms, weights.trees) if explain else {},
        _shown_weights(evidence, of_terms) if explain and not evidence.is_plain else {},
    )


def _less_the_best(evidence: Evidence) -> Floats:
    """The evidence without the part that all classes share, which changes no probability."""
    best = np.where(evidence.prior.seen, evidence.logs, -np.inf).max(axis=0)
    return np.asarray(evidence.logs - np.nan_to_num(best, neginf=0.0))


def _term_weights(evidence: Evidence, weights: Weights) -> tuple[Floats, Any]:
    """The weight of each term, and the places of the priors. Looking them up takes long."""
    cache, terms = evidence.layout.cache, evidence.terms
    found = cache.get(Weights)
    if found is None or found[0] is not weights:
        priors = np.flatnonzero([term.owner is None for term in terms])
        found = cache[Weights] = weights, weights.of_terms(terms), priors
    return found[1], found[2]


def _biases(evidence: Evidence, weights: Weights) -> Any:
    """Only a model without tenants has any."""
    if not weights.biases:
        return 0.0
    return np.array([[weights.biases.get(label, 0.0)] for label in evidence.names[0]])


def _are_declared(evidence: Evidence, declared: Declared) -> Any:
    gather = evidence.lifetime
    if not gather.counts.vocabulary.declared:
        return False
    own = (set(declared(tenant.name)) for tenant in gather.tenants)
    flags = [[name in names for name in row] for names, row in zip(own, gather.names.tolist())]
    return np.array(flags)[evidence.tenant_places].T


def _by_owner(evidence: Evidence, of_terms: Floats, trees: Trees | None) -> dict[str, Floats]:
    sums = evidence.by_owner(of_terms)
    for name, share in trees.shares(evidence).items() if trees else ():
        if name in sums:
            sums[name] = sums[name] + share
    return {name: logs.T for name, logs in sums.items()}


def _shown_weights(evidence: Evidence, of_terms: Floats) -> dict[str, Floats]:
    """One weight for each attribute and pair, where 1 is to take its evidence as it is."""
    sums = dict.fromkeys(evidence.owners, np.zeros(1))
    for term, weight, share in zip(evidence.terms, of_terms.tolist(), evidence.shown_shares()):
        if term.owner is not None:
            sums[term.owner] = sums[term.owner] + share * weight
    return sums
