"""The model: counts that learn, a sample, and the weights that it scores with."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags
from stream_nb.common.lazy import lazy
from stream_nb.model.attributes.shift import Baseline
from stream_nb.model.batch import Batch, Label, Values
from stream_nb.model.class_map import ClassMap
from stream_nb.model.counts import Counts
from stream_nb.model.encoding import Encoded
from stream_nb.model.evidence import Evidence
from stream_nb.model.features import Features
from stream_nb.model.gather import Gather, RecentGather
from stream_nb.model.gathered import Gathered
from stream_nb.model.learner import Learner
from stream_nb.model.listing import Listing, new_counts
from stream_nb.model.past import Past
from stream_nb.model.sample import Sample
from stream_nb.model.schema import Schema
from stream_nb.model.scorer import weigh
from stream_nb.model.scores import NO_CLASS, Explanation, Scores, places_among
from stream_nb.model.scoring import Scoring
from stream_nb.model.terms import terms_of
from stream_nb.model.vocabulary import ONLY_TENANT, Tenant
from stream_nb.model.weights import PLAIN, Weights

_MOST_NUMBERS = 2_000_000  # The most evidence to read at once. A larger batch is scored in parts.


def counts_for(schema: Schema) -> Counts:
    """Empty counts. Only labels that are read from a field are compared without their case."""
    return new_counts(schema.declared, schema.half_life, ignores_case=bool(schema.label))


class Model:
    """It holds the counts of all tenants. `of` gives the model as one of them sees it."""

    def __init__(self, schema: Schema, counts: Counts | None = None) -> None:
        self.schema, self.features = schema, Features(schema)
        self.attributes = self.features.attributes
        self.counts = counts or counts_for(schema)
        self.learner = Learner(self.features, self.counts)
        self.sample, self.weights = Sample(schema), Weights()
        self.class_map = ClassMap()
        """It says under which class `add` counts each label."""
        self._gathers: tuple[Any, dict[bool, Gather]] = None, {}
        self._renamed: tuple[Weights | None, int, Weights] = None, 0, self.weights

    @classmethod
    def summed(
        cls, schema: Schema, blank: Counts, shares: Iterable[Counts], class_map: ClassMap
    ) -> "Model":
        """The model that serves the sum of these shares."""
        model = cls(schema, blank)
        model.class_map = class_map
        for share in shares:
            model.add(share)
        return model

    def add(self, change: Counts, factor: int = 1) -> None:
        """Follows a change to one of the shares that this model is the sum of."""
        self.counts.merge(self.class_map.applied_to(change), factor)

    def erase(self, tenant: str, share: Counts, shares: Iterable[Counts]) -> None:
        """Erases a tenant from one of the shares."""
        erased = share.erase(tenant)
        self._gathers = None, {}
        if not self.schema.is_timed:
            self.add(erased, -1)
            return
        self.counts.erase(tenant)  # Its clock may have to go back, which no subtraction does.
        for other in shares:
            self.add(other.of_tenant(tenant))

    def class_of(self, tenant: str | None, label: Label) -> Label | None:
        """The class that a label is served as, or None if that has retired."""
        tenant = tenant or ONLY_TENANT
        return self.class_map.served(tenant, self.counts.vocabulary.spelled(tenant, label) or label)

    def served(self, batch: Batch) -> Batch:
        """The events under the names that a model from the service has for their classes."""
        if not self.schema.label:
            return batch
        return batch.relabelled(lambda tenant, label: self.class_of(tenant, label) or label)

    def declared(self, tenant: str) -> Sequence[Label]:
        """The declared classes that are still served."""
        served = self.class_map.served
        return [name for name in self.schema.declared if served(tenant, name) == name]

    @property
    def served_weights(self) -> Weights:
        """The weights, whose classes may have been renamed since the fit."""
        vocabulary = self.counts.vocabulary
        if not (vocabulary.ignores_case or self.class_map.tenants):
            return self.weights
        if self._renamed[0] is not self.weights or self._renamed[1] != vocabulary.revision:
            renamed = self.weights.renamed(lambda label: self.class_of(None, label))
            self._renamed = self.weights, vocabulary.revision, renamed
        return self._renamed[2]

    def of(self, tenant: str | None) -> "TenantModel":
        return TenantModel(self, tenant or ONLY_TENANT)

    @property
    def can_run(self) -> bool:
        """Whether running sums can give all its plain evidence."""
        return not any(kind.depends_on_ranks for kind in self.attributes.values())

    def copy(self) -> "Model":
        """A model with equal counts and an equal sample, which shares nothing with this one."""
        other = Model(self.schema)
        other.features.add(self.attributes)
        other.counts.merge(Listing.of(self.counts).counts(other.counts))
        other.sample.merge(self.sample)
        other.weights = self.weights
        return other

    def score(
        self, batch: Batch, scoring: Scoring, explain: bool = False, learned: Flags | None = None
    ) -> Scores:
        """Scores a batch. The events that are flagged as `learned` count for those after them.

        With such flags, the batch must be within `reach`.
        """
        weights = self.served_weights if scoring.calibrate else PLAIN
        step = batch.size if learned is not None or batch.size < 2 else self.reach(batch, weights)
        parts = [batch] if step >= batch.size else batch.in_parts(step)
        evidence = (self.evidence(part, scoring.alpha, weights, learned) for part in parts)
        scores = Scores.joined([weigh(each, weights, self.declared, explain) for each in evidence])
        if not self.schema.tenant:
            return scores.without_unknown_classes()
        return replace(scores, unmet=self._unmet(scores)).without_unknown_classes()

    def evidence(
        self, batch: Batch, alpha: float, weights: Weights, learned: Flags | None = None
    ) -> Evidence:
        """The value of each term that these weights are for."""
        vocabulary = self.counts.vocabulary
        encoded = Encoded(vocabulary, batch, grows=learned is not None)
        past = None if learned is None else self._past(encoded, learned)
        return Evidence(
            self.features.layout(batch.columns),
            weights.families(self.schema),
            encoded,
            lambda is_recent: self._gather(encoded.tenants, is_recent),
            alpha,
            weights.imagined,
            past,
        )

    def reach(self, batch: Batch, weights: Weights, with_past: bool = False) -> int:
        """How many events like these can be scored at once, in bounded memory."""
        layout = self.features.layout(batch.columns)
        numbers = (4 if with_past else 2) * len(terms_of(layout, weights.families(self.schema)))
        numbers += 4 * len(layout.paired) ** 2 if weights is PLAIN else 0
        for kind, names, _ in layout.groups:
            if kind.has_words and with_past:
                texts = batch.columns.get(names[0], ())
                numbers += 4 * sum(map(len, filter(None, texts))) // batch.size
            elif batch.tenants or (with_past and not kind.depends_on_ranks):
                numbers += kind.breadth * len(names)
        classes = self.counts.vocabulary.most_classes + 1
        if with_past:
            classes = max(classes, min(len(set(batch.labels)), self.schema.limits.classes))
        return max(1, _MOST_NUMBERS // (numbers * classes))

    def _gather(self, tenants: Sequence[Tenant], is_recent: bool) -> Gather:
        """It is kept while the counts stay the same, with all that was worked out from it."""
        state = self.counts.revision, self.counts.vocabulary.revision, [t.symbol for t in tenants]
        kept, gathers = self._gathers
        if kept != state:
            _, gathers = self._gathers = state, {}
        is_recent &= self.schema.is_timed
        if is_recent not in gathers:
            gathers[is_recent] = (RecentGather if is_recent else Gather)(self.counts, tenants)
        return gathers[is_recent]

    def _past(self, encoded: Encoded, learned: Flags) -> Past:
        batch, tenants, owners = encoded.batch, encoded.tenants, encoded.owners
        by_event = np.broadcast_to(owners, batch.size)
        classes = zip(by_event[learned].tolist(), compress(batch.labels, learned))
        for owner, label in dict.fromkeys(classes):
            tenants[owner].slot(label)
        places = places_among(self._gather(tenants, False).names[owners], batch.labels)
        ages = np.zeros(batch.size)
        if half_life := self.schema.half_life:
            clocks = (self.counts.clocks.get(tenant.name) for tenant in tenants)
            nows = np.array([clock and clock.now for clock in clocks], float)
            nows[np.isnan(nows)] = min(batch.times)
            ages = (np.array(batch.times) - nows[owners]) / half_life
        return Past(np.where(learned, places, NO_CLASS), ages, owners)

    def _unmet(self, scores: Scores) -> Any:
        """The chance that a tenant's next event is of a class that it has not had yet.

        It is Good and Turing's estimate. A tenant is small for long, so it abstains by this too.
        """
        events = scores.events
        unmet = ((events == 1).sum(axis=1) + 1) / (events.sum(axis=1) + 2)
        if not self.schema.declared:
            return unmet
        return unmet * (scores.known & (events == 0)).any(axis=1)


class TenantModel:
    """One tenant's part of a model, until the counts change. A model without tenants has one."""

    def __init__(self, whole: Model, tenant: str) -> None:
        self.whole, self.tenant = whole, tenant
        self.schema, self.attributes = whole.schema, whole.attributes

    @lazy
    def class_counts(self) -> dict[Label, int]:
        return self.whole.counts.classes_of(self.tenant)

    @property
    def events(self) -> int:
        if self.schema.tenant or self.tenant != ONLY_TENANT:
            return sum(self.class_counts.values())
        return self.whole.counts.events

    @property
    def classes(self) -> list[Label]:
        """The learned and the declared classes, by their names. At first it has none."""
        declared = self.whole.declared(self.tenant) if self.class_counts else ()
        return sorted(dict.fromkeys([*self.class_counts, *declared]), key=str)

    def distinct(self, name: str) -> int:
        """How many values or words of an attribute it knows."""
        return int(self.baseline(name).counts.distinct().sum())

    def score(self, values: Values, scoring: Scoring, explain: bool = False) -> Scores:
        columns = {name: [value] for name, value in values.items()}
        tenants = [self.tenant] if self.schema.tenant else ()
        return self.whole.score(Batch(1, columns, tenants=tenants), scoring, explain)

    def probabilities(self, values: Values, scoring: Scoring) -> dict[Label, float]:
        """P(c | event) for each class. It is empty before anything is learned."""
        scores = self.score(values, scoring)
        return scores.of_one(scores.probabilities)

    def explain(self, values: Values, scoring: Scoring) -> Explanation:
        scores = self.score(values, scoring, explain=True)
        used = {name for name, flags in scores.used.items() if flags[0] and scores.known.any()}
        return Explanation(
            prediction=scoring.predictions(scores)[0],
            probabilities=scores.of_one(scores.probabilities),
            scores=scores.of_one(scores.scores),
            prior=scores.of_one(scores.prior),
            evidence={n: scores.of_one(logs) for n, logs in scores.evidence.items() if n in used},
            skipped=[name for name in self.attributes if name not in used],
            weights={n: float(weight[0]) for n, weight in scores.weights.items() if n in used},
        )

    def gathers(self, classes: Sequence[Label] | None = None) -> tuple[Gather, Gather]:
        """The lifetime counts and those that are scored with, for all classes or for these."""
        counts, classes = self.whole.counts, self.classes if classes is None else classes
        tenants = [counts.vocabulary.tenants.get(self.tenant, counts.vocabulary.nobody)]
        lifetime = Gather(counts, tenants, classes)
        return lifetime, RecentGather(counts, tenants, classes) if counts.half_life else lifetime

    def baseline(self, name: str, classes: Sequence[Label] | None = None) -> Baseline:
        """What was learned of an attribute, for all classes or for these."""
        counts = self.whole.counts
        encoded = Encoded(counts.vocabulary, Batch(0, {}, tenants=[self.tenant]), grows=False)
        lifetime, recent = self._gathers if classes is None else self.gathers(classes)
        plain = Gathered(lifetime, encoded, (name,))
        return Baseline(
            plain,
            plain if recent is lifetime else Gathered(recent, encoded, (name,)),
            self.classes if classes is None else classes,
            self.events,
            float(self._gathers[1].events.sum()),
            counts.refused.get((self.tenant, name), 0),
        )

    @lazy
    def _gathers(self) -> tuple[Gather, Gather]:
        return self.gathers()
