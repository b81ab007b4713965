"""The Naive Bayes formula: score(c) = log P(c) + sum over the attributes of log P(value | c)."""

from collections.abc import Sequence
from math import inf, log
from operator import add

import numpy as np

from stream_nb.common.arrays import Flags, Floats
from stream_nb.model.batch import Batch, Values
from stream_nb.model.counts import Counts
from stream_nb.model.learner import Learner
from stream_nb.model.pairs.aode import Aode
from stream_nb.model.pairs.counts import PAIRS, PairCounts
from stream_nb.model.scoring import Scores, normalize, normalize_rows
from stream_nb.model.tables import Label


class Bayes:
    """Scores events until the counts change. It leaves paired attributes to AODE."""

    def __init__(self, learner: Learner, classes: list[Label], alpha: float) -> None:
        counts, unit = learner.counts.current()
        self._learner, self._classes, self._alpha = learner, classes, alpha * unit
        self._prior, self._tables = log_prior(counts, classes), counts.tables
        self._aode = None
        if learner.paired:
            pairs, alone = counts.table(PAIRS, PairCounts), learner.paired_tables(counts, classes)
            self._aode = Aode(pairs, alone, classes, self._prior, self._alpha)

    def probabilities(self, values: Values) -> dict[Label, float]:
        learner, classes, scores = self._learner, self._classes, self._prior
        if self._aode:
            scores = self._aode.score_one(learner.paired_values(values)).tolist()
        # Evidence is added in the same order as for a batch, so that both round alike.
        for name in sorted(values, key=learner.places.__getitem__):
            if (value := values[name]) is None or name in learner.paired:
                continue
            table = self._tables[name]
            if logs := learner.attributes[name].evidence(table, value, classes, self._alpha):
                scores = list(map(add, scores, logs))
        return dict(zip(classes, normalize(scores, self._prior)))

    def score(self, batch: Batch, explain: bool) -> Scores:
        classes, prior = self._classes, self._prior
        used: dict[str, Flags] = {}
        evidence: dict[str, Floats] = {}
        scores = np.tile(prior, (batch.size, 1))
        if self._aode:
            paired = self._learner.paired_columns(batch)
            scores, used, evidence = self._aode.score(paired, batch.size, explain)
        for name, column in batch.columns.items():
            if name not in used:
                attribute, table = self._learner.attributes[name], self._tables[name]
                logs, used[name] = attribute.evidence_column(table, column, classes, self._alpha)
                with np.errstate(over="ignore"):
                    scores += logs
                if explain:
                    evidence[name] = logs
        used = {name: used[name] for name in batch.columns}
        evidence = {name: evidence[name] for name in batch.columns if explain}
        probabilities = normalize_rows(scores, prior)
        return Scores(classes, np.exp(prior), prior, scores, probabilities, used, evidence)


def log_prior(counts: Counts, classes: Sequence[Label]) -> list[float]:
    """log P(c) = log n(c) / n"""
    seen = counts.classes
    total = sum(seen.values())
    return [log(seen[label] / total) if label in seen else -inf for label in classes]
