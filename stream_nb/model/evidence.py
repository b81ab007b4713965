"""A batch's evidence: the value of each term for each class and event."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats, all_of
from stream_nb.model.encoding import Encoded
from stream_nb.model.features import Group, Layout
from stream_nb.model.gather import Gather, RecentGather
from stream_nb.model.gathered import Gathered
from stream_nb.model.lift import Prior
from stream_nb.model.pairs import Pairs
from stream_nb.model.past import Past
from stream_nb.model.terms import Family, terms_of

LEAST_ALPHA = 1e-3  # A weight can do nothing with the infinite evidence of a zero count.
_NO_SHARE = 1e-100

Block = tuple[Floats, Flags | None]
"""The evidence of some terms that follow each other, and which values it holds for."""


class Evidence:
    """It reads the families of terms in turn. With a `past`, an event sees those before it."""

    def __init__(
        self,
        layout: Layout,
        families: tuple[Family, ...],
        encoded: Encoded,
        gather: Callable[[bool], Gather],
        alpha: float,
        imagined: float,
        past: Past | None = None,
    ) -> None:
        """`gather` gives the recent counts, or the lifetime ones. `imagined` smooths the prior."""
        self.layout, self.terms = layout, terms_of(layout, families)
        self._encoded, self._gather, self._past = encoded, gather, past
        self.is_plain = families[0] is Family.PLAIN
        self.lifetime = gather(False)
        self._base = gather(families[0] is not Family.LIFETIME)
        self._base_past = past if self.is_plain else None
        self.tenant_places = encoded.owners
        self.names: Any = self.lifetime.names[encoded.owners]
        """The class at each place, by event and place."""
        self._flags: list[tuple[Sequence[str], Flags]] = []

        with np.errstate(all="ignore"):  # What is not finite is skipped, or rules a class out.
            unaged = self._base_past.without_ages() if self._base_past else None
            self.events = self._events(self.lifetime, unaged)
            """The events that each event's tenant has had of each class, by place and event."""
            self.prior = self._prior(alpha if self.is_plain else max(alpha, LEAST_ALPHA))
            self._groups = self._gathered(self._base, self._base_past)
            blocks = self._likelihoods() if self.is_plain else self._lifts(imagined)
            if Family.LATELY in families:
                blocks = chain(blocks, self._recent_lifts())
            self.logs = self._stacked(blocks)
            """It is indexed by class, term and event."""

    def used(self) -> dict[str, Flags]:
        """For each attribute and pair, the events for which it was evidence."""
        return {name: row for names, flags in self._flags for name, row in zip(names, flags)}

    def values(self, name: str) -> Sequence[Any]:
        return self._encoded.values(name)

    def by_owner(self, weights: Floats) -> dict[str, Floats]:
        """The weighted sum of each attribute's and each pair's terms, by class and event."""
        sums = dict.fromkeys(self.owners, np.zeros(self.logs.shape[::2]))
        for place, (term, weight) in enumerate(zip(self.terms, weights.tolist())):
            if term.owner is not None and weight:
                sums[term.owner] = sums[term.owner] + weight * self.logs[:, place]
        return sums

    @property
    def owners(self) -> list[str]:
        """The attributes in their own order, then the pairs, and the same from recent counts."""
        layout, owners = self.layout, {term.owner for term in self.terms}
        lifetime = [*layout.names, *layout.titles]
        return [n + end for end in ("", Family.LATELY.value) for n in lifetime if n + end in owners]

    def shown_shares(self) -> list[Any]:
        """How much of each term's weight goes into the one weight that its owner is shown with."""
        events, shares = self._weighed.sum(axis=0), dict[str, Any]()
        for (kind, names, _), counts in self._groups:
            shares |= dict.fromkeys(names, kind.shown_shares(counts, events))
        return [
            shares[term.owner].get(term.part, 0.0)
            if term.owner in shares
            else float(term.start > 0 or not term.part)
            for term in self.terms
        ]

    def _events(self, gather: Gather, past: Past | None) -> Floats:
        owners, size = self._encoded.owners, self._encoded.batch.size
        events = gather.events[:, owners]
        if past is None:
            return events
        return past.sums(events, np.broadcast_to(owners, size), np.arange(size), np.ones(size))

    def _prior(self, alpha: float) -> Prior:
        seen, self._weighed = self.events > 0, self.events
        if isinstance(self._base, RecentGather):  # A class that has faded is not ruled out.
            least = 1 / self._base.units.astype(float)[self._encoded.owners]
            self._weighed = np.maximum(self._events(self._base, self._base_past), least) * seen
        shares = np.where(seen, self._weighed / self._weighed.sum(axis=0), _NO_SHARE)
        return Prior(shares[:, None], seen[:, None], alpha)

    def _gathered(self, gather: Gather, past: Past | None) -> list[tuple[Group, Gathered]]:
        return [(g, Gathered(gather, self._encoded, g.names, past)) for g in self.layout.groups]

    def _pairs(self, groups: Sequence[tuple[Group, Gathered]]) -> Pairs:
        return Pairs(self.layout, [(group, counts) for group, counts in groups if group.is_paired])

    def _noted(self, names: Sequence[str], used: Flags) -> Flags:
        self._flags.append((names, used))
        return used

    def _likelihoods(self) -> Iterator[Block]:
        prior = self.prior
        yield np.log(prior.shares * prior.seen), None
        for (kind, names, is_paired), counts in self._groups:
            if not is_paired:
                logs, used = kind.likelihoods(counts, prior.alpha)
                yield logs, self._noted(names, used)
        if self.layout.paired:
            pairs = self._pairs(self._groups)
            yield pairs.aode(prior), self._noted(self.layout.paired, pairs.alone.known)

    def _lifts(self, imagined: float) -> Iterator[Block]:
        prior, events = self.prior, self._weighed[:, None]
        smoothed = (events + imagined) / (events.sum(axis=0) + imagined * prior.seen.sum(axis=0))
        yield np.log(smoothed), None
        for (kind, names, _), counts in self._groups:
            lifts, used = kind.lifts(counts, prior)
            self._noted(names, used)
            yield from ((logs, used) for logs in lifts)
            present = events if kind.has_words else counts.totals()
            yield prior.log_lift_of_presence(present, events), used
        if self.layout.pairs:
            logs, used = self._pairs(self._groups).lifts(prior)
            yield logs, self._noted(self.layout.titles, used)

    def _recent_lifts(self) -> Iterator[Block]:
        """What is skipped in the lifetime counts is skipped here too."""
        gather, used = self._gather(True), list(self._flags)
        lifts = self.prior.log_lift(self._events(gather, self._past)[:, None])
        yield lifts, None
        prior = Prior(self.prior.shares * np.exp(lifts), self.prior.seen, self.prior.alpha)
        groups = self._gathered(gather, self._past)
        for (group, lifetime), (_, recent), (_, flags) in zip(self._groups, groups, used):
            yield from ((logs, flags) for logs in group.kind.recent_lifts(lifetime, recent, prior))
        if self.layout.pairs:
            yield self._pairs(groups).lifts(prior)[0], used[-1][1]
        for names, flags in used:
            self._noted([name + Family.LATELY.value for name in names], flags)

    def _stacked(self, blocks: Iterator[Block]) -> Floats:
        logs, start = np.empty((self.lifetime.width, len(self.terms), self._encoded.batch.size)), 0
        for block, used in blocks:
            stop = start + (1 if used is None else len(used))
            logs[:, start:stop] = block
            if used is not None and not all_of(used):
                np.copyto(logs[:, start:stop], 0.0, where=~used)
            start = stop
        if not (self.is_plain or all_of(self.prior.seen)):
            np.copyto(logs, 0.0, where=~self.prior.seen)
        return logs
