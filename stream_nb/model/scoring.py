"""From probabilities to a decision."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, ValidationError, field_validator, model_validator

from stream_nb.common.arrays import Indices
from stream_nb.common.errors import summarize
from stream_nb.common.strict import Strict
from stream_nb.common.times import has_unit, seconds_of
from stream_nb.common.values import ClassName, canonical
from stream_nb.model.batch import Label
from stream_nb.model.schema import Schema
from stream_nb.model.scores import NO_CLASS, Scores

_TIE = 1e-12  # probabilities this close differ only by rounding


class Scoring(Strict):
    """Settings that turn counts into answers. They change freely, without retraining."""

    alpha: Annotated[float, Field(ge=0, le=1e12)] = 1.0
    positive: ClassName | None = None
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    calibrate: bool = True
    """Weigh each piece of evidence by how well it has predicted. False is textbook Naive Bayes."""
    trees: bool = False
    """Fit boosted trees too, which see how attributes act together. It needs `calibrate`."""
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

    def completed(self, calibrate: bool, trees: bool = False) -> Self:
        """These settings, with what a model was made with in place of the defaults.

        What was left out still counts as left out.
        """
        given = self.model_fields_set
        if "calibrate" in given or ("trees" in given and self.trees):
            calibrate = self.calibrate
        trees = self.trees if "trees" in given else trees and calibrate
        chosen = dict(self) | {"calibrate": calibrate, "trees": trees}
        return self.model_construct(given, **chosen)

    def check_with(self, schema: Schema) -> None:
        if self.trees and schema.tenant:
            raise ValueError("trees are not for tenants, whose classes differ; leave `trees` out")
        if self.trees and not self.calibrate:
            raise ValueError("trees need calibrate = true")

    def positive_place(self, classes: Sequence[Label]) -> int | None:
        if self.positive is None:
            return None
        if self.positive in classes:
            return classes.index(self.positive)
        names = list(map(canonical, classes))
        return names.index(wanted) if (wanted := canonical(self.positive)) in names else None

    def decide(self, scores: Scores) -> Indices:
        """The place of each event's answer: `positive` from `threshold` up, else the likeliest."""
        merits = np.ascontiguousarray(scores.probabilities.T)  # NumPy reduces short rows slowly.
        if self.threshold is not None:
            is_positive = np.zeros(scores.names.shape, bool)
            for flags, classes in zip(is_positive, scores.names.tolist()):
                if (place := self.positive_place(classes)) is not None:
                    flags[place] = True
            reaches = merits >= self.threshold - _TIE
            merits = np.where(is_positive.T, np.where(reaches, 2.0, -1.0), merits)
        if not scores.known.all():
            merits = np.where(scores.known.T, merits, -np.inf)
        places: Indices = (merits >= merits.max(axis=0) - _TIE).argmax(axis=0)
        return places

    def abstains(self, highest: Any) -> Any:
        """Whether the highest probability is too low to answer. It may be an array of them."""
        return highest < (self.abstain_below or 0.0) - _TIE

    def answers(self, scores: Scores) -> Indices:
        """What `decide` gives, but `NO_CLASS` where there is no model or it abstains."""
        is_silent = ~scores.known.any(axis=1)
        if self.abstain_below:
            is_silent = is_silent | self.abstains(scores.sureness)
        return np.where(is_silent, NO_CLASS, self.decide(scores))

    def predictions(self, scores: Scores) -> list[Any]:
        """Each event's predicted class, or None."""
        return scores.labels_at(self.answers(scores))
