"""A trial shows how one choice of settings does on some examples, test-then-train."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby
from math import sqrt
from typing import Any

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.common.times import ROW_NUMBER, read_time
from stream_nb.common.values import read_tenant
from stream_nb.formats.events.columns import read_column
from stream_nb.formats.events.fields import Event, field
from stream_nb.learning.delay import LabelDelay
from stream_nb.learning.loop import Prequential, Tested
from stream_nb.learning.refitting import learn_sample, refit
from stream_nb.model.attributes import Attribute, Category, Number, Time, Vector
from stream_nb.model.batch import Batch
from stream_nb.model.learner import Refusals
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.trial.sample import RUN_LENGTH
from stream_nb.quality.grader import Answers, answers_of, tally
from stream_nb.quality.trend import Tally

# Bounds on the work of one trial, past which it gets fewer events.
_MOST_VALUES, _MOST_CHARACTERS, _MOST_SCORES = 300_000, 3_000_000, 1_500_000
_FEWEST_EVENTS = 1000


class Examples:
    """The rows that settings are tried on. If they are sorted by label, they are shuffled."""

    def __init__(
        self,
        labelled: Sequence[tuple[Event, str]],
        fields: Mapping[str, Attribute],
        in_order: bool = False,
        tenant: str | None = None,
    ) -> None:
        """Rows that are known to be `in_order` of time are never shuffled.

        With a `tenant`, an event is scored for its tenant's classes only, so more are affordable.
        """
        self.shuffled = not in_order and _is_sorted_by_label(labelled, fields, tenant)
        size = _affordable(labelled, fields, _most_classes(labelled, tenant))
        if self.shuffled:
            labelled = random.Random(0).sample(labelled, size)
        self._events = [event for event, _ in labelled[:size]]
        self.labels = [label for _, label in labelled[:size]]
        self._columns: dict[tuple[str, Attribute], list[Any]] = {}

    def __len__(self) -> int:
        return len(self.labels)

    def values(self, name: str, attribute: Attribute) -> list[Any]:
        """Reads a column. What the kind cannot read is missing, so all trials have equal rows."""
        if (name, attribute) not in self._columns:
            raws = [field(event, name) for event in self._events]
            values = read_column(raws, attribute.read, attribute.read_column, lambda *_: None)
            self._columns[name, attribute] = values
        return self._columns[name, attribute]

    def numbers(self, name: str, kind: Number) -> list[float]:
        """The numbers of a column, without the missing ones."""
        return [number for number in self.values(name, kind) if number is not None]

    def times(self, name: str | None) -> list[float]:
        """Raises `BadEvent` if an event has no time in that field."""
        if name is None or name == ROW_NUMBER:
            return list(map(float, range(1, len(self) + 1)))
        return [read_time(field(event, name)) for event in self._events]

    def is_sorted_by(self, name: str) -> bool:
        """Whether a field's numbers never fall or never rise, or each of its values has one run."""
        numbers = self.numbers(name, Number())
        if len(numbers) > len(self) / 2:
            return sorted(numbers) in (numbers, numbers[::-1])
        values = self.values(name, Category())
        return 1 < _runs(values) == len(set(values)) < len(self) / 10

    def usual_gap(self, name: str | None) -> float:
        """The mean time from one row to the next, without stray times and the gaps between runs."""
        gaps = np.diff(sorted(self.times(name)))
        inner = np.arange(len(gaps) // 10, len(gaps) - len(gaps) // 10)
        return float(gaps[inner[(inner + 1) % RUN_LENGTH > 0]].mean())

    def batch(self, schema: Schema, with_times: bool) -> Batch:
        columns = {name: self.values(name, kind) for name, kind in schema.attributes.items()}
        times = self.times(schema.time) if with_times else ()
        tenants = _tenants(self._events, schema.tenant) if schema.tenant else ()
        return Batch(len(self), columns, self.labels, times, tenants=tenants)


def _most_classes(labelled: Sequence[tuple[Event, str]], tenant: str | None) -> int:
    """The number of classes, or with a `tenant`, the most that any tenant has."""
    events, labels = zip(*labelled)
    if not tenant:
        return len(set(labels))
    return max(Counter(name for name, _ in set(zip(_tenants(events, tenant), labels))).values())


def _tenants(events: Sequence[Event], name: str) -> list[str]:
    return [read_tenant(field(event, name), name) for event in events]


def _is_sorted_by_label(
    labelled: Sequence[tuple[Event, str]], fields: Mapping[str, Attribute], tenant: str | None
) -> bool:
    """Whether each label has one run, perhaps within groups. In time order, labels come back."""
    labels = [label for _, label in labelled]
    sizes, runs = Counter(labels), _runs(labels)
    if not changes_rarely(list(sizes.values()), runs - 1):
        return False
    if runs <= 2 * len(sizes):  # Two sorted files may have been joined.
        return True
    names = [name for name, kind in fields.items() if isinstance(kind, Category)]
    names += [tenant] if tenant else []
    columns = ([str(field(event, name)) for event, _ in labelled] for name in names)
    groups = [column for column in columns if _runs(column) <= runs]
    keys = list(zip(labels, *groups))
    return _runs(keys) == len(set(keys))


def _runs(values: Sequence[object]) -> int:
    return sum(1 for _ in groupby(values))


def changes_rarely(class_sizes: Sequence[int], changes: float) -> bool:
    """Whether the label changes from row to row far less often than it would in random order."""
    events = sum(class_sizes)
    expected = events - sum(size * size for size in class_sizes) / events
    return expected >= 5 and changes <= expected / 5


def _affordable(
    labelled: Sequence[tuple[Event, str]], fields: Mapping[str, Attribute], classes: int
) -> int:
    some = labelled[:: 1 + len(labelled) // 200]
    # A vector's numbers cost far less than a text's words.
    sizes = {name: kind.size // 4 for name, kind in fields.items() if isinstance(kind, Vector)}
    characters = sum(
        sizes.get(name) or len(str(field(event, name))) for event, _ in some for name in fields
    )
    most = min(
        _MOST_VALUES / max(1, len(fields)),
        _MOST_CHARACTERS * len(some) / max(1, characters),
        _MOST_SCORES / classes,
    )
    return min(len(labelled), max(_FEWEST_EVENTS, int(most)))


NEAR_TIE = 0.003  # of the log loss


@dataclass(frozen=True, eq=False)
class Result:
    losses: Floats
    """The log loss of each graded example."""
    accuracy: float

    @classmethod
    def of(cls, answers: Sequence[Answers], rows: Sequence[int]) -> "Result":
        """`rows` has the example of each answer, since they need not be graded in order."""
        losses = np.concatenate([part.losses for part in answers])[np.argsort(rows)]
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

    def beats(self, other: "Result", margin: float = NEAR_TIE) -> bool:
        """Whether it is better by more than a near tie, and by more than the standard error."""
        gains = other.losses - self.losses
        return bool(gains.mean() > max(margin * other.loss, gains.std() / sqrt(len(gains))))


@dataclass(frozen=True, eq=False)
class Trial:
    schema: Schema
    scoring: Scoring
    result: Result
    majority: Result

    def settings(self) -> dict[str, object]:
        """What the search chose, beside the attributes. Of the defaults, only `calibrate`."""
        stored = self.schema.stored() | self.scoring.model_dump(exclude_defaults=True)
        stored["calibrate"] = self.scoring.calibrate
        searched = ("alpha", "calibrate", "trees", "model", "half_life", "time", "label_delay")
        return {key: stored[key] for key in searched if key in stored}


def held_out(attribute: Attribute, raws: Sequence[object], labels: Sequence[str]) -> Tally:
    """Grade one attribute alone on each half of the sample, after learning the other half."""
    order = random.Random(0).sample(range(len(labels)), len(labels))
    values = attribute.read_column([raws[row] for row in order])
    batch = Batch(len(order), {"x": values}, [labels[row] for row in order])
    halves, total, plain = (batch[::2], batch[1::2]), Tally(), Scoring(calibrate=False)
    for learned, graded in (halves, halves[::-1]):
        model = Model(Schema(attributes={"x": attribute}))
        model.learner.learn(learned)
        total.add(tally(*answers_of(model.score(graded, plain), graded.labels, plain)))
    return total


def run_trial(schema: Schema, scoring: Scoring, examples: Examples, mixed: bool = False) -> Trial:
    """Grades the last two thirds of at least two examples, with a fit before each third.

    Fits take most of the time, so they are rarer than a trainer's. With `mixed`, the graded
    examples swap their places in time.
    """
    first, second = max(1, len(examples) // 3), 2 * len(examples) // 3
    batch = examples.batch(schema, with_times=schema.is_timed or bool(scoring.label_delay))
    order = list(range(batch.size))
    if mixed:
        order[first:] = random.Random(0).sample(order[first:], batch.size - first)
        moved, kinds = batch.select(order), schema.attributes
        clocks = {name: batch.columns[name] for name in kinds if isinstance(kinds[name], Time)}
        batch = replace(moved, columns=moved.columns | clocks, times=batch.times)
    answers, rows = [], list[int]()
    classes: list[Any] = sorted(set(examples.labels))
    chance = 1 / len(classes)

    def add_answers(tested: Tested) -> None:
        has_classes = tested.scores.has_classes
        if not has_classes.all():  # For some no label has come yet, so all classes are alike.
            labels = compress(tested.labels, ~has_classes)
            even = Answers.of([(label, classes[0], chance, chance) for label in labels])
            answers.append((even, even))
            rows.extend(compress(tested.tags, ~has_classes))
            tested = tested.with_a_model()
        answers.append(answers_of(tested.scores, tested.labels, scoring))
        rows.extend(tested.tags)

    def learn(part: Batch, _tags: Sequence[int]) -> Refusals:
        _, refused = model.learner.learn(part)
        if scoring.calibrate:
            learn_sample(model.sample, scoring, part.without(refused))
        return refused

    model, delay = Model(schema), LabelDelay(schema, scoring)
    loop = Prequential(model, scoring, add_answers, learn=learn, delay=delay)
    loop.run(batch[:first], most_tested=0)
    for third in (slice(first, second), slice(second, None)):
        if scoring.calibrate:
            refit(model, scoring)
        loop.run(batch[third], order[third])
    result, majority = (Result.of(some, rows) for some in zip(*answers))
    return Trial(schema, scoring, result, majority)
