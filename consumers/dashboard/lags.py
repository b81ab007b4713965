"""Whether the consumers keep up, and how much waiting their lags explain."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from stream_nb.operations.status import ConsumerStatus
from stream_nb.quality.trend import ENOUGH_LABELS, ratio
from stream_nb.service.joining.served import ServedReport

from .shapes import ConsumerWithRate

WINDOW_SECONDS = 15  # longer than a rebalance, which also stops a group
_RATE_SECONDS = 8
_ORDINARY_SECONDS, _ORDINARY_LAG = 3, 100  # a busy consumer is always a little behind


@dataclass(frozen=True)
class Lags:
    """The consumers' status over the last few seconds: their rates, and whether they keep up."""

    samples: tuple[tuple[float, dict[str, ConsumerStatus]], ...] = ()
    """Each sample's time and statuses, oldest first. Only the first may precede the window."""
    scorer_waited_at: float = -math.inf
    """When the scorers last had good reason to do nothing."""

    def after(
        self, now: float, consumers: dict[str, ConsumerStatus], scorer_waits: bool = False
    ) -> "Lags":
        older = sum(now - then >= WINDOW_SECONDS for then, _ in self.samples)
        samples = (*self.samples[max(0, older - 1) :], (now, consumers))
        return Lags(samples, now if scorer_waits else self.scorer_waited_at)

    @property
    def consumers(self) -> dict[str, ConsumerWithRate]:
        latest = self.samples[-1][1] if self.samples else {}
        return {role: {**status, "rate": self._rate(role)} for role, status in latest.items()}

    def is_stuck(self, role: str) -> bool:
        seen = self._window(role)
        return bool(seen) and all(s["lag"] and s["read"] == seen[0]["read"] for s in seen)

    def is_growing(self, role: str) -> bool:
        """Compare the lowest lag in each third of the window, since every commit lowers it."""
        if len(lags := [status["lag"] for status in self._window(role)]) < 3:
            return False
        ordinary = _ORDINARY_LAG + _ORDINARY_SECONDS * (self._rate(role) or 0)
        third = len(lags) // 3
        early, middle, late = map(min, (lags[:third], lags[third:-third], lags[-third:]))
        return early < middle < late > ordinary

    def _window(self, role: str) -> list[ConsumerStatus]:
        """Return the role's samples, or none unless it was running for the whole window."""
        if role == "scorer" and self.samples[0][0] <= self.scorer_waited_at:
            return []
        seen = [each[role] for _, each in self.samples if role in each and each[role]["members"]]
        is_long = seen and self.samples[-1][0] - self.samples[0][0] >= WINDOW_SECONDS
        return seen if is_long and len(seen) == len(self.samples) else []

    def _rate(self, role: str) -> float | None:
        now, latest = self.samples[-1]
        then, before = next(s for s in self.samples if now - s[0] <= _RATE_SECONDS and role in s[1])
        return ratio(max(0, latest[role]["read"] - before[role]["read"]), now - then)


def scorer_waits(trainer: ConsumerStatus, has_model: bool, has_predictions: bool) -> bool:
    """Whether it waits for a model, or at its first start for the trainer's backlog."""
    is_learning = trainer["members"] > 0 and trainer["lag"] > 0
    return not has_model or (is_learning and not has_predictions)


def stranded_labels(
    before: int, served: ServedReport | None, consumers: Mapping[str, ConsumerStatus]
) -> int:
    """A lag can explain one waiting label for each of its events, but none that waited before."""
    if not served:
        return 0
    waiting = served.get("waiting_labels", 0)
    unexplained = waiting - sum(consumers[r]["lag"] for r in ("scorer", "joiner") if r in consumers)
    if unexplained >= max(ENOUGH_LABELS, served["labelled"] / 10):
        before = max(before, unexplained)
    return min(before, waiting) if waiting >= ENOUGH_LABELS else 0
