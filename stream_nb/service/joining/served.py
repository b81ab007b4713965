"""How the predictions that were really served turned out."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NotRequired, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from pydantic import Field

from stream_nb.common.values import canonical
from stream_nb.model.class_map import ClassMap
from stream_nb.model.scoring import Scoring
from stream_nb.model.vocabulary import ONLY_TENANT
from stream_nb.quality.grader import Answers, tally
from stream_nb.quality.hindsight import HindsightTally, count_labels
from stream_nb.quality.thresholds import AtThreshold, Thresholds
from stream_nb.quality.trend import Figures, Trend, ratio
from stream_nb.service.joining.entries import ServedEvent

_COUNTERS = ("predictions", "repeated_ids", "labelled", "corrected", "defaulted", "unmatched")
_OPTIONAL_COUNTERS = ("abstained", "withdrawn", "only_graded", "shut_out", "waiting_labels")


class Grade(Struct, gc=False):
    """A change of a served event's label, from `old` to `new`. None means no label."""

    event: ServedEvent
    old: str | None
    new: str | None
    time: int | None
    """When the event was first graded, if that is known."""
    baseline: tuple[bool, float] | None = None
    """With tenants: whether the tenant's earlier labels would have told this one, and the loss."""

    @classmethod
    def under(cls, class_map: ClassMap, event: ServedEvent, label: str | None) -> "Grade":
        """The grade of a new label, with all names as they are served. A retired label is none."""
        tenant, labels = event.tenant or ONLY_TENANT, (event.label, label)
        is_moved = tenant in class_map.tenants
        if not is_moved and all(name is None or name in event.probabilities for name in labels):
            return cls(event, *labels, event.graded_at)
        spellings = {canonical(name): name for name in event.probabilities}

        def served(name: str | None) -> Any:
            return name and class_map.served(tenant, spellings.get(canonical(name), name))

        probabilities: defaultdict[str, float] = defaultdict(float)
        for name, probability in event.probabilities.items():
            probabilities[served(name) or name] += probability
        prediction = served(event.prediction) or event.prediction
        seen = replace(event, prediction=prediction, probabilities=dict(probabilities))
        return cls(seen, served(event.label), served(label), event.graded_at)


class ServedReport(Figures):
    predictions: int
    repeated_ids: int
    labelled: int
    corrected: int
    defaulted: int
    unmatched: int
    labelled_share: float | None
    mean_delay_seconds: float | None
    recent: Figures
    thresholds: list[AtThreshold]
    positive: NotRequired[str]
    abstained: NotRequired[int]
    withdrawn: NotRequired[int]
    shut_out: NotRequired[int]
    waiting_labels: NotRequired[int]


class Served(Trend):
    most_periods: ClassVar[int] = 32

    total: HindsightTally = Field(default_factory=HindsightTally)
    periods: list[HindsightTally] = []  # type: ignore[assignment]
    predictions: int = 0
    repeated_ids: int = 0
    labelled: int = 0
    corrected: int = 0
    defaulted: int = 0
    unmatched: int = 0
    delay: int = 0
    """The sum of the times from each event to its first label, in milliseconds."""
    abstained: int | None = None
    """The count of abstentions: None, and not reported, unless the model may abstain."""
    withdrawn: int | None = None
    only_graded: int | None = None
    """The count of labelled events that were not passed on: by `joiner.learn`, or an erasure."""
    shut_out: int | None = None
    """The count of predictions and labels that were skipped, because an erasure covers them."""
    waiting_labels: int | None = None
    """How many labels have found no prediction yet."""

    thresholds: Thresholds = Field(default_factory=Thresholds)

    @classmethod
    def of(cls, counters: Mapping[str, int], grades: Sequence[Grade], now: int) -> "Served":
        """One batch's figures. First grades make its period; `revise` files the later ones."""
        thresholds, grades = _thresholds(grades), [g for g in grades if not g.event.abstained]
        period = _tally([(g.event, g.new) for g in grades if g.old is None], now)
        for is_right, loss in (grade.baseline for grade in grades if grade.baseline):
            period.guessed += 1
            period.majority_correct += is_right
            period.majority_loss += loss
        total = period.model_copy()
        total.add(_difference([grade for grade in grades if grade.old is not None]))
        return cls(
            total=total,
            periods=[period] if period.graded else [],
            thresholds=thresholds,
            **counters,
        )

    def next_time(self, now: int) -> int:
        """A time after all grading so far, so that each time belongs to just one period."""
        return max(now, self.total.time + 1)

    def revise(self, grades: Sequence[Grade]) -> None:
        """Apply corrections and withdrawals to the periods that hold the first grades."""
        by_time = defaultdict(list)
        for grade in grades:
            if grade.old is not None and not grade.event.abstained and grade.time is not None:
                by_time[grade.time].append(grade)
        for time, revised in by_time.items():
            self.amend(time, _difference(revised))

    def merge(self, later: Self) -> None:
        super().merge(later)
        self.thresholds.merge(later.thresholds)
        for name in (*_COUNTERS, "delay"):
            setattr(self, name, getattr(self, name) + getattr(later, name))
        for name in _OPTIONAL_COUNTERS:
            if (more := getattr(later, name)) is not None:
                setattr(self, name, (getattr(self, name) or 0) + more)

    def report(self, scoring: Scoring | None = None) -> ServedReport:
        report: ServedReport = {
            "predictions": self.predictions,
            "repeated_ids": self.repeated_ids,
            "labelled": self.labelled,
            "corrected": self.corrected,
            "defaulted": self.defaulted,
            "unmatched": self.unmatched,
            "labelled_share": ratio(self.labelled, self.predictions),
            "mean_delay_seconds": ratio(self.delay / 1000, self.labelled),
            **self.total.figures(),  # type: ignore[typeddict-item]  # Optional keys follow.
            "recent": self.recent().figures(),
            "thresholds": self.thresholds.answered(),
        }
        if len(rarer_first := sorted(self.thresholds.by_class, key=self.thresholds.positives)) == 2:
            place = (scoring or Scoring()).positive_place(rarer_first) or 0
            report["positive"] = rarer_first[place]
            report["thresholds"] = self.thresholds.flagged(report["positive"])
        if self.abstained is not None:
            report["abstained"] = self.abstained
        if self.withdrawn is not None:
            report["withdrawn"] = self.withdrawn
        if self.shut_out is not None:
            report["shut_out"] = self.shut_out
        if self.waiting_labels:
            report["waiting_labels"] = self.waiting_labels
        return report


def _difference(grades: Sequence[Grade]) -> HindsightTally:
    old = _tally([(grade.event, grade.old) for grade in grades])
    new = _tally([(grade.event, grade.new) for grade in grades if grade.new is not None])
    graded, correct = new.graded - old.graded, new.correct - old.correct
    (labels := Counter(new.labels)).subtract(old.labels)
    return HindsightTally(graded=graded, correct=correct, loss=new.loss - old.loss, labels=labels)


def _tally(labelled: Sequence[tuple[ServedEvent, Any]], now: int = 0) -> HindsightTally:
    if not labelled:
        return HindsightTally(time=now)
    answers = []
    for event, label in labelled:
        confidence = event.probabilities.get(event.prediction or "", 0.0)
        answers.append((label, event.prediction, event.probability_of(label), confidence))
    graded = Answers.of(answers)
    # Tenants have no classes in common, so their baseline comes with each grade.
    labels = None if labelled[0][0].tenant else count_labels(graded.labels)
    return HindsightTally(**dict(tally(graded, now=now)), labels=labels)


def _thresholds(grades: Sequence[Grade]) -> Thresholds:
    """Abstentions count here, since the table is there to choose `abstain_below` by."""
    groups, thresholds = defaultdict[Any, list[Any]](list), Thresholds()
    for grade in grades:
        listed = grade.event.probabilities
        for sign, label in ((-1, grade.old), (1, grade.new)):
            if label is not None and listed:
                if len(listed) <= 2 and not grade.event.tenant:
                    groups[sign, *listed].append((label, list(listed.values())))
                else:  # Only the likeliest class matters, so stand-in names let all share a group.
                    best = max(listed, key=listed.__getitem__)
                    groups[sign, *"012"].append(
                        ("0" if label == best else "", [listed[best], 0, 0])
                    )
    for (sign, *classes), rows in groups.items():
        labels, shares = zip(*rows)
        thresholds.add(labels, classes, np.array(shares), sign)
    return thresholds
