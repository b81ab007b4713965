"""Boosted trees, as one more term. They see what attributes say only beside each other.

Their inputs are each number's value, and the evidence of texts and other large attributes. A
category with few values is put into some arbitrary orders instead: its evidence moves a little with
every event, and values would slip across the trees' edges. Trees hold no value's text.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np

from stream_nb.common.arrays import Floats, Indices, factorize
from stream_nb.common.lazy import lazy
from stream_nb.model.attributes import Attribute, Histogram, Number
from stream_nb.model.attributes.category import Discrete
from stream_nb.model.batch import Label
from stream_nb.model.boosting import Forest, grow
from stream_nb.model.evidence import Evidence

MOST_CLASSES, FEWEST_EVENTS = 10, 200
_FEW_VALUES, _ORDERS = 32, 3


class Input(NamedTuple):
    attribute: str
    source: Literal["number", "order", "evidence"]
    place: int = 0
    """Which order it is, or the place of the class whose evidence it is."""


class Inputs(NamedTuple):
    classes: list[Label]
    listed: list[Input]

    @classmethod
    def of(
        cls, attributes: Mapping[str, Attribute], sizes: Callable[[str], int], classes: list[Label]
    ) -> "Inputs":
        """`sizes` tells how many values an attribute has."""
        listed = []
        for name, kind in sorted(attributes.items()):
            if isinstance(kind, Number | Histogram):
                listed.append(Input(name, "number"))
            elif isinstance(kind, Discrete) and (size := sizes(name)) <= _FEW_VALUES:
                listed += [Input(name, "order", order) for order in range(min(_ORDERS, size - 1))]
            else:  # With two classes, the evidence for one says all.
                places = range(len(classes) == 2, len(classes))
                listed += [Input(name, "evidence", place) for place in places]
        return cls(classes, listed)

    def have_known_places(self) -> bool:
        limits = {"number": 1, "order": _ORDERS, "evidence": len(self.classes)}
        return all(0 <= each.place < limits[each.source] for each in self.listed)

    def table(self, evidence: Evidence) -> Floats:
        """A row for each input, and a column for each event. A value that is skipped is NaN."""
        table = np.full((len(self.listed), evidence.logs.shape[2]), np.nan)
        kinds, used = evidence.layout.features.attributes, evidence.used()
        offered = defaultdict[str, dict[int, Input]](dict)
        for row, each in enumerate(self.listed):
            if each.attribute in used and _offers(kinds[each.attribute], each.source):
                offered[each.source][row] = each
        readers = {"number": _numbers, "order": _orders, "evidence": self._evidence}
        for source, by_row in offered.items():
            inputs = list(by_row.values())
            are_used = [used[each.attribute] for each in inputs]
            table[list(by_row)] = np.where(are_used, readers[source](inputs, evidence), np.nan)
        return table

    def _evidence(self, inputs: list[Input], evidence: Evidence) -> Floats:
        """An attribute's evidence for one class, less its mean over the trees' classes."""
        seen = evidence.prior.seen.sum(axis=(1, 2))
        places = {label: place for place, label in enumerate(evidence.names[0]) if seen[place]}
        kept = [places[label] for label in self.classes if label in places]
        logs = evidence.by_owner(np.array([term.start for term in evidence.terms]))
        rows = np.full((len(inputs), evidence.logs.shape[2]), np.nan)
        for row, (name, _, place) in zip(rows, inputs):
            if (label := self.classes[place]) in places:
                row[:] = logs[name][places[label]] - logs[name][kept].mean(axis=0)
        return rows


@dataclass(frozen=True, eq=False)
class Trees:
    """They add nothing to the score of an event that has no values."""

    inputs: Inputs
    usual: list[float]
    """Each input when its attribute is missing: its median, or no evidence."""
    forest: Forest

    @classmethod
    def grown(
        cls, inputs: Inputs, table: Floats, truths: Indices, importances: Floats
    ) -> tuple["Trees", Floats]:
        """Trees for these events, and each event's term from trees that did not see it."""
        usual = [
            0.0 if each.source == "evidence" else _median(row)
            for each, row in zip(inputs.listed, table)
        ]
        forest, logs = grow(_filled(table, usual), truths, importances, len(inputs.classes))
        trees = cls(inputs, usual, forest)
        return trees, trees._centred(logs)

    @property
    def classes(self) -> list[Label]:
        return self.inputs.classes

    def renamed(self, names: Mapping[Label, Label]) -> "Trees":
        classes = [names[label] for label in self.classes]
        return replace(self, inputs=self.inputs._replace(classes=classes))

    def times(self, weight: float) -> "Trees":
        """Leaves are rounded as they are stored, so that a stored set scores as this one."""
        leaves = (self.forest.leaves * weight).astype(np.float32).astype(float)
        return replace(self, forest=self.forest._replace(leaves=leaves))

    def scores(self, evidence: Evidence) -> Floats:
        """Their part of each score, by class and event."""
        return self._placed(self._logs(self.inputs.table(evidence)), evidence)

    def shares(self, evidence: Evidence) -> dict[str, Floats]:
        """What each attribute's value adds to the `scores`.

        The values are put in one by one. What each adds is the mean over both orders of the names.
        """
        table = self.inputs.table(evidence)
        owners = np.array([each.attribute for each in self.inputs.listed], object)
        names = list(dict.fromkeys(owners[np.unique(self.forest.inputs)]))
        shares: dict[str, Any] = dict.fromkeys(names, 0.0)
        for order in (names, names[::-1]):
            before: Any = 0.0
            shown = np.full(table.shape, np.nan)
            for name in order:
                shown[owners == name] = table[owners == name]
                after = self._logs(shown)
                shares[name], before = shares[name] + (after - before) / 2, after
        return {name: self._placed(logs, evidence) for name, logs in shares.items()}

    @lazy
    def _without_values(self) -> Floats:
        return self.forest.logs(np.array(self.usual)[:, None])

    def _logs(self, table: Floats) -> Floats:
        return self._centred(self.forest.logs(_filled(table, self.usual)))

    def _centred(self, logs: Floats) -> Floats:
        added = logs - self._without_values
        return np.asarray(added - added.mean(axis=0))

    def _placed(self, logs: Floats, evidence: Evidence) -> Floats:
        """A class that has come since the trees were grown gets nothing from them."""
        by_class, nothing = dict(zip(self.inputs.classes, logs)), np.zeros(logs.shape[1])
        placed = np.array([by_class.get(label, nothing) for label in evidence.names[0]])
        return np.asarray(placed * evidence.prior.seen[:, 0])


def _offers(kind: Attribute, source: str) -> bool:
    """In Python an attribute may have come back as another kind since the trees were grown."""
    return source != "number" or isinstance(kind, Number | Histogram)


def _numbers(inputs: list[Input], evidence: Evidence) -> Floats:
    return np.array([evidence.values(each.attribute) for each in inputs], float)


def _orders(inputs: list[Input], evidence: Evidence) -> Indices:
    """Each value's place in an order. Stored trees rest on these, so they never change."""
    names, lines = factorize([each.attribute for each in inputs])
    distinct, codes = factorize(list(chain.from_iterable(map(evidence.values, names))))
    texts = (str(value).encode(errors="replace") for value in distinct)
    digests = b"".join([blake2b(text, digest_size=2 * _ORDERS).digest() for text in texts])
    by_order = np.frombuffer(digests, "<u2").reshape(-1, _ORDERS).T.astype(np.intp)
    orders = np.array([each.place for each in inputs])
    by_input = codes.reshape(len(names), -1)[lines]
    return np.asarray(by_order[orders[:, None], by_input])


def _median(numbers: Floats) -> float:
    present = numbers[~np.isnan(numbers)]
    return float(np.median(present)) if len(present) else 0.0


def _filled(table: Floats, usual: Sequence[float]) -> Floats:
    return np.where(np.isnan(table), np.array(usual)[:, None], table)
