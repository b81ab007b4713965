"""Weights say how much each term counts. Plain Naive Bayes gives each of its terms 1."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.model.batch import Label
from stream_nb.model.sample import Coverage
from stream_nb.model.schema import Schema
from stream_nb.model.terms import Family, Term, fitted_families, prior_name
from stream_nb.model.trees import Trees

INITIAL = "initial"


@dataclass(frozen=True)
class Weights:
    """One set of weights. A term that it lacks has its starting weight, and a class no bias."""

    id: str = INITIAL
    events: int = 0
    """How many events the sample stood for."""
    terms: dict[str, float] = field(default_factory=dict)
    biases: dict[Label, float] = field(default_factory=dict)
    imagined: float = 1.0
    """The prior is smoothed with so many imagined events of each class."""
    coverage: Coverage | None = None
    """That of the model's sample at the fit. It is None if they came from elsewhere."""
    trees: Trees | None = None

    def families(self, schema: Schema) -> tuple[Family, ...]:
        """The families of terms that these weights are for: those whose prior they name."""
        named = tuple(family for family in Family if prior_name(family) in self.terms)
        return named or fitted_families(schema)

    def renamed(self, class_of: Callable[[Label], Label | None]) -> "Weights":
        """These weights for classes with new names. Of merged classes, one keeps its part."""
        labels = [*self.biases, *(self.trees.classes if self.trees else ())]
        names = {label: label for label in labels}
        for label in names:
            if (name := class_of(label)) is not None and name not in names.values():
                names[label] = name
        if all(old == new for old, new in names.items()):
            return self
        biases = {names[label]: bias for label, bias in self.biases.items()}
        return replace(self, biases=biases, trees=self.trees and self.trees.renamed(names))

    def of_terms(self, terms: Sequence[Term]) -> Floats:
        return np.array([self.terms.get(term.name, term.start) for term in terms])


PLAIN = Weights(terms={prior_name(Family.PLAIN): 1.0}, imagined=0.0)
