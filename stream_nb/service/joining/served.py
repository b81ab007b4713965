"""How the predictions that were really served turned out."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NotRequired, Self

from pydantic import SerializerFunctionWrapHandler, model_serializer

from stream_nb.quality.grader import Answer, Answers, tally
from stream_nb.quality.trend import Means, Tally, Trend, ratio
from stream_nb.service.joining.entries import ServedEvent

Grade = tuple[ServedEvent, str | None, str]
"""A served event, the label that it had if any, and its new label."""

_COUNTERS = ("predictions", "repeated_ids", "labelled", "corrected", "defaulted", "unmatched")


class ServedReport(Means):
    predictions: int
    repeated_ids: int
    labelled: int
    corrected: int
    defaulted: int
    unmatched: int
    labelled_share: float | None
    mean_delay_seconds: float | None
    recent: Means
    abstained: NotRequired[int]


class Served(Trend):
    most_periods: ClassVar[int] = 32

    predictions: int = 0
    repeated_ids: int = 0
    labelled: int = 0
    corrected: int = 0
    defaulted: int = 0
    unmatched: int = 0
    delay: int = 0
    """From each event to its first label, summed, in milliseconds."""
    abstained: int | None = None
    """None, and so neither stored nor reported, unless the model may abstain."""

    @classmethod
    def of(cls, counters: Mapping[str, int], grades: Sequence[Grade], now: int) -> "Served":
        """A corrected label changes the lifetime figures, but not the recent ones."""
        period = _tally([(event, label) for event, old, label in grades if old is None], now)
        corrected = [grade for grade in grades if grade[1] is not None]
        before = _tally([(event, old) for event, old, _ in corrected])
        after = _tally([(event, label) for event, _, label in corrected])
        total = period.model_copy()
        total.add(Tally(correct=after.correct - before.correct, loss=after.loss - before.loss))
        return cls(total=total, periods=[period] if period.graded else [], **counters)

    def merge(self, later: Self) -> None:
        super().merge(later)
        for name in (*_COUNTERS, "delay"):
            setattr(self, name, getattr(self, name) + getattr(later, name))
        if later.abstained is not None:
            self.abstained = (self.abstained or 0) + later.abstained

    def report(self) -> ServedReport:
        total = self.total.means()
        report: ServedReport = {
            "predictions": self.predictions,
            "repeated_ids": self.repeated_ids,
            "labelled": self.labelled,
            "corrected": self.corrected,
            "defaulted": self.defaulted,
            "unmatched": self.unmatched,
            "labelled_share": ratio(self.labelled, self.predictions),
            "mean_delay_seconds": ratio(self.delay / 1000, self.labelled),
            "graded": total["graded"],
            "accuracy": total["accuracy"],
            "log_loss": total["log_loss"],
            "recent": self.recent().means(),
        }
        if self.abstained is not None:
            report["abstained"] = self.abstained
        return report

    @model_serializer(mode="wrap")
    def _without_nulls(self, serialize: SerializerFunctionWrapHandler) -> Any:
        return {name: value for name, value in serialize(self).items() if value is not None}


def _tally(labelled: Sequence[tuple[ServedEvent, str | None]], now: int = 0) -> Tally:
    if not labelled:
        return Tally(time=now)
    return tally(Answers.of([_answer(event, label) for event, label in labelled]), now=now)


def _answer(event: ServedEvent, label: str | None) -> Answer:
    answer = Answer.of(label, event.prediction, event.probabilities)
    listed = label in event.probabilities
    return answer if listed else answer._replace(label_probability=event.unlisted or 0.0)
