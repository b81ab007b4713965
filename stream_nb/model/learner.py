"""Counting events, and taking them back."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import combinations, groupby

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.model import forgetting
from stream_nb.model.attributes.base import Attribute, Counted
from stream_nb.model.attributes.category import Discrete
from stream_nb.model.batch import Batch, Values
from stream_nb.model.counts import Counts, Label, Table, add_to
from stream_nb.model.pairs import Pair
from stream_nb.model.schema import MOST_PAIRED, Schema


class Learner:
    """An event's `time` matters only if the schema has a half-life."""

    def __init__(self, schema: Schema, counts: Counts | None = None) -> None:
        self.schema = schema
        self.counts = Counts() if counts is None else counts
        self._half_life = schema.half_life
        self.attributes: dict[str, Attribute] = {}
        self.paired: list[str] = []
        self.pairs: list[Pair] = []
        self._counted: dict[str, Counted] = {}
        self._most_rows: dict[str, int] = {}
        self.add_attributes(schema.attributes)

    def add_attributes(self, attributes: Mapping[str, Attribute]) -> None:
        """The library's attributes come and go with its events."""
        aode = self.schema.model == "aode"
        if paired := [n for n, kind in attributes.items() if aode and isinstance(kind, Discrete)]:
            self._pair_up({*self.paired, *paired})
        self.attributes.update(attributes)
        self._count(attributes, self.schema.limits.values)

    def remove_attribute(self, name: str) -> None:
        del self.attributes[name], self._counted[name]
        self._pair_up(set(self.paired) - {name})

    def _pair_up(self, names: set[str]) -> None:
        if len(names) > MOST_PAIRED:
            raise BadEvent("too-large", f"aode takes up to {MOST_PAIRED} categories")
        self.paired = sorted(names)
        self.pairs = [Pair(*both) for both in combinations(self.paired, 2)]
        share = self.schema.limits.pairs // max(1, len(self.pairs))
        self._count({pair.name: pair for pair in self.pairs}, share)

    def _count(self, counted: Mapping[str, Counted], most_rows: int) -> None:
        self._counted.update(counted)
        self._most_rows.update(dict.fromkeys(counted, most_rows))
        self.counts.merge(Counts(tables=defaultdict(Table, {name: Table() for name in counted})))

    def learn_one(self, values: Values, label: Label, time: float = 0.0) -> None:
        counts = self.counts
        if label not in counts.classes:
            self._admit_class(label, len(counts.classes))
        counts.revision += 1
        add_to(counts.classes, label, 1)
        if self.pairs:
            values = self._with_pairs(values)
        for name, value in values.items():
            if value is not None:
                table = counts.tables[name]
                for key, amount in self._counted[name].cells(value):
                    if key in table.rows or len(table.rows) < self._most_rows[name]:
                        table.add(key, label, amount)
                    else:
                        table.over_limit += amount
        if self._half_life:
            forgetting.add_weights(counts, self._admitted(values), label, time, self._half_life)
            forgetting.note_times(counts.times, [time])

    def unlearn_one(self, values: Values, label: Label, time: float = 0.0) -> Counts:
        """Returns what changed. If the counts cannot hold the event, raises and changes nothing."""
        delta = self._undoing(self._with_pairs(values), label, time)
        self.counts.merge(delta)
        eras = [(self.counts.eras.get(era), change) for era, change in delta.eras.items()]
        outlives_its_class = label not in self.counts.classes and any(
            weights and label in weights.classes for weights, _ in eras
        )
        if outlives_its_class or not all(
            self._is_possible(counts, change, label)
            for counts, change in [(self.counts, delta), *eras]
            if counts
        ):
            self.counts.merge(delta, -1)
            raise _never_learned()
        return delta

    def learn(self, batch: Batch) -> tuple[Counts, dict[int, BadEvent]]:
        """As `learn_one` and `unlearn_one` would, in order. Gives the change and the refusals."""
        if not any(batch.retractions):
            return self._learn_all(batch)
        delta, refused = Counts(), dict[int, BadEvent]()
        for retracts, run in groupby(range(batch.size), batch.retractions.__getitem__):
            rows = list(run)
            if not retracts:
                change, errors = self._learn_all(batch.select(rows))
                delta.merge(change)
                refused |= {rows[place]: error for place, error in errors.items()}
                continue
            for row in rows:
                time = batch.times[row] if batch.times else 0.0
                try:
                    delta.merge(self.unlearn_one(batch.values(row), batch.labels[row], time))
                except BadEvent as error:
                    refused[row] = error.with_traceback(None)
        return delta, refused

    def _learn_all(self, batch: Batch) -> tuple[Counts, dict[int, BadEvent]]:
        if refused := self._refuse_excess_classes(batch):
            batch = batch.select([row for row in range(batch.size) if row not in refused])
        delta = Counts(dict(Counter(batch.labels)), classes_full=bool(refused))
        columns = batch.columns
        pairs = {p.name: list(zip(columns[p.first], columns[p.second])) for p in self.pairs}
        for name, column in (columns | pairs).items():
            known, change = self.counts.tables[name].rows, delta.tables[name]
            room = self._most_rows[name] - len(known)
            for (key, label), amount in self._counted[name].tally(column, batch.labels).items():
                if key not in known and key not in change.rows:
                    if room <= 0:
                        change.over_limit += amount
                        continue
                    room -= amount != 0
                change.add(key, label, amount)
        self.counts.merge(delta)
        if self._half_life:
            self.counts.merge(weights := self._weights_of(batch, self._half_life))
            delta.merge(weights)
        return delta, refused

    def _weights_of(self, batch: Batch, half_life: float) -> Counts:
        delta = Counts(times=dict(self.counts.times))
        for row, (label, time) in enumerate(zip(batch.labels, batch.times, strict=True)):
            increments = self._admitted(self._with_pairs(batch.values(row)))
            forgetting.add_weights(delta, increments, label, time, half_life)
        forgetting.note_times(delta.times, batch.times)
        delta.merge(Counts(times=self.counts.times), -1)
        return delta

    def _with_pairs(self, values: Values) -> Values:
        return values | {p.name: (values.get(p.first), values.get(p.second)) for p in self.pairs}

    def _admitted(self, values: Values) -> list[forgetting.Increment]:
        """What an event that was just learned added, leaving out what was over a limit."""
        tables = self.counts.tables
        return [
            (name, key, amount)
            for name, value in values.items()
            if value is not None
            for key, amount in self._counted[name].cells(value)
            if not tables[name].over_limit or key in tables[name].rows
        ]

    def _undoing(self, values: Values, label: Label, time: float) -> Counts:
        delta, increments = Counts({label: -1}), []
        for name, value in values.items():
            table, change = self.counts.tables[name], delta.tables[name]
            for (key, _), amount in self._counted[name].tally([value], [label]).items():
                if table.over_limit and table.rows.get(key, {}).get(label, 0) < amount:
                    change.over_limit -= amount
                else:
                    change.add(key, label, -amount)
                    increments.append((name, key, amount))
        if self._half_life:
            if not (later := [noted for noted in self.counts.times if noted >= time]):
                raise _never_learned()
            delta.times[min(later)] = -1
            forgetting.add_weights(delta, increments, label, time, self._half_life, sign=-1)
        return delta

    def _is_possible(self, counts: Counts, change: Counts, label: Label) -> bool:
        events = counts.classes.get(label, 0)
        return events >= 0 and all(
            counts.tables[name].over_limit >= 0
            and counted.is_possible(counts.tables[name], change.tables[name].rows, label, events)
            for name, counted in self._counted.items()
        )

    def _refuse_excess_classes(self, batch: Batch) -> dict[int, BadEvent]:
        known = set(self.counts.classes)
        errors = {}
        for label in dict.fromkeys(batch.labels):
            try:
                if label not in known:
                    self._admit_class(label, len(known))
                    known.add(label)
            except BadEvent as error:
                errors[label] = error
        if not errors:
            return {}
        return {row: errors[label] for row, label in enumerate(batch.labels) if label in errors}

    def _admit_class(self, label: Label, known: int) -> None:
        if known >= self.schema.limits.classes:
            self.counts.classes_full = True
            raise BadEvent(
                "too-many-classes",
                f"the label {quoted(label)} would pass the limit of {known:,} classes",
            )


def _never_learned() -> BadEvent:
    return BadEvent("not-learned", "there is no such event in the counts to take back")
