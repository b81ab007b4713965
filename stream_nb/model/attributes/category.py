"""`category`: one of a set of values."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from stream_nb.common.arrays import Flags, Floats
from stream_nb.common.values import canonical, canonical_column
from stream_nb.model.attributes.base import Attribute, Learned
from stream_nb.model.attributes.frequencies import describe_values, log_shares
from stream_nb.model.attributes.shift import Baseline, Shift, shift_of_frequencies
from stream_nb.model.gathered import Gathered
from stream_nb.model.lift import Prior


class Discrete(Attribute):
    """An attribute with one value out of a set."""

    family = "discrete"
    joins_pairs = True

    def likelihoods(self, counts: Gathered, alpha: float) -> tuple[Floats, Flags]:
        return log_shares(counts.own, counts.totals(), counts.distinct(), alpha), counts.known

    def lifts(self, counts: Gathered, prior: Prior) -> tuple[Sequence[Floats], Flags]:
        return [prior.log_lift(counts.own)], counts.known

    def recent_lifts(self, lifetime: Gathered, recent: Gathered, prior: Prior) -> Sequence[Floats]:
        return [prior.log_lift(recent.own)]

    def shift(self, baseline: Baseline, values: Sequence[Any], learned: float) -> Shift:
        return shift_of_frequencies(baseline, Counter(values), (learned, len(values)), rare=1)

    def describe(self, baseline: Baseline, alpha: float) -> Learned:
        values, _ = baseline.counts.by_value()
        return describe_values(baseline, self.in_order(set(values)), alpha)

    def in_order(self, values: Collection[str]) -> list[str]:
        """The values as they are listed for people."""
        return sorted(values)


@dataclass(frozen=True)
class Category(Discrete):
    kind: Literal["category"] = "category"

    read = staticmethod(canonical)
    read_column = staticmethod(canonical_column)
