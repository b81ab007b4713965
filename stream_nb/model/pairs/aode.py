"""Averaged one-dependence estimators (Webb, Boughton and Wang 2005).

Each known value x_i takes a turn as the parent of the others, and the estimates are averaged:

    P(c, x) = mean over i of  P(c, x_i) * product over j != i of  P(x_j | c, x_i)
"""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from math import inf, log
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices
from stream_nb.model.attributes.frequencies import log_shares_matrix
from stream_nb.model.pairs.combinations import Combinations, in_parts, pair_places
from stream_nb.model.pairs.counts import PairCounts
from stream_nb.model.tables import Frequencies, Label, as_matrix


class Aode:
    """Scores the paired attributes. It is valid only until the counts change."""

    def __init__(
        self,
        pairs: PairCounts,
        tables: Mapping[str, Frequencies],
        classes: Sequence[Label],
        prior: Sequence[float],
        alpha: float,
    ) -> None:
        self._pairs, self._tables, self._classes, self._alpha = pairs, tables, classes, alpha
        self._prior = np.array(prior)
        self._seen = self._prior > -inf

    def score_one(self, values: Mapping[str, Any]) -> Floats:
        """Return log P(c, x) for one event. This shortcut leaves rare cases to `score`."""
        tables, classes, alpha = self._tables, self._classes, self._alpha
        known = [(name, value) for name, value in values.items() if value in tables[name]]
        if self._pairs.refused or not (alpha and known and self._seen.all()):
            joint, _, _ = self.score({n: [value] for n, value in values.items()}, 1, explain=False)
            return joint.ravel()
        size, blanks = len(known), [(name, None) for name, _ in known]
        matrix = self._pairs.matrix(known + blanks, *_parents_and_children(size), classes)
        counts, totals = matrix.reshape(2, size, size, -1)
        smoothing = np.array([[alpha * len(tables[name])] for name, _ in known])
        for place, (name, value) in enumerate(known):  # where the child is the parent: P(c, x_i)
            table, other_cells = tables[name], len(tables[name]) * (len(classes) - 1)
            counts[place, place] = [table.count(value, label) for label in classes]
            totals[place, place] = sum(table.totals.values()) + alpha * other_cells
        by_parent = np.log((counts + alpha) / (totals + smoothing)).sum(axis=1)
        return np.asarray(np.logaddexp.reduce(by_parent) - log(size))

    def score(
        self, columns: Mapping[str, Sequence[Any]], size: int, explain: bool
    ) -> tuple[Floats, dict[str, Flags], dict[str, Floats]]:
        """log P(c, x), which values were known and, if asked, the evidence of each."""
        joint = np.empty((size, len(self._classes)))
        known = np.empty((len(columns), size), bool)
        evidence = np.empty((len(columns) if explain else 0, *joint.shape))
        for part in in_parts(size, len(columns) ** 2 * len(self._classes)):
            found = Combinations({name: column[part] for name, column in columns.items()})
            factors, known[:, part] = self._factors(found)
            joint[part] = self._average(factors, known[:, part, None], evidence[:, part])
        return joint, dict(zip(columns, known)), dict(zip(columns, evidence))

    @cached_property
    def _totals(self) -> Floats:
        return as_matrix([table.totals for table in self._tables.values()], self._classes)

    @cached_property
    def _distinct(self) -> Indices:
        return np.array([[len(table) or 1] for table in self._tables.values()])

    def _factors(self, found: Combinations) -> tuple[Floats, Flags]:
        """Return the log factors by parent, child, event and class, and which values are known.

        Where parent and child are one, the factor is P(c, x_i) / P(c). An unknown value's are 1.
        """
        rows = [self._tables[name].row(value) for name, value in found.values]
        known = np.array([row is not None for row in rows])
        alone = as_matrix([row or {} for row in rows], self._classes)
        parents = np.where(known[:, None], self._log_parents(alone, found), 0.0)
        both_known = (known[found.firsts] & known[found.seconds])[:, None]
        children = np.where(both_known, self._log_children(alone, found), 0.0)

        attributes, events = found.codes.shape
        (firsts, seconds), each = pair_places(attributes), np.arange(attributes)
        indices = np.empty((attributes, attributes, events), np.intp)
        indices[firsts, seconds] = found.of_events
        indices[seconds, firsts] = found.of_events + len(found.firsts)
        indices[each, each] = found.codes + 2 * len(found.firsts)
        return np.concatenate([*children, parents]).take(indices, axis=0), known[found.codes]

    def _log_parents(self, alone: Floats, found: Combinations) -> Floats:
        """P(c, v) = (n(a,v,c) + alpha) / (n(a) + alpha K C), with C the classes seen."""
        totals = self._totals.sum(axis=1, keepdims=True)[found.owners]
        cells = self._distinct[found.owners] * self._seen.sum()
        logs = log_shares_matrix(alone, totals, cells, self._alpha)
        return np.where(self._seen, logs - np.where(self._seen, self._prior, 0.0), -inf)

    def _log_children(self, alone: Floats, found: Combinations) -> Floats:
        """P(second | c, first) for each combination, and then P(first | c, second)."""
        rows = found.with_marginals(found.firsts, found.seconds)
        matrix = self._pairs.matrix(found.values, *rows, self._classes)
        matrix = matrix.reshape(3, len(found.firsts), len(self._classes))
        counts, totals = matrix[0], matrix[1:]
        children = np.array([found.seconds, found.firsts])
        if self._pairs.refused:  # those pairs' counts are partial, so assume independence
            full = self._pairs.are_full(found)[:, None]
            counts = np.where(full, alone[children], counts)
            totals = np.where(full, self._totals[found.owners[children]], totals)
        distinct = self._distinct[found.owners[children]]
        return log_shares_matrix(counts, totals, distinct, self._alpha)

    def _average(self, factors: Floats, known: Flags, evidence: Floats) -> Floats:
        """log P(c, x), or the prior if no value is known. Fills `evidence`, unless it is empty."""
        by_parent = np.where(known, factors.sum(axis=1), -inf)
        top, parents = by_parent.max(axis=0), known.sum(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            odds = np.where(top == -inf, known, np.exp(by_parent - top))
            total = odds.sum(axis=0)
            if evidence.size:
                # With w the parents' shares of the mean, log mean(e^s) = sum of w (s - log(w n)).
                shares = odds / total
                evidence[:] = np.where(shares > 0, -shares * np.log(shares * parents), 0.0)
                weighted = np.where(shares[:, None] > 0, shares[:, None] * factors, 0.0)
                evidence += weighted.sum(axis=0)
            joint: Floats = self._prior + np.where(parents, top + np.log(total / parents), 0.0)
        return joint


@cache
def _parents_and_children(size: int) -> tuple[Indices, Indices]:
    """By parent and child, the row of both values; and then the parent's marginal row.

    A row is two places among one event's values followed by their blanks.
    """
    parents, children = np.indices((size, size)).reshape(2, -1)
    is_first = np.tile(parents < children, 2)
    parents, others = np.tile(parents, 2), np.concatenate([children, children + size])
    return np.where(is_first, parents, others), np.where(is_first, others, parents)
