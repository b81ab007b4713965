"""Learning events into counts, and taking them back, within the schema's limits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, groupby
from typing import Any

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.model.attributes import Attribute
from stream_nb.model.batch import Batch, Values
from stream_nb.model.counts import Counts
from stream_nb.model.pairs.combinations import Pair
from stream_nb.model.pairs.counts import PAIRS, PairCounts
from stream_nb.model.schema import MOST_PAIRED, Schema
from stream_nb.model.tables import Label

Refusals = dict[int, BadEvent]
"""Why some events of a batch were not learned, by their row."""


class Learner:
    """Knows which tables the counts have, and what an event adds to each."""

    def __init__(self, schema: Schema, counts: Counts | None = None) -> None:
        self.schema = schema
        self.counts = schema.new_counts() if counts is None else counts
        self.attributes: dict[str, Attribute] = {}
        self.places: dict[str, int] = {}
        """The place of each attribute, in the order in which they were added."""
        self.paired: list[str] = []
        """The attributes that take part in `pairs`."""
        self.pairs: list[Pair] = []
        self.add_attributes(schema.attributes)

    def add_attributes(self, attributes: Mapping[str, Attribute]) -> None:
        """Adds attributes. In Python, these may be some that the schema does not declare."""
        if paired := [name for name, kind in attributes.items() if self.schema.pairs_up(kind)]:
            self._pair_up({*self.paired, *paired})
        self.attributes.update(attributes)
        for name in attributes:
            self.places.setdefault(name, len(self.places))
        self._make_tables(attributes)

    def over(self, counts: Counts) -> "Learner":
        """A learner with the same attributes, for other counts."""
        other = object.__new__(Learner)
        vars(other).update(vars(self), counts=counts)
        other._make_tables(self.attributes)
        return other

    def change_attribute(self, name: str, attribute: Attribute) -> None:
        """Gives an attribute a kind that joins no pairs. The caller has changed its tables."""
        self._pair_up(set(self.paired) - {name})
        self.add_attributes({name: attribute})

    def remove_attribute(self, name: str) -> None:
        del self.attributes[name]
        self.counts.drop_table(name)
        self._pair_up(set(self.paired) - {name})
        self._make_tables({})

    def learn_one(self, values: Values, label: Label, time: float = 0.0) -> None:
        if label not in self.counts.classes:
            self.admit_class(label)
        self.counts.add(self._with_pairs(values), label, time)

    def unlearn_one(self, values: Values, label: Label, time: float = 0.0) -> Counts:
        """Takes an event back and returns the change. It raises if the event was never learned."""
        return self.counts.remove(self._with_pairs(values), label, time)

    def learn(self, batch: Batch) -> tuple[Counts, Refusals]:
        """Does what `learn_one` and `unlearn_one` would do, in order. Returns what changed."""
        if not any(batch.retractions):
            return self._learn_all(batch)
        delta, refused = self.counts.empty(), Refusals()
        for retracts, run in groupby(range(batch.size), batch.retractions.__getitem__):
            rows = list(run)
            if not retracts:
                change, errors = self._learn_all(batch.select(rows))
                delta.merge(change)
                refused |= {rows[place]: error for place, error in errors.items()}
                continue
            for row in rows:
                try:
                    event = batch.values(row), batch.labels[row], batch.time(row)
                    delta.merge(self.unlearn_one(*event))
                except BadEvent as error:
                    refused[row] = error.with_traceback(None)
        return delta, refused

    def counted(self, batch: Batch) -> Counts:
        """What events that were learned have added to the counts."""
        return self.counts.part_of(self._batch_with_pairs(batch))

    def admit_class(self, label: Label, pending: int = 0) -> None:
        """Raises if there is no room for this class, after `pending` other new ones."""
        known = len(self.counts.classes) + pending
        if label not in self.counts.classes and known >= self.schema.limits.classes:
            self.counts.classes_full = True
            raise BadEvent(
                "too-many-classes",
                f"the label {quoted(label)} would pass the limit of {known:,} classes",
            )

    def paired_values(self, values: Values) -> Values:
        return {n: self.attributes[n].pair_values([values.get(n)])[0] for n in self.paired}

    def paired_columns(self, batch: Batch) -> dict[str, Sequence[Any]]:
        """The values with which attributes take part in pairs."""
        columns, missing = batch.columns, [None] * batch.size
        return {n: self.attributes[n].pair_values(columns.get(n, missing)) for n in self.paired}

    def paired_tables(self, counts: Counts, classes: Sequence[Label]) -> dict[str, Any]:
        """The counts of the values with which attributes take part in pairs."""
        return {n: self.attributes[n].pair_table(counts.tables[n], classes) for n in self.paired}

    def _pair_up(self, names: set[str]) -> None:
        if len(names) > MOST_PAIRED:
            raise BadEvent("too-large", f"aode takes up to {MOST_PAIRED} categories")
        self.paired = sorted(names)
        self.pairs = [Pair(*both) for both in combinations(self.paired, 2)]

    def _make_tables(self, attributes: Mapping[str, Attribute]) -> None:
        for name, attribute in attributes.items():
            self.counts.table(name, attribute.table).limit = self.schema.limits.values
        if self.paired:
            table = self.counts.table(PAIRS, PairCounts)
            table.attributes = self.paired
            table.limit = self.schema.limits.pairs // max(1, len(self.pairs))

    def _with_pairs(self, values: Values) -> Values:
        if not self.pairs:
            return values
        return values | {PAIRS: tuple(self.paired_values(values).values())}

    def _batch_with_pairs(self, batch: Batch) -> Batch:
        pairs = {PAIRS: list(zip(*self.paired_columns(batch).values()))} if self.pairs else {}
        return replace(batch, columns=batch.columns | pairs)

    def _learn_all(self, batch: Batch) -> tuple[Counts, Refusals]:
        refused = self.excess_classes(batch)
        delta = self.counts.add_batch(self._batch_with_pairs(batch.without(refused)))
        delta.classes_full = bool(refused)
        return delta, refused

    def excess_classes(self, batch: Batch) -> Refusals:
        """The rows whose class there is no room for, if all rows are learned in order."""
        errors, admitted = {}, 0
        for label in dict.fromkeys(batch.labels):
            try:
                self.admit_class(label, admitted)
                admitted += label not in self.counts.classes
            except BadEvent as error:
                errors[label] = error
        if not errors:
            return {}
        return {row: errors[label] for row, label in enumerate(batch.labels) if label in errors}
