"""The model: counts that learn, and the two ways to score with them, plain or calibrated."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from stream_nb.model.batch import Batch, Values
from stream_nb.model.bayes import Bayes
from stream_nb.model.calibration.calibration import Calibration
from stream_nb.model.calibration.terms import Evidence, TermReader
from stream_nb.model.calibration.weights import score_calibrated
from stream_nb.model.counts import Counts
from stream_nb.model.learner import Learner
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Explanation, Scores, Scoring
from stream_nb.model.tables import Label

T = TypeVar("T", Bayes, TermReader)


class Model:
    """Scores events with the counts that its `learner` keeps, and perhaps with weights."""

    def __init__(self, schema: Schema, counts: Counts | None = None) -> None:
        self.schema = schema
        self.learner, self.calibration = Learner(schema, counts), Calibration()
        self.counts, self.attributes = self.learner.counts, self.learner.attributes
        self.declared = tuple(schema.spellings.values()) if schema.label else schema.classes or ()
        self._cache: dict[tuple[type, float], Any] = {}
        self._cached_revision = -1

    def classes(self, more: Iterable[Label] = ()) -> list[Label]:
        """The classes, and any `more`, in the order of their names. That is how ties break."""
        seen = self.counts.classes
        return sorted(dict.fromkeys([*seen, *(self.declared if seen else ()), *more]), key=str)

    def probabilities(self, values: Values, scoring: Scoring) -> dict[Label, float]:
        """P(c | event) for each class. It is empty before anything is learned."""
        if not self.counts.classes:
            return {}
        if scoring.calibrate:
            scores = self.score(Batch.of([values], values), scoring)
            return dict(zip(scores.classes, scores.probabilities[0].tolist()))
        return self._derived(Bayes, scoring.alpha).probabilities(values)

    def score(self, batch: Batch, scoring: Scoring, explain: bool = False) -> Scores:
        """Scores a whole batch. Before anything is learned, the scores have no classes."""
        if not self.counts.classes:
            nothing, unused = np.zeros((batch.size, 0)), np.zeros(batch.size, bool)
            return Scores(
                [], np.zeros(0), [], nothing, nothing, dict.fromkeys(batch.columns, unused), {}
            )
        if scoring.calibrate:
            return self._score_calibrated(batch, scoring, explain)[0]
        return self._derived(Bayes, scoring.alpha).score(batch, explain)

    def test(self, batch: Batch, scoring: Scoring) -> Scores:
        """Score labelled events that are about to be learned, and fit the weights on them."""
        if not (scoring.calibrate and self.counts.classes):
            return self.score(batch, scoring)
        scores, evidence = self._score_calibrated(batch, scoring, explain=False)
        self.calibration.observe(evidence, batch.labels)
        return scores

    def explain(self, values: Values, scoring: Scoring) -> Explanation:
        names = [name for name in self.attributes if name in values or name in self.learner.paired]
        scored = self.score(Batch.of([values], names), scoring, explain=True)
        classes = scored.classes
        probabilities = dict(zip(classes, scored.probabilities[0].tolist()))
        used = {name for name, flags in scored.used.items() if flags[0]}
        return Explanation(
            prediction=scoring.predict(probabilities),
            probabilities=probabilities,
            scores=dict(zip(classes, scored.scores[0].tolist())),
            prior=dict(zip(classes, scored.prior)),
            evidence={
                name: dict(zip(classes, logs[0].tolist()))
                for name, logs in scored.evidence.items()
                if name in used
            },
            skipped=[name for name in self.attributes if name not in used],
            weights={name: weight for name, weight in scored.weights.items() if name in used},
        )

    def _score_calibrated(
        self, batch: Batch, scoring: Scoring, explain: bool
    ) -> tuple[Scores, Evidence]:
        reader = self._derived(TermReader, scoring.alpha)
        return score_calibrated(reader, self.calibration.weights, batch, explain)

    def _derived(self, kind: type[T], alpha: float) -> T:
        """Returns a scorer of this kind, which is cached until the counts change."""
        if self._cached_revision != self.counts.revision or (kind, alpha) not in self._cache:
            derived = kind(self.learner, self.classes(), alpha)
            self._cache, self._cached_revision = {(kind, alpha): derived}, self.counts.revision
        found: T = self._cache[kind, alpha]
        return found

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": {}}
