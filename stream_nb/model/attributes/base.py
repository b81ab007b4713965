"""What a kind of attribute supplies: how to read a value, and how to turn counts into terms."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypedDict

import numpy as np
from pydantic import ConfigDict

from stream_nb.common.arrays import Flags, Floats, Indices, Integers, all_of
from stream_nb.model.attributes.shift import Baseline, Shift
from stream_nb.model.gathered import Gathered
from stream_nb.model.lift import Prior

SCALED = ", scaled"
"""It ends the name of a term that is another one divided by the root of a text's length."""


class Gaussian(TypedDict):
    mean: float
    sd: float


class Learned(TypedDict, total=False):
    """What an attribute has learned, for people. The innermost keys are classes."""

    counts: dict[str, dict[Any, int]]
    probabilities: dict[str, dict[Any, float]]
    observed: dict[Any, int]
    gaussians: dict[Any, Gaussian]


class AsCategory(NamedTuple):
    """Values as they take part in pairs, with the counts that they have alone."""

    symbols: Indices
    own: Floats
    known: Flags
    totals: Floats
    distinct: Indices


class Attribute(ABC):
    """A kind is a frozen dataclass whose fields are its options in the configuration.

    Its formulas take several attributes at once: all that are of one `family`. Their arrays are
    indexed as `Gathered` says. A missing value is None throughout.
    """

    __pydantic_config__ = ConfigDict(extra="forbid", allow_inf_nan=False)
    kind: str
    has_words: ClassVar[bool] = False
    """Whether a value is a list, each of whose words counts in a row of its own."""
    depends_on_ranks: ClassVar[bool] = False
    """Whether its evidence rests on a whole column, and so cannot follow the events of a batch."""

    @abstractmethod
    def read(self, raw: Any) -> Any:
        """The value that an event's field stands for. Raises `BadEvent` if it is unusable."""

    def read_column(self, raws: Sequence[Any]) -> list[Any]:
        return list(map(self.read, raws))

    def echo(self, raws: Sequence[Any], values: Sequence[Any]) -> Sequence[Any]:
        """The fields as predictions carry them. Read again, they must give the same `values`."""
        return raws

    @property
    def family(self) -> Hashable | None:
        """It is equal for attributes that have the same formulas, and None for one of its own."""
        return type(self)

    @property
    def breadth(self) -> int:
        """About how many numbers its formulas hold for each column and class."""
        return 1

    @abstractmethod
    def likelihoods(self, counts: Gathered, alpha: float) -> tuple[Floats, Flags]:
        """log P(value | class), and which values are evidence. The others' figures are ignored."""

    @property
    def terms(self) -> Mapping[str, float]:
        """The names of its terms in a calibrated model, each with its share of the first weight."""
        return {"value": 1.0}

    def lifts(self, counts: Gathered, prior: Prior) -> tuple[Sequence[Floats], Flags]:
        """The evidence for calibration: a finite array for each of the `terms`."""
        logs, used = self.likelihoods(counts, prior.alpha)
        return [prior.bounded(logs)], used

    def shown_shares(self, counts: Gathered, events: Floats) -> Mapping[str, Any]:
        """How much of each term's weight goes into the one weight that explanations show."""
        return {part: (start > 0) / sum(self.terms.values()) for part, start in self.terms.items()}

    @property
    def recent_terms(self) -> Mapping[str, float]:
        """The `terms` that it adds from the recent counts of a model with a half-life."""
        return {"value": 1.0}

    def recent_lifts(self, lifetime: Gathered, recent: Gathered, prior: Prior) -> Sequence[Floats]:
        """An array for each of the `recent_terms`."""
        logs, used = self.likelihoods(recent, prior.alpha)
        return [prior.bounded(where_used(logs, used))]

    @property
    def joins_pairs(self) -> bool:
        return False

    def pair_values(self, values: Sequence[Any]) -> Sequence[Any]:
        """The category that stands for each value in pairs, if this kind `joins_pairs`."""
        return values

    def as_category(self, counts: Gathered, kinds: Sequence[Any]) -> AsCategory:
        """`kinds` has that of each attribute, with its own options."""
        alone = counts.own, counts.known, counts.totals(), counts.distinct()
        return AsCategory(counts.symbols, *alone)

    def learned_presence(self, baseline: Baseline, values: Sequence[Any], events: int) -> float:
        """The share of learned events with a value. `values` are from `events` recent ones."""
        return min(1.0, baseline.values_each)

    def shift(self, baseline: Baseline, values: Sequence[Any], learned: float) -> Shift:
        """How far recent values, none of them missing, are from those of `learned` events."""
        return Shift()

    @abstractmethod
    def describe(self, baseline: Baseline, alpha: float) -> Learned:
        """Says what was learned."""


class Summed(Attribute):
    """A kind whose values are not counted one by one, but summed with their squares."""

    @abstractmethod
    def integers(self, values: Sequence[Any]) -> tuple[Integers, Integers]:
        """Values, none of them missing, as rows of integers, and each row's sum of squares."""


def where_used(logs: Floats, used: Flags) -> Floats:
    """Evidence, with zeros for the values that are skipped."""
    return logs if all_of(used) else np.where(used, logs, 0.0)
