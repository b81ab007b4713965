"""From log scores to probabilities, a decision and its explanation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from math import exp, inf
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, ValidationError, field_validator, model_validator

from stream_nb.common.arrays import Flags, Floats, Indices
from stream_nb.common.errors import summarize
from stream_nb.common.strict import Strict
from stream_nb.common.times import has_unit, seconds_of
from stream_nb.common.values import ClassName, canonical
from stream_nb.model.tables import Label

_TIE = 1e-12  # probabilities this close differ only by rounding


def normalize(scores: Sequence[float], prior: Sequence[float]) -> list[float]:
    """Probabilities in proportion to exp(score); the prior if every class is ruled out."""
    top = max(scores)
    if top == -inf:
        return normalize(prior, prior)
    odds = [exp(score - top) for score in scores]
    total = sum(odds)
    return [share / total for share in odds]


def normalize_rows(scores: Floats, prior: Sequence[float]) -> Floats:
    by_class = np.ascontiguousarray(scores.T)  # NumPy reduces short rows slowly
    by_class = np.where(by_class.max(axis=0) == -inf, np.array(prior)[:, None], by_class)
    odds = np.exp(by_class - by_class.max(axis=0))
    probabilities: Floats = (odds / odds.sum(axis=0)).T
    return probabilities


class Scoring(Strict):
    """Settings that turn counts into answers. They change freely, without retraining."""

    alpha: Annotated[float, Field(ge=0, le=1e12)] = 1.0
    positive: ClassName | None = None
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    calibrate: bool = False
    """Weigh each piece of evidence by how well it has predicted so far."""
    abstain_below: Annotated[float, Field(ge=0, le=1)] | None = None
    """Predict nothing unless some class has this probability."""
    label_delay: float | str | None = None
    """How long after its event a label comes. Without a time field, a bare number counts events."""

    @field_validator("label_delay")
    @classmethod
    def _check_delay(cls, delay: float | str | None) -> float | str | None:
        try:
            return delay and (delay if has_unit(delay) and seconds_of(delay) else seconds_of(delay))
        except ValidationError as error:
            raise ValueError(summarize(error)) from None

    @model_validator(mode="after")
    def _check_threshold(self) -> Self:
        if self.threshold is not None and self.positive is None:
            raise ValueError("a threshold needs `positive`, the class that it applies to")
        return self

    def positive_place(self, classes: Sequence[Label]) -> int | None:
        if self.positive is None:
            return None
        if self.positive in classes:
            return classes.index(self.positive)
        names = list(map(canonical, classes))
        return names.index(wanted) if (wanted := canonical(self.positive)) in names else None

    def decide(self, classes: Sequence[Label], probabilities: Sequence[float]) -> int:
        """Return the prediction's index: `positive` from `threshold` up, else the likeliest."""
        if self.threshold is not None and (place := self.positive_place(classes)) is not None:
            if probabilities[place] >= self.threshold - _TIE:
                return place
            probabilities = [-1.0 if at == place else p for at, p in enumerate(probabilities)]
        enough = max(probabilities) - _TIE
        return next(at for at, p in enumerate(probabilities) if p >= enough)

    def decide_rows(self, classes: Sequence[Label], probabilities: Floats) -> Indices:
        merits = np.array(probabilities.T, order="C")
        if self.threshold is not None and (place := self.positive_place(classes)) is not None:
            merits[place] = np.where(merits[place] >= self.threshold - _TIE, 2.0, -1.0)
        places: Indices = (merits >= merits.max(axis=0) - _TIE).argmax(axis=0)
        return places

    def abstains(self, highest: Any) -> Any:
        """Whether the highest probability is too low to answer. It may be an array of them."""
        return highest < (self.abstain_below or 0.0) - _TIE

    def predict(self, probabilities: Mapping[Any, float], unmet: float = 0.0) -> Any:
        """The predicted class, or None if there is no model or it abstains."""
        classes, shares = list(probabilities), list(probabilities.values())
        if not classes or self.abstains(max(shares) * (1 - unmet)):
            return None
        return classes[self.decide(classes, shares)]


@dataclass(frozen=True, slots=True)
class Explanation:
    """A prediction and its reasons. For each class, `prior` plus all `evidence` is its score.

    The scores, prior and evidence are natural logarithms, and -inf where a class is ruled out.
    """

    prediction: Any
    probabilities: dict[Any, float]
    scores: dict[Any, float]
    prior: dict[Any, float]
    evidence: dict[str, dict[Any, float]]
    skipped: list[str]
    weights: dict[str, float] = field(default_factory=dict)
    """In a calibrated model: the weight by which each piece of evidence was multiplied."""

    def ranked(self) -> list[Any]:
        """The classes: the predicted one, and then the others from the likeliest down."""
        return sorted(self.scores, key=lambda c: (c != self.prediction, -self.scores[c]))


@dataclass(frozen=True, slots=True)
class Scores:
    """A scored batch. Each matrix has a row for each event and a column for each class."""

    classes: list[Label]
    shares: Floats
    """The probability P(c) of each class."""
    prior: list[float]
    """The part of each score that is the same for all events."""
    scores: Floats
    probabilities: Floats
    used: dict[str, Flags]
    evidence: dict[str, Floats]
    """What each attribute added to the scores. It is kept only if explanations were asked for."""
    weights: dict[str, float] = field(default_factory=dict)
    """The weight of each piece of evidence. It is kept only to explain a calibrated model."""
    unmet: float | Floats = 0.0
    """The chance that an event's class is none of these."""
    names: Sequence[Sequence[Label]] = ()
    """Where the events are of several tenants: each one's classes. `classes` then numbers them."""

    @property
    def sureness(self) -> Floats:
        """For each event, what `abstain_below` is compared with."""
        highest: Floats = self.probabilities.max(axis=1)
        return highest * (1 - self.unmet)

    def indices_of(self, labels: Sequence[Label]) -> Indices:
        """The column of each label, or -1 for a class that the model does not know."""
        indices = {label: index for index, label in enumerate(self.classes)}
        return np.fromiter(map(indices.get, labels, repeat(-1)), np.intp, len(labels))

    def select(self, rows: Sequence[int]) -> "Scores":
        """The probabilities of some events, without their evidence."""
        shares = self.shares[rows] if self.shares.ndim == 2 else self.shares
        picked = self.scores[rows], self.probabilities[rows]
        return Scores(self.classes, shares, self.prior, *picked, {}, {}, unmet=self.unmet)
