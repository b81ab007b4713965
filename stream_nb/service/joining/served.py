"""How the predictions that were really served turned out."""

from collections.abc import Mapping, Sequence
from math import log
from typing import Any, ClassVar, Self

from stream_nb.quality.quality import SMALLEST_PROBABILITY
from stream_nb.quality.trend import Tally, Trend
from stream_nb.service.joining.entries import ServedEvent

Grade = tuple[ServedEvent, str | None, str]
"""A served event, the label that it had if any, and its new label."""

_COUNTERS = ("predictions", "repeated_ids", "labelled", "corrected", "defaulted", "unmatched")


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

    @classmethod
    def of(cls, counters: Mapping[str, int], grades: Sequence[Grade], now: int) -> "Served":
        """A label that replaces another puts only the lifetime figures right."""
        firsts = [_judge(seen, label) for seen, old, label in grades if old is None]
        correct, loss = sum(hit for hit, _ in firsts), sum(cost for _, cost in firsts)
        period = Tally(graded=len(firsts), correct=correct, loss=loss, time=now)
        total = period.model_copy()
        for seen, old, label in grades:
            if old is not None:
                (correct, loss), (was_correct, old_loss) = _judge(seen, label), _judge(seen, old)
                total.add(Tally(correct=correct - was_correct, loss=loss - old_loss))
        return cls(total=total, periods=[period] if firsts else [], **counters)

    def merge(self, later: Self) -> None:
        super().merge(later)
        for name in (*_COUNTERS, "delay"):
            setattr(self, name, getattr(self, name) + getattr(later, name))

    def report(self) -> dict[str, Any]:
        def figures(tally: Tally) -> dict[str, Any]:
            return {key: tally.figures()[key] for key in ("graded", "accuracy", "log_loss")}

        return {
            **{name: getattr(self, name) for name in _COUNTERS},
            "labelled_share": self.labelled / self.predictions if self.predictions else None,
            "mean_delay_seconds": self.delay / self.labelled / 1000 if self.labelled else None,
            **figures(self.total),
            "recent": figures(self.recent()),
        }


def _judge(seen: ServedEvent, label: str) -> tuple[int, float]:
    probability = max(seen.probabilities.get(label, 0.0), SMALLEST_PROBABILITY)
    return int(seen.prediction == label), -log(probability)
