"""The terms of a calibrated model: the pieces of evidence that each get a weight."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb
from typing import Any, NamedTuple

import numpy as np

from stream_nb.common.arrays import Flags, Floats
from stream_nb.common.errors import BadEvent
from stream_nb.model.attributes import Attribute
from stream_nb.model.batch import Batch
from stream_nb.model.calibration.lift import Prior
from stream_nb.model.learner import Learner
from stream_nb.model.pairs.combinations import Pair
from stream_nb.model.pairs.counts import PAIRS
from stream_nb.model.pairs.lifts import log_lifts_of_pairs
from stream_nb.model.schema import Schema
from stream_nb.model.tables import ByClass, Label, as_matrix

MOST_TERMS = 1000  # fitting costs the cube of their number, and storing the fit its square
_INDEPENDENT_ATTRIBUTES = 5  # until it is fitted, more attributes are taken to repeat each other
LEAST_ALPHA = 1e-3  # a weight can do nothing with the infinite evidence of a zero count


class Term(NamedTuple):
    name: str
    owner: str | None
    """The attribute or pair that it is listed under in an explanation. The prior has none."""
    start: float
    """Its weight before any is fitted."""
    shown: float
    """How much of its weight counts toward the one weight that its owner is shown with."""


def list_terms(attributes: Mapping[str, Attribute], pairs: Sequence[Pair]) -> list[Term]:
    share = min(1.0, _INDEPENDENT_ATTRIBUTES / max(1, len(attributes)))
    terms = [Term("prior", None, 1.0, 0.0)]
    for name, attribute in attributes.items():
        whole = sum(attribute.terms.values())
        for part, start in {**attribute.terms, "present": 0.0}.items():
            terms.append(Term(f"{name}: {part}", name, share * start, (start > 0) / whole))
    return terms + [Term(pair.name, pair.title, 0.0, 1.0) for pair in pairs]


def require_few_terms(attributes: Mapping[str, Attribute], schema: Schema) -> None:
    paired = sum(schema.pairs_up(attribute) for attribute in attributes.values())
    if (terms := len(list_terms(attributes, ())) + comb(paired, 2)) > MOST_TERMS:
        raise BadEvent(
            "too-large",
            f"calibrate learns up to {MOST_TERMS:,} weights, and these attributes and pairs need "
            f"{terms:,}; use fewer attributes, or no pairs",
        )


@dataclass(frozen=True, slots=True)
class Evidence:
    """What each term says about some events."""

    terms: Sequence[Term]
    classes: Sequence[Label]
    logs: Floats
    """By term, class and event."""


class TermReader:
    """Takes the evidence from the counts. It is valid only until they change."""

    def __init__(self, learner: Learner, classes: list[Label], alpha: float) -> None:
        self.classes = classes
        counts, unit = learner.counts.current()
        self.columns = [at for at, label in enumerate(classes) if label in counts.classes]
        """Those of the classes that have events. Any other is only declared, and is ruled out."""
        seen = [classes[at] for at in self.columns]
        events = np.array([counts.classes[label] for label in seen], float)
        self.prior = Prior(seen, events / events.sum(), unit, max(alpha, LEAST_ALPHA) * unit)
        self.terms = list_terms(learner.attributes, learner.pairs)
        self._attributes = learner.attributes
        self._tables: Mapping[str, Any] = counts.tables
        self._presence = {
            name: self._log_lift_of_presence(present, counts.classes)
            for name in self._attributes
            if (present := counts.tables[name].events_by_class()) not in (None, counts.classes)
        }
        self._learner, self._paired = learner, learner.paired_tables(counts, seen)

    def read(self, batch: Batch) -> tuple[Evidence, dict[str, Flags]]:
        """The evidence, and for each attribute and pair the events that it was used for."""
        logs = np.zeros((len(self.terms), len(self.prior.classes), batch.size))
        logs[0] = np.log(self.prior.shares)[:, None]
        used, at = {}, 1
        for name, attribute in self._attributes.items():
            if (column := batch.columns.get(name)) is not None:
                lifts, used[name] = attribute.log_lifts(self._tables[name], column, self.prior)
                for index, lift in enumerate(lifts, at):
                    logs[index] = lift.T
                if name in self._presence:
                    logs[at + len(lifts)] = np.outer(self._presence[name], used[name])
            at += len(attribute.terms) + 1
        if at < len(self.terms):
            pairs, columns = self._tables[PAIRS], self._learner.paired_columns(batch)
            logs[at:], in_pairs = log_lifts_of_pairs(pairs, self._paired, columns, self.prior)
            used |= {term.owner or "": flags for term, flags in zip(self.terms[at:], in_pairs)}
        return Evidence(self.terms, self.prior.classes, logs), used

    def _log_lift_of_presence(self, present: Any, events: ByClass) -> Floats:
        """What it says that an attribute has a value, beside what it would say to have none.

        A missing value thus needs no evidence of its own, and is skipped as in a plain model.
        """
        missing = {label: max(0, n - present.get(label, 0)) for label, n in events.items()}
        lifts = self.prior.log_lift(as_matrix([present, missing], self.prior.classes))
        difference: Floats = lifts[0] - lifts[1]
        return difference
