"""What a kind of attribute supplies: how to read a value, and how to weigh it as evidence."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypedDict

from pydantic import ConfigDict

from stream_nb.common.arrays import Flags, Floats
from stream_nb.model.attributes.shift import Baseline, Shift
from stream_nb.model.calibration.lift import Prior
from stream_nb.model.running import Past
from stream_nb.model.tables import Label, RowTable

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


class Attribute(ABC):
    """A kind is a frozen dataclass whose fields are its options in the configuration.

    Methods come in twos: one for a value, for clarity, and one for a column, for speed. Property
    tests hold them equal. A missing value is None throughout.
    """

    __pydantic_config__ = ConfigDict(extra="forbid", allow_inf_nan=False)
    kind: str
    table: ClassVar[type[RowTable]]
    """The type of table that counts its values. The methods below are given such a table."""

    @abstractmethod
    def read(self, raw: Any) -> Any:
        """The value that an event's field stands for. Raises `BadEvent` if it is unusable."""

    def read_column(self, raws: Sequence[Any]) -> list[Any]:
        return list(map(self.read, raws))

    def echo(self, raws: Sequence[Any], values: Sequence[Any]) -> Sequence[Any]:
        """The fields as predictions carry them. Read again, they must give the same `values`."""
        return raws

    def evidence(
        self, table: Any, value: Any, classes: Sequence[Label], alpha: float
    ) -> list[float] | None:
        """log P(value | class) for each class, or None if the value is to be skipped."""
        logs, used = self.evidence_column(table, [value], classes, alpha)
        return list(logs[0].tolist()) if used[0] else None

    @abstractmethod
    def evidence_column(
        self, table: Any, values: Sequence[Any], classes: Sequence[Label], alpha: float
    ) -> tuple[Floats, Flags]:
        """A row of evidence for each value, zeros if skipped, and which values were used."""

    @property
    def terms(self) -> Mapping[str, float]:
        """The names of its terms in a calibrated model, each with its share of the first weight."""
        return {"value": 1.0}

    @property
    def legacy_terms(self) -> Mapping[str, float]:
        """The `terms` as release 1.1 started them. It gave a scaled term's share to the other."""
        if not (scaled := [part for part in self.terms if part.endswith(SCALED)]):
            return self.terms
        return {part: 0.0 if part in scaled else 1 / len(scaled) for part in self.terms}

    def log_lifts(
        self, table: Any, values: Sequence[Any], prior: Prior
    ) -> tuple[Sequence[Floats], Flags]:
        """The evidence for calibration: a finite matrix for each of the `terms`."""
        logs, used = self.evidence_column(table, values, prior.classes, prior.alpha)
        return [prior.bounded(logs)], used

    def shown_shares(self, table: Any, events: int) -> Mapping[str, float]:
        """How much of each term's weight goes into the one weight that explanations show."""
        return {part: (start > 0) / sum(self.terms.values()) for part, start in self.terms.items()}

    @property
    def recent_terms(self) -> Mapping[str, float]:
        """The `terms` that it adds from the recent counts of a model with a half-life."""
        return {"value": 1.0}

    def recent_lifts(
        self, table: Any, recent: Any, values: Sequence[Any], prior: Prior, past: Past
    ) -> Sequence[Floats]:
        """A matrix for each of the `recent_terms`. `table` has the lifetime counts."""
        return [prior.bounded(past.evidence(self, recent, values, prior.alpha))]

    @property
    def joins_pairs(self) -> bool:
        return False

    def pair_values(self, values: Sequence[Any]) -> Sequence[Any]:
        """The category that stands for each value in pairs, if this kind `joins_pairs`."""
        return values

    def pair_table(self, table: Any, classes: Sequence[Label]) -> Any:
        """The counts of the categories that `pair_values` gives."""
        return table

    def learned_presence(self, baseline: Baseline, values: Sequence[Any], events: int) -> float:
        """The share of learned events with a value. `values` are from `events` recent ones."""
        counted: float = sum(baseline.table.events_by_class().values()) / baseline.weight
        return min(1.0, counted + int(baseline.counts.over_limit) / baseline.events)

    def shift(self, baseline: Baseline, values: Sequence[Any], learned: float) -> Shift:
        """How far recent values, none of them missing, are from those of `learned` events."""
        return Shift()

    @abstractmethod
    def describe(self, counts: Any, table: Any, classes: Sequence[Label], alpha: float) -> Learned:
        """Says what was learned. `table` is what is scored with, which forgetting may change."""
