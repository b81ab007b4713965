"""The model: a schema and its counts, which learn events and score them."""

from collections import Counter
from math import inf, log

import numpy as np

from stream_nb.batch import Batch, Values
from stream_nb.counts import Counts, Label, add_to
from stream_nb.errors import BadEvent, quoted
from stream_nb.posterior import Explanation, Scores, Scoring, normalize, normalize_rows
from stream_nb.schema import Schema


class Model:
    def __init__(self, schema: Schema, counts: Counts | None = None) -> None:
        self.schema = schema
        self.counts = Counts() if counts is None else counts
        self.attributes = dict(schema.attributes)
        self._declared = tuple(schema.spellings.values()) if schema.label else schema.classes or ()
        self._value_limit = schema.limits.values

    # Learning

    def learn_one(self, values: Values, label: Label) -> None:
        counts = self.counts
        if label not in counts.classes:
            self._admit_class(label, len(counts.classes))
        add_to(counts.classes, label, 1)
        for name, value in values.items():
            if value is not None:
                table = counts.tables[name]
                for key, amount in self.attributes[name].cells(value):
                    if key in table.rows or len(table.rows) < self._value_limit:
                        table.add(key, label, amount)
                    else:
                        table.over_limit += amount

    def learn(self, batch: Batch) -> tuple[Counts, dict[int, BadEvent]]:
        """Learn as `learn_one` would, in order. Returns what changed, and the rows refused."""
        delta = Counts()
        refused = self._refuse_excess_classes(batch)
        delta.classes_full = bool(refused)
        labels, columns = batch.labels, batch.columns
        if refused:
            kept = [row for row in range(batch.size) if row not in refused]
            labels = [labels[row] for row in kept]
            columns = {name: [column[row] for row in kept] for name, column in columns.items()}

        delta.classes = dict(Counter(labels))
        for name, column in columns.items():
            known, change = self.counts.tables[name].rows, delta.tables[name]
            room = self._value_limit - len(known)
            for (key, label), amount in self.attributes[name].tally(column, labels).items():
                if key not in known and key not in change.rows:
                    if room <= 0:
                        change.over_limit += amount
                        continue
                    room -= amount != 0
                change.add(key, label, amount)
        self.counts.merge(delta)
        return delta, refused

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

    # Scoring

    def classes(self) -> list[Label]:
        """The classes in the order of their names, which is how ties break."""
        seen = self.counts.classes
        return sorted({*seen, *self._declared} if seen and self._declared else seen, key=str)

    def log_prior(self, classes: list[Label]) -> list[float]:
        """log P(c) = log n(c) / n"""
        seen = self.counts.classes
        total = sum(seen.values())
        return [log(seen[label] / total) if label in seen else -inf for label in classes]

    def evidence(
        self, values: Values, classes: list[Label], alpha: float
    ) -> dict[str, list[float]]:
        """log P(value | c) of each attribute that is not skipped."""
        tables, evidence = self.counts.tables, {}
        for name, value in values.items():
            if value is not None and name in tables:
                logs = self.attributes[name].evidence(tables[name], value, classes, alpha)
                if logs:
                    evidence[name] = logs
        return evidence

    def probabilities(self, values: Values, alpha: float) -> dict[Label, float]:
        """P(c | event), in proportion to P(c) times every P(value | c). Empty before learning."""
        classes = self.classes()
        if not classes:
            return {}
        prior = self.log_prior(classes)
        scores = list(map(sum, zip(prior, *self.evidence(values, classes, alpha).values())))
        return dict(zip(classes, normalize(scores, prior)))

    def explain(self, values: Values, scoring: Scoring) -> Explanation:
        classes = self.classes()
        if not classes:
            return Explanation(None, {}, {}, {}, {}, list(self.attributes))
        prior = self.log_prior(classes)
        evidence = self.evidence(values, classes, scoring.alpha)
        scores: list[float] = list(map(sum, zip(prior, *evidence.values())))
        probabilities = normalize(scores, prior)
        return Explanation(
            prediction=classes[scoring.decide(classes, probabilities)],
            probabilities=dict(zip(classes, probabilities)),
            scores=dict(zip(classes, scores)),
            prior=dict(zip(classes, prior)),
            evidence={name: dict(zip(classes, logs)) for name, logs in evidence.items()},
            skipped=[name for name in self.attributes if name not in evidence],
        )

    def score(self, batch: Batch, alpha: float, explain: bool = False) -> Scores:
        """`probabilities` for a whole batch. The model must have learned something."""
        classes = self.classes()
        prior = self.log_prior(classes)
        scores = np.tile(prior, (batch.size, 1))
        used, evidence = {}, {}
        for name, column in batch.columns.items():
            logs, used[name] = self.attributes[name].evidence_column(
                self.counts.tables[name], column, classes, alpha
            )
            with np.errstate(over="ignore"):
                scores += logs
            if explain:
                evidence[name] = logs
        return Scores(classes, prior, scores, normalize_rows(scores, prior), used, evidence)
