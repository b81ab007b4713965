"""The terms of a calibrated model: the pieces of evidence that each get a weight."""

from collections.abc import Iterator, Mapping
from math import comb
from typing import Any, NamedTuple

import numpy as np

from stream_nb.common.arrays import Flags, Floats
from stream_nb.common.errors import BadEvent
from stream_nb.model.attributes import Attribute
from stream_nb.model.attributes.base import SCALED
from stream_nb.model.batch import Batch
from stream_nb.model.calibration.lift import Prior
from stream_nb.model.learner import Learner
from stream_nb.model.pairs.counts import PAIRS, PairCounts
from stream_nb.model.pairs.lifts import log_lifts_of_pairs, recent_lifts_of_pairs
from stream_nb.model.running import NoPast, Past
from stream_nb.model.schema import Schema
from stream_nb.model.tables import Label, as_matrix

MOST_TERMS = 1000  # A fit's time grows with the square of their number.
LEAST_ALPHA = 1e-3  # A weight can do nothing with the infinite evidence of a zero count.
LATELY = ", lately"
"""It ends the name of evidence that comes from the recent counts."""
_INDEPENDENT_ATTRIBUTES = 5  # Until there is a fit, more attributes are taken to repeat each other.


class Term(NamedTuple):
    name: str
    owner: str | None
    """The attribute or pair that it is listed under in an explanation. The prior has none."""
    start: float
    """Its weight before any is fitted."""
    shown: float = 0.0
    """How much of its weight counts toward the one weight that its owner is shown with."""


def require_few_terms(attributes: Mapping[str, Attribute], schema: Schema) -> None:
    """The limit leaves out the terms that only vary another: scaled, falling and recent ones."""
    parts = [part for attribute in attributes.values() for part in (*attribute.terms, "present")]
    paired = sum(schema.pairs_up(attribute) for attribute in attributes.values())
    terms = 1 + sum(not part.endswith((SCALED, "fall")) for part in parts) + comb(paired, 2)
    if terms > MOST_TERMS:
        raise BadEvent(
            "too-large",
            f"calibrate learns up to {MOST_TERMS:,} weights, and these attributes and pairs need "
            f"{terms:,}; use fewer attributes, or no pairs",
        )


class TermReader:
    """Takes each term's evidence from the counts. It is valid only until they change.

    With a half-life, the lifetime counts and the recent ones each give terms. For the weights of
    release 1.1, which are `legacy`, only the recent counts do, and the prior is not smoothed.
    """

    def __init__(
        self, learner: Learner, classes: list[Label], alpha: float, legacy: bool = False
    ) -> None:
        self.classes, self._learner, self._alpha = classes, learner, max(alpha, LEAST_ALPHA)
        self._recent, self._unit = learner.counts.current()
        counts, unit = (self._recent, self._unit) if legacy else (learner.counts, 1.0)
        self.has_recent = learner.schema.is_timed and not legacy
        self.columns = [at for at, label in enumerate(classes) if label in counts.classes]
        """The places of the classes that have events. Any other class is only declared."""
        seen = [classes[at] for at in self.columns]
        events = np.array([counts.classes[label] for label in seen], float)
        self.prior = Prior(seen, events / events.sum(), unit, self._alpha * unit)
        self.smoothing = 0.0 if legacy else 1 / max(1, counts.events + len(seen))
        """The share that one imagined event of each class has in the prior."""
        self._smoothed = self.prior.shares if legacy else (events + 1) * self.smoothing
        self.tables: Mapping[str, Any] = counts.tables
        self._presence = {
            name: self.prior.log_lift_of_presence(as_matrix([present], seen)[0], events)
            for name in learner.attributes
            if (present := counts.tables[name].events_by_class()) not in (None, counts.classes)
        }
        self._paired = learner.paired_tables(counts, seen)
        self.terms = list(self._list_terms(counts.events, legacy))
        self.weighed: tuple[object, Any] = None, None
        """The weights that it was last used with, and what they are for its terms."""
        self._titles = [pair.title for pair in learner.pairs]

    def read(self, batch: Batch, past: Past | None = None) -> tuple[Floats, dict[str, Flags]]:
        """The evidence by term, class and event, and the events that each owner was used for.

        With a `past`, the recent evidence of each event includes the events before it.
        """
        logs = np.zeros((len(self.terms), len(self.prior.classes), batch.size))
        logs[0] = np.log(self._smoothed)[:, None]
        used, at, learner = {}, 1, self._learner
        for name, attribute in learner.attributes.items():
            if (column := batch.columns.get(name)) is not None:
                lifts, used[name] = attribute.log_lifts(self.tables[name], column, self.prior)
                for index, lift in enumerate(lifts, at):
                    logs[index] = lift.T
                if name in self._presence:
                    logs[at + len(lifts)] = np.outer(self._presence[name], used[name])
            at += len(attribute.terms) + 1
        if learner.pairs:
            given = self.tables[PAIRS], self._paired, learner.paired_columns(batch), self.prior
            logs[at : at + len(learner.pairs)], in_pairs = log_lifts_of_pairs(*given)
            at += len(learner.pairs)
            used.update(zip(self._titles, in_pairs))
        if self.has_recent:
            self._read_recent(batch, past or NoPast(self.prior.classes, self._unit), logs[at:])
            for term, found in zip(self.terms[at + 1 :], logs[at + 1 :]):
                owner = term.owner or ""
                if (lifetime := used.get(owner.removesuffix(LATELY))) is not None:
                    used[owner] = lifetime
                    found *= lifetime  # What is skipped must not move the score.
        return logs, used

    def _read_recent(self, batch: Batch, past: Past, logs: Floats) -> None:
        learner, recent, classes = self._learner, self._recent, self.prior.classes
        events = past.sums(as_matrix([recent.classes], classes), np.ones(batch.size))
        logs[0] = (lifts := self.prior.log_lift(events)).T
        prior, at = Prior(classes, self.prior.shares * np.exp(lifts), 1.0, self._alpha), 1
        for name, attribute in learner.attributes.items():
            if (column := batch.columns.get(name)) is not None:
                tables = self.tables[name], recent.tables[name]
                for index, lift in enumerate(
                    attribute.recent_lifts(*tables, column, prior, past), at
                ):
                    logs[index] = lift.T
            at += len(attribute.recent_terms)
        if learner.pairs:
            pairs, alone = recent.table(PAIRS, PairCounts), learner.paired_tables(recent, classes)
            logs[at:] = recent_lifts_of_pairs(
                pairs, alone, learner.paired_columns(batch), prior, past
            )

    def _list_terms(self, events: int, legacy: bool) -> Iterator[Term]:
        attributes, pairs = self._learner.attributes, self._learner.pairs
        share = min(1.0, _INDEPENDENT_ATTRIBUTES / max(1, len(attributes))) / (1 + self.has_recent)
        yield Term("prior", None, 1.0)
        for name, attribute in attributes.items():
            shown = attribute.shown_shares(self.tables[name], events)
            starts = attribute.legacy_terms if legacy else attribute.terms
            for part, start in {**starts, "present": 0.0}.items():
                yield Term(f"{name}: {part}", name, share * start, shown.get(part, 0.0))
        yield from (Term(pair.name, pair.title, 0.0, 1.0) for pair in pairs)
        if self.has_recent:
            yield Term("prior" + LATELY, None, 1.0)
            for name, attribute in attributes.items():
                for part, start in attribute.recent_terms.items():
                    yield Term(f"{name}: {part}{LATELY}", name + LATELY, share * start, start > 0)
            yield from (Term(pair.name + LATELY, pair.title + LATELY, 0.0, 1.0) for pair in pairs)
