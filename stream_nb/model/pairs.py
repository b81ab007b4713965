"""What pairs of attributes say: as AODE in a plain model, and as lifts in a calibrated one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices
from stream_nb.common.lazy import lazy
from stream_nb.model.attributes.base import AsCategory
from stream_nb.model.attributes.frequencies import log_shares
from stream_nb.model.features import Group, Layout
from stream_nb.model.gathered import Examples, Gathered
from stream_nb.model.lift import Prior, log_ratio
from stream_nb.model.vocabulary import MISSING, Pair

_SHRINKAGE = 20.0  # events; more than for one value, since pairs are many and mostly say nothing


class Pairs:
    """The counts that a batch's pairs of values meet, and those that the values have alone."""

    def __init__(self, layout: Layout, groups: Sequence[tuple[Group, Gathered]]) -> None:
        self._layout, self._groups = layout, groups
        self._counts, self._size = groups[0][1], groups[0][1].encoded.batch.size
        kind_of = layout.features.attributes.__getitem__
        parts = zip(*(g.kind.as_category(c, list(map(kind_of, g.names))) for g, c in groups))
        self.alone = AsCategory(*map(self._joined, parts))

    def lifts(self, prior: Prior) -> tuple[Floats, Flags]:
        """How much more two values say together than they do as independent evidence.

        Alone they predict Q(c), in proportion to P(c) lift(v) lift(w). The pair's lift is
        P(c | v, w) / Q(c), where P(c | v, w) = (n(v,w,c) + m Q(c)) / (n(v,w) + m).
        """
        lifts = np.exp(prior.log_lift(self.alone.own))
        expected = self._of_each(prior.shares * lifts, self._layout.firsts)
        expected = expected * self._of_each(lifts, self._layout.seconds)
        counts = self._together
        if self._are_full.any():  # Partial counts say nothing.
            counts = counts * ~self._of_each(self._are_full, np.arange(len(self._are_full)))
        logs = log_ratio(counts, expected / expected.sum(axis=0), _SHRINKAGE)
        return self._by_event(logs), self._by_event(counts.any(axis=0))

    def aode(self, prior: Prior) -> Floats:
        """Each attribute's evidence by averaged one-dependence estimators (Webb and others 2005).

        Each known value x_i takes a turn as the parent of the others:

            P(c, x) = mean over i of  P(c, x_i) * product over j != i of  P(x_j | c, x_i)

        With s_i the logarithm of a parent's estimate and w_i its share of the mean of n,
        log P(c, x) = sum of w_i (s_i - log(w_i n)). That splits the sum among the attributes.
        """
        known = self.alone.known
        factors = np.where(known[:, None] & known, self._factors(prior), 0.0)
        by_parent = np.where(known, factors.sum(axis=2), -np.inf)
        top = by_parent.max(axis=1, keepdims=True)
        odds = np.where(top == -np.inf, known, np.exp(by_parent - top))
        shares = odds / odds.sum(axis=1, keepdims=True)
        weighted = np.where(shares[:, :, None] > 0, shares[:, :, None] * factors, 0.0)
        spread = np.where(shares > 0, shares * np.log(shares * known.sum(axis=0)), 0.0)
        evidence: Floats = weighted.sum(axis=1) - spread
        return evidence

    def _factors(self, prior: Prior) -> Floats:
        """log P(x_j | c, x_i) by class, i, j and event. Where i = j it is log P(c, x_i) / P(c)."""
        symbols, own, _, totals, distinct = self.alone
        firsts, seconds, each = self._layout.firsts, self._layout.seconds, np.arange(len(symbols))
        parents, children = np.concatenate([firsts, seconds]), np.concatenate([seconds, firsts])
        columns = self._joined([counts.column_symbols for _, counts in self._groups])
        has_both = (symbols[parents] != MISSING) & (symbols[children] != MISSING)
        counts = np.concatenate([self._by_event(self._together)] * 2, axis=1)
        with_child = self._counts.of_rows(symbols[parents], columns[children], has_both)
        if self._are_full.any():  # Those pairs' counts are partial, so they count as independent.
            is_full = np.concatenate([self._are_full] * 2)
            counts = np.where(is_full, own[:, children], counts)
            with_child = np.where(is_full, totals[:, children], with_child)

        factors = np.empty((len(own), len(each), len(each), self._size))
        factors[:, parents, children] = log_shares(
            counts, with_child, distinct[children], prior.alpha
        )
        joint = log_shares(own, totals.sum(axis=0), distinct * prior.seen.sum(axis=0), prior.alpha)
        factors[:, each, each] = np.where(prior.seen, joint - np.log(prior.shares), -np.inf)
        return factors

    @lazy
    def _examples(self) -> Examples | None:
        if self._size == 1:
            return None
        distinct, codes = np.unique(self.alone.symbols, return_inverse=True)
        both = (codes * len(distinct))[self._layout.firsts] + codes[self._layout.seconds]
        return self._counts.examples(both)

    def _of_each(self, array: Any, lines: Indices) -> Any:
        """A line of the array for each pair: for every event, or only for the examples."""
        return self._examples.pick(array, lines) if self._examples else array[..., lines, :]

    def _by_event(self, of_each: Any) -> Any:
        return self._examples.spread(of_each) if self._examples else of_each

    @lazy
    def _together(self) -> Floats:
        firsts = self._of_each(self.alone.symbols, self._layout.firsts)
        seconds = self._of_each(self.alone.symbols, self._layout.seconds)
        if self._examples:
            return self._counts.of_examples(firsts, seconds, self._examples)
        return self._counts.of_rows(firsts, seconds)

    @lazy
    def _are_full(self) -> Flags:
        """Whether each pair has passed its limit, by pair and event."""
        gather, pairs = self._counts.gather, self._layout.pairs
        are_full = np.zeros((len(pairs), len(gather.tenants)), bool)
        if gather.counts.refused:
            owners = {tenant.name: owner for owner, tenant in enumerate(gather.tenants)}
            places = {pair: place for place, pair in enumerate(pairs)}
            for tenant, *names in gather.counts.refused:
                if tenant in owners and len(names) == len(Pair._fields):
                    are_full[places[Pair(*names)], owners[tenant]] = True
        return are_full[:, self._counts.encoded.owners]

    def _joined(self, parts: Sequence[Any]) -> Any:
        """Joins the groups' arrays along the axis of attributes."""
        if len(parts) == 1:
            return parts[0]
        events = max(part.shape[-1] for part in parts)
        return np.concatenate([p.repeat(events // p.shape[-1], axis=-1) for p in parts], axis=-2)
