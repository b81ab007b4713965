"""The consumers over the last few seconds: their rates, and whether they keep up."""

from dataclasses import dataclass

from stream_nb.operations.status import ConsumerStatus
from stream_nb.quality.trend import ratio

from .shapes import ConsumerWithRate

WINDOW_SECONDS = 15  # longer than a rebalance, which also stops a group
_RATE_SECONDS = 8
_ORDINARY_SECONDS, _ORDINARY_LAG = 3, 100  # a busy consumer is always a little behind


@dataclass(frozen=True)
class Lags:
    samples: tuple[tuple[float, dict[str, ConsumerStatus]], ...] = ()
    """Oldest first. Only the first may be older than the window."""

    def after(self, now: float, consumers: dict[str, ConsumerStatus]) -> "Lags":
        older = sum(now - then >= WINDOW_SECONDS for then, _ in self.samples)
        return Lags((*self.samples[max(0, older - 1) :], (now, consumers)))

    @property
    def consumers(self) -> dict[str, ConsumerWithRate]:
        latest = self.samples[-1][1] if self.samples else {}
        return {role: {**status, "rate": self._rate(role)} for role, status in latest.items()}

    def is_stuck(self, role: str) -> bool:
        seen = self._window(role)
        return bool(seen) and all(s["lag"] and s["read"] == seen[0]["read"] for s in seen)

    def is_growing(self, role: str) -> bool:
        """By thirds of the window, as a lag falls with each commit."""
        if len(lags := [status["lag"] for status in self._window(role)]) < 3:
            return False
        ordinary = _ORDINARY_LAG + _ORDINARY_SECONDS * (self._rate(role) or 0)
        third = len(lags) // 3
        early, middle, late = map(min, (lags[:third], lags[third:-third], lags[-third:]))
        return early < middle < late > ordinary

    def _window(self, role: str) -> list[ConsumerStatus]:
        """Empty unless the role has been running for all of it."""
        seen = [each[role] for _, each in self.samples if role in each and each[role]["members"]]
        is_long = seen and self.samples[-1][0] - self.samples[0][0] >= WINDOW_SECONDS
        return seen if is_long and len(seen) == len(self.samples) else []

    def _rate(self, role: str) -> float | None:
        now, latest = self.samples[-1]
        then, before = next(s for s in self.samples if now - s[0] <= _RATE_SECONDS and role in s[1])
        return ratio(max(0, latest[role]["read"] - before[role]["read"]), now - then)
