"""`number`: a Gaussian for each class, from exact sums."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import numpy as np

from stream_nb.common.arrays import Flags, Floats
from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.values import LARGEST_NUMBER, is_missing, require_scalar
from stream_nb.model.attributes.base import Attribute, Learned
from stream_nb.model.attributes.shift import Baseline, Shift, shift_of_moments
from stream_nb.model.running import Past, RunningEvidence
from stream_nb.model.tables import Label, Moments, Sums

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."})
VARIANCE_FLOOR = 1e-9  # as a share of the attribute's overall variance
ROUNDING = 1e-12

X = TypeVar("X", float, Floats)


@dataclass(frozen=True)
class Numeric(Attribute):
    """An attribute that reads numbers. Outside `range` they count as missing."""

    range: tuple[float, float] | None = None
    notes: Literal["missing"] | None = field(default=None, kw_only=True)
    """With "missing", text that is not a number counts as missing. Otherwise it is refused."""

    def __post_init__(self) -> None:
        if self.range and not self.range[0] < self.range[1]:
            raise ValueError("range must be [lowest, highest]")

    def number(self, raw: Any) -> float | None:
        number = raw if type(raw) is float else self._to_float(raw)
        low, high = self.range or (-math.inf, math.inf)
        return number if low <= number <= high and abs(number) <= LARGEST_NUMBER else None

    def numbers(self, raws: Sequence[Any]) -> Floats:
        """A column of numbers, NaN where missing."""
        try:
            plain = set(map(type, raws)) <= {float, int, type(None)}
            numbers = np.array(raws if plain else list(map(self._to_float, raws)), dtype=float)
        except OverflowError:  # an integer beyond every float
            numbers = np.array(list(map(self._to_float, raws)))
        low, high = self.range or (-math.inf, math.inf)
        numbers[(numbers < low) | (numbers > high) | (abs(numbers) > LARGEST_NUMBER)] = np.nan
        return numbers

    def _to_float(self, raw: Any) -> float:
        try:
            return _to_float(raw)
        except BadEvent:
            if self.notes and isinstance(raw, str):
                return math.nan
            raise


def _to_float(raw: Any) -> float:
    require_scalar(raw)
    if is_missing(raw) or (isinstance(raw, str) and raw.strip().lower() in MISSING_WORDS):
        return math.nan
    try:
        if isinstance(raw, str) and "_" in raw:  # Python's digit grouping is nobody's data
            raise ValueError(raw)
        return float(raw)
    except OverflowError:
        return math.nan
    except (TypeError, ValueError):
        raise BadEvent("bad-value", f"{quoted(raw)} is not a number") from None


@dataclass(frozen=True)
class Number(Numeric, RunningEvidence):
    kind: Literal["number"] = "number"

    table = Moments

    def read(self, raw: Any) -> float | None:
        return self.number(raw)

    def read_column(self, raws: Sequence[Any]) -> list[Any]:
        numbers = self.numbers(raws)
        values: list[Any] = numbers.tolist()
        for row in np.flatnonzero(np.isnan(numbers)).tolist():
            values[row] = None
        return values

    def evidence(
        self, table: Moments, value: float, classes: Sequence[Label], alpha: float
    ) -> list[float] | None:
        return [
            log_density(value, *gaussian) for gaussian in gaussians(table, classes, alpha)
        ] or None

    def evidence_column(
        self, table: Moments, values: Sequence[Any], classes: Sequence[Label], alpha: float
    ) -> tuple[Floats, Flags]:
        numbers = np.array(values, dtype=float)
        fitted = gaussians(table, classes, alpha)
        used = ~np.isnan(numbers) & bool(fitted)
        evidence = np.zeros((len(numbers), len(classes)))
        with np.errstate(over="ignore"):
            for column, gaussian in enumerate(fitted):
                evidence[:, column] = np.where(used, log_density(numbers, *gaussian), 0.0)
        return evidence, used

    def running_evidence(
        self, table: Moments, values: Sequence[Any], past: Past, alpha: float
    ) -> Floats:
        """Follows `gaussians` in floats. The sums are taken around the mean, for precision."""
        numbers, stored = np.array(values, float), list(map(table.of, past.classes))
        present, overall = ~np.isnan(numbers), Sums(*map(sum, zip(*stored)))
        centre = overall.mean if overall.n else numbers[present.argmax()] if present.any() else 0.0
        x = np.where(present, numbers - centre, 0.0)
        counts, means, variances = np.array([(s.n, s.mean, s.variance) for s in stored], float).T
        with np.errstate(all="ignore"):
            n = past.sums(counts, present)
            total = past.sums(counts * (means - centre), x)
            squares = past.sums(counts * (variances + (means - centre) ** 2), x * x)
            all_n, all_total, all_squares = (s.sum(axis=1)[:, None] for s in (n, total, squares))
            all_mean = all_total / all_n
            all_variance = all_squares / all_n - all_mean**2
            mean = np.where(n > 0, total / n, all_mean)
            variance = (squares - total * mean + alpha * all_variance) / (n + alpha)
            variance = np.maximum(variance, VARIANCE_FLOOR * all_variance)
            logs = -0.5 * (np.log(math.tau * variance) + (x[:, None] - mean) ** 2 / variance)
            has_varied = all_variance > ROUNDING * all_squares / all_n
        return np.where(present[:, None] & has_varied, logs, 0.0)

    def shift(self, baseline: Baseline, values: Sequence[Any], learned: float) -> Shift:
        overall = Sums(*map(sum, zip(*map(baseline.table.of, baseline.classes))))
        return shift_of_moments(overall, np.array(values, float), (learned, len(values)))

    def describe(
        self, counts: Moments, table: Moments, classes: Sequence[Label], alpha: float
    ) -> Learned:
        unvaried = [(table.of(label).mean, 0.0) for label in classes]
        fitted = zip(classes, gaussians(table, classes, alpha) or unvaried)
        return {
            "observed": {label: counts.of(label).n for label in classes},
            "gaussians": {c: {"mean": mean, "sd": math.sqrt(var)} for c, (mean, var) in fitted},
        }


def log_density(x: X, mean: float, variance: float) -> X:
    distance = x - mean
    return -0.5 * (math.log(math.tau * variance) + distance * distance / variance)


def gaussians(table: Moments, classes: Sequence[Label], alpha: float) -> list[tuple[float, float]]:
    """Each class's mean and variance, or nothing while the attribute has never varied.

    The variance is max((M2 + alpha V) / (n + alpha), 1e-9 V), with V the overall variance.
    """
    by_class = [table.of(label) for label in classes]
    overall = Sums(*map(sum, zip(*by_class)))
    if (overall_variance := overall.variance) == 0:
        return []
    fitted = []
    for own in by_class:
        if n := own.n:
            variance = n / (n + alpha) * own.variance + alpha / (n + alpha) * overall_variance
            fitted.append((own.mean, max(variance, VARIANCE_FLOOR * overall_variance)))
        else:
            fitted.append((overall.mean, overall_variance))
    return fitted
