"""The model: the Naive Bayes formula over the counts."""

from collections.abc import Mapping, Sequence
from math import inf, log
from operator import add
from typing import Any, NamedTuple

import numpy as np

from stream_nb.common.arrays import Flags, Floats
from stream_nb.model.aode import Aode
from stream_nb.model.batch import Batch, Values
from stream_nb.model.counts import Counts
from stream_nb.model.learner import Learner
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Explanation, Scores, Scoring, normalize, normalize_rows
from stream_nb.model.tables import Label


class _Basis(NamedTuple):
    """What all scores share until the counts change."""

    classes: list[Label]
    prior: list[float]
    tables: Mapping[str, Any]
    alpha: float
    """On the scale of the tables."""
    aode: Aode | None


class Model:
    """Scores events with the counts that its `learner` keeps."""

    def __init__(self, schema: Schema, counts: Counts | None = None) -> None:
        self.schema = schema
        self.learner = Learner(schema, counts)
        self.counts, self.attributes = self.learner.counts, self.learner.attributes
        self._declared = tuple(schema.spellings.values()) if schema.label else schema.classes or ()
        self._cached: tuple[int, float, _Basis] | None = None

    def classes(self) -> list[Label]:
        """The classes in the order of their names, which is how ties break."""
        seen = self.counts.classes
        return sorted({*seen, *self._declared} if seen and self._declared else seen, key=str)

    def remembered_events(self) -> float:
        """The number of events, less what has been forgotten of them."""
        counts, unit = self.counts.current()
        return counts.events / unit

    def probabilities(self, values: Values, alpha: float) -> dict[Label, float]:
        """P(c | event), in proportion to P(c) times every P(value | c). Empty before learning."""
        classes, prior, tables, alpha, aode = self._basis(alpha)
        if not classes:
            return {}
        scores = aode.log_joint(values) if aode else prior
        for name, value in values.items():
            if value is None or (aode and name in aode.names):
                continue
            if logs := self.attributes[name].evidence(tables[name], value, classes, alpha):
                scores = list(map(add, scores, logs))
        return dict(zip(classes, normalize(scores, prior)))

    def score(self, batch: Batch, alpha: float, explain: bool = False) -> Scores:
        """`probabilities` for a whole batch. Before learning there are no classes."""
        classes, prior, tables, alpha, aode = self._basis(alpha)
        if not classes:
            nothing, unused = np.zeros((batch.size, 0)), np.zeros(batch.size, bool)
            return Scores([], [], nothing, nothing, dict.fromkeys(batch.columns, unused), {})
        used: dict[str, Flags] = {}
        evidence: dict[str, Floats] = {}
        scores = np.tile(prior, (batch.size, 1))
        if aode:
            scores, used, evidence = aode.score(batch.columns, explain)
        for name, column in batch.columns.items():
            if name not in used:
                attribute, table = self.attributes[name], tables[name]
                logs, used[name] = attribute.evidence_column(table, column, classes, alpha)
                with np.errstate(over="ignore"):
                    scores += logs
                if explain:
                    evidence[name] = logs
        used = {name: used[name] for name in batch.columns}
        evidence = {name: evidence[name] for name in batch.columns if explain}
        return Scores(classes, prior, scores, normalize_rows(scores, prior), used, evidence)

    def explain(self, values: Values, scoring: Scoring) -> Explanation:
        names = [name for name in self.attributes if name in values or name in self.learner.paired]
        batch = Batch(1, {name: [values.get(name)] for name in names})
        scored = self.score(batch, scoring.alpha, explain=True)
        classes, probabilities = scored.classes, scored.probabilities[0].tolist()
        used = {name for name in names if scored.used[name][0]}
        return Explanation(
            prediction=classes[scoring.decide(classes, probabilities)] if classes else None,
            probabilities=dict(zip(classes, probabilities)),
            scores=dict(zip(classes, scored.scores[0].tolist())),
            prior=dict(zip(classes, scored.prior)),
            evidence={
                name: dict(zip(classes, logs[0].tolist()))
                for name, logs in scored.evidence.items()
                if name in used
            },
            skipped=[name for name in self.attributes if name not in used],
        )

    def _basis(self, alpha: float) -> _Basis:
        if (cached := self._cached) and cached[0] == self.counts.revision and cached[1] == alpha:
            return cached[2]
        classes, (counts, unit), aode = self.classes(), self.counts.current(), None
        prior = log_prior(counts, classes)
        tables: Mapping[str, Any] = counts.tables
        if paired := self.learner.paired:
            pairs = self.learner.pairs
            aode = Aode(tables, counts.classes, paired, pairs, classes, prior, alpha * unit)
        basis = _Basis(classes, prior, tables, alpha * unit, aode)
        self._cached = self.counts.revision, alpha, basis
        return basis

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cached": None}


def log_prior(counts: Counts, classes: Sequence[Label]) -> list[float]:
    """log P(c) = log n(c) / n"""
    seen = counts.classes
    total = sum(seen.values())
    return [log(seen[label] / total) if label in seen else -inf for label in classes]
