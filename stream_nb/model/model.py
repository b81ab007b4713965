"""The model: counts that learn, and the two ways to score with them, plain or calibrated."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stream_nb.model.batch import Batch, Values
from stream_nb.model.bayes import Bayes
from stream_nb.model.calibration.sample import Sample
from stream_nb.model.calibration.terms import TermReader
from stream_nb.model.calibration.weights import Weights, score_calibrated
from stream_nb.model.counts import Counts
from stream_nb.model.learner import Learner
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Explanation, Scores, Scoring
from stream_nb.model.tables import Label


class Model:
    """Scores events with the counts that its `learner` keeps, and perhaps with weights."""

    learner_kind = Learner

    def __init__(self, schema: Schema, counts: Counts | None = None) -> None:
        self.schema = schema
        self.learner = self.learner_kind(schema, counts)
        self.sample, self.weights = Sample(schema), Weights()
        self.counts, self.attributes = self.learner.counts, self.learner.attributes
        self.declared = tuple(schema.spellings.values()) if schema.label else schema.classes or ()
        self._cache: dict[tuple[Any, ...], Any] = {}

    def of(self, tenant: str | None) -> "Model":
        """The model that scores this tenant's events. Without tenants, it is this one."""
        return self

    def split(self, batch: Batch) -> Iterator[tuple["Model", Sequence[int], Batch]]:
        """Each model that scores some of these events, with their rows and those events."""
        yield self, range(batch.size), batch

    @property
    def unmet(self) -> float:
        """The chance that a tenant's next event is of a class that it has not had yet.

        It is Good and Turing's estimate. A tenant is small for long, so it abstains by this too.
        """
        seen = self.counts.classes
        if not self.schema.tenant or (self.declared and len(seen) == len(self.declared)):
            return 0.0
        return (list(seen.values()).count(1) + 1) / (self.counts.events + 2)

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
        return self._bayes(scoring.alpha).probabilities(values)

    def score(self, batch: Batch, scoring: Scoring, explain: bool = False) -> Scores:
        """Scores a whole batch. Before anything is learned, the scores have no classes."""
        if not (self.counts.classes and batch.size):
            nothing, unused = np.zeros((batch.size, 0)), np.zeros(batch.size, bool)
            return Scores(
                [], np.zeros(0), [], nothing, nothing, dict.fromkeys(batch.columns, unused), {}
            )
        if scoring.calibrate:
            scores = score_calibrated(self.term_reader(scoring.alpha), self.weights, batch, explain)
        else:
            scores = self._bayes(scoring.alpha).score(batch, explain)
        return replace(scores, unmet=unmet) if (unmet := self.unmet) else scores

    def explain(self, values: Values, scoring: Scoring) -> Explanation:
        names = [name for name in self.attributes if name in values or name in self.learner.paired]
        scored = self.score(Batch.of([values], names), scoring, explain=True)
        classes = scored.classes
        probabilities = dict(zip(classes, scored.probabilities[0].tolist()))
        used = {name for name, flags in scored.used.items() if flags[0]}
        return Explanation(
            prediction=scoring.predict(probabilities, self.unmet),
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

    def copy(self) -> "Model":
        """A model with equal counts and an equal sample, which can change apart from this one."""
        other = type(self)(self.schema, self.counts.empty())
        other.learner.add_attributes(self.attributes)
        other.counts.merge(self.counts)
        other.sample.merge(self.sample)
        return other

    def term_reader(self, alpha: float) -> TermReader:
        reader: TermReader = self._cached(TermReader, alpha, self.weights.legacy)
        return reader

    def _bayes(self, alpha: float) -> Bayes:
        bayes: Bayes = self._cached(Bayes, alpha)
        return bayes

    def _cached(self, kind: Any, *options: Any) -> Any:
        """Makes a scorer of this kind, or reuses the last one if the counts have not changed."""
        if (key := (self.counts.revision, kind, *options)) not in self._cache:
            self._cache = {key: kind(self.learner, self.classes(), *options)}
        return self._cache[key]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cache": {}}
