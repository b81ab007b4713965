"""Accuracy and log loss, in total and over time. Like counts, they add across partitions."""

from collections.abc import Iterable
from operator import add
from typing import ClassVar, Self, TypedDict, cast

from pydantic import BaseModel, Field

RECENT_EVENTS = 1000
ENOUGH_LABELS = 50
_PERIOD_EVENTS = 50
_HISTORY_POINTS = 40


class Means(TypedDict):
    """Means over the graded events. They are null until something is graded."""

    graded: int
    accuracy: float | None
    log_loss: float | None


class Figures(Means):
    majority: float | None
    """The accuracy of always predicting the commonest class."""
    majority_log_loss: float | None


class Point(Figures):
    time: int


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def lost_figures(figures: Figures) -> list[str]:
    """The figures in which the majority class did clearly better, on enough events to tell."""
    lost: list[str] = []
    if (events := figures["graded"]) < ENOUGH_LABELS:
        return lost
    ours, theirs = figures["accuracy"], figures["majority"]
    # The margin is twice the largest standard error that an accuracy can have.
    if ours is not None and theirs is not None and ours < theirs - 1 / events**0.5:
        lost.append("accuracy")
    ours, theirs = figures["log_loss"], figures["majority_log_loss"]
    if ours is not None and theirs is not None and ours > 1.1 * theirs + 0.01:
        lost.append("log loss")
    return lost


Sums = tuple[int, int, float, int, float]
"""The first five fields of a `Tally`. This is far smaller, so that each tenant can have one."""


def add_sums(one: Sums | None, other: Sums) -> Sums:
    return cast(Sums, tuple(map(add, one, other))) if one else other


class Tally(BaseModel):
    """Sums over some graded events."""

    graded: int = 0
    correct: int = 0
    loss: float = 0.0
    majority_correct: int = 0
    majority_loss: float = 0.0
    """The summed log loss of the baseline, which predicts from the prior alone."""
    time: int = 0
    """When the latest of these events was graded, in epoch milliseconds."""

    @classmethod
    def sum(cls, tallies: Iterable["Tally"]) -> Self:
        total = cls()
        for tally in tallies:
            total.add(tally)
        return total

    @classmethod
    def of(cls, sums: Sums) -> Self:
        return cls.model_validate(dict(zip(cls.model_fields, sums)))

    def sums(self) -> Sums:
        return self.graded, self.correct, self.loss, self.majority_correct, self.majority_loss

    def add(self, other: "Tally") -> None:
        self.graded += other.graded
        self.correct += other.correct
        self.loss += other.loss
        self.majority_correct += other.majority_correct
        self.majority_loss += other.majority_loss
        self.time = max(self.time, other.time)

    def means(self) -> Means:
        return {
            "graded": self.graded,
            "accuracy": ratio(self.correct, self.graded),
            "log_loss": ratio(self.loss, self.graded),
        }

    def figures(self) -> Figures:
        return {
            **self.means(),
            "majority": ratio(self.majority_correct, self.graded),
            "majority_log_loss": ratio(self.majority_loss, self.graded),
        }


class Trend(BaseModel):
    """A tally of all graded events, and tallies of the periods that they fall into."""

    most_periods: ClassVar[int] = 64

    total: Tally = Field(default_factory=Tally)
    periods: list[Tally] = []
    """Consecutive runs of events, oldest first. Old ones are merged, to bound their number."""

    @classmethod
    def combine(cls, parts: Iterable[Self]) -> Self:
        """The sum of several partitions, with their periods in order of time."""
        whole, periods = cls(), []
        for part in parts:
            whole.merge(part.model_copy(update={"periods": []}))
            periods += part.periods
        whole.periods = sorted(periods, key=lambda period: period.time)
        return whole

    def merge(self, later: Self) -> None:
        self.total.add(later.total)
        for period in later.periods:
            if not self.periods or self.periods[-1].graded >= _PERIOD_EVENTS:
                self.periods.append(type(period)())
            self.periods[-1].add(period)
        while len(self.periods) > self.most_periods:
            older = self.periods[: self.most_periods // 2]
            self.periods[: len(older)] = map(self.total.sum, zip(older[::2], older[1::2]))

    def amend(self, time: int, difference: Tally) -> None:
        """Change the period that holds what was graded at this time. The total stays as it is."""
        if period := next((period for period in self.periods if period.time >= time), None):
            period.add(difference)

    def recent(self) -> Tally:
        """The latest whole periods that hold `RECENT_EVENTS` between them."""
        recent = type(self.total)()
        for period in reversed(self.periods):
            if recent.graded < RECENT_EVENTS:
                recent.add(period)
        return recent

    def history(self) -> list[Point]:
        """Points for a chart, each of enough events to mean something."""
        least = len(self.periods) / _HISTORY_POINTS
        points: list[list[Tally]] = []
        for period in self.periods:
            last = points[-1] if points else []
            if not last or (len(last) >= least and Tally.sum(last).graded >= 2 * _PERIOD_EVENTS):
                points.append([])
            points[-1].append(period)
        if len(points) > 1 and Tally.sum(points[-1]).graded < 2 * _PERIOD_EVENTS:
            points[-2:] = [points[-2] + points[-1]]
        return [{"time": tally.time, **tally.figures()} for tally in map(Tally.sum, points)]
