"""A trial: how one choice of settings does on the examples, test-then-train."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.learning.loop import Prequential, Tested
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.trial.examples import Examples
from stream_nb.quality.grader import Answers, answers_of

_UNGRADED = 1 / 4  # of the examples; what matters is how a model does once it has learned
_NEAR_TIE = 0.003  # of the log loss


@dataclass(frozen=True, eq=False)
class Result:
    losses: Floats
    """Of each graded example."""
    accuracy: float

    @classmethod
    def of(cls, answers: Sequence[Answers]) -> "Result":
        losses = np.concatenate([part.losses for part in answers])
        return cls(losses, float(np.concatenate([part.right for part in answers]).mean()))

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    @property
    def clumping(self) -> float:
        """How much a loss is like the one before it, in standard errors. Chance gives about 0."""
        centred = self.losses - self.losses.mean()
        spread = float(centred @ centred)
        return float(centred[1:] @ centred[:-1]) * sqrt(len(centred)) / spread if spread else 0.0

    def beats(self, other: "Result", margin: float = _NEAR_TIE) -> bool:
        """By more than a near tie, and by more than the standard error of the difference."""
        gains = other.losses - self.losses
        return bool(gains.mean() > max(margin * other.loss, gains.std() / sqrt(len(gains))))


@dataclass(frozen=True, eq=False)
class Trial:
    schema: Schema
    scoring: Scoring
    result: Result
    majority: Result

    def settings(self) -> dict[str, object]:
        """What the search chose, beside the attributes, where it is not the default."""
        stored = self.schema.stored() | self.scoring.model_dump(exclude_defaults=True)
        searched = ("alpha", "calibrate", "model", "half_life", "time")
        return {key: stored[key] for key in searched if key in stored}


def run_trial(schema: Schema, scoring: Scoring, examples: Examples) -> Trial:
    """There must be at least two examples."""
    graded_from, answers = max(1, int(_UNGRADED * len(examples))), []
    batch, model = examples.batch(schema), Model(schema)

    def add_answers(tested: Tested) -> None:
        answers.append(answers_of(tested.scores, tested.labels, scoring))

    Prequential(model, scoring).run(batch[:graded_from], 0 if scoring.calibrate else graded_from)
    Prequential(model, scoring, add_answers).run(batch[graded_from:])
    return Trial(schema, scoring, *map(Result.of, zip(*answers)))
