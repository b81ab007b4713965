"""`number`: a Gaussian for each class, from exact sums."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Integers
from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.values import LARGEST_NUMBER, is_missing, require_scalar
from stream_nb.model.attributes.base import Attribute, Learned, Summed
from stream_nb.model.attributes.shift import Baseline, Shift, shift_of_moments
from stream_nb.model.gathered import Gathered

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."})
VARIANCE_FLOOR = 1e-9  # as a share of the attribute's overall variance
ROUNDING = 1e-12
# Times this, every float from 1e-100 up is an integer. Integer sums, unlike float moments, are the
# same in any order and can be unlearned.
_SCALE = 2**400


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
class Number(Numeric, Summed):
    kind: Literal["number"] = "number"

    def read(self, raw: Any) -> float | None:
        return self.number(raw)

    def read_column(self, raws: Sequence[Any]) -> list[Any]:
        numbers = self.numbers(raws)
        values: list[Any] = numbers.tolist()
        for row in np.flatnonzero(np.isnan(numbers)).tolist():
            values[row] = None
        return values

    def integers(self, values: Sequence[Any]) -> tuple[Integers, Integers]:
        integers = _scaled(np.array(values, float))
        return integers[:, None], integers * integers

    def likelihoods(self, counts: Gathered, alpha: float) -> tuple[Floats, Flags]:
        numbers = np.array(counts.values, float)
        means, variances, has_varied = _gaussians(counts, numbers, alpha)
        logs = -0.5 * (np.log(math.tau * variances) + (numbers - means) ** 2 / variances)
        return logs, has_varied & ~np.isnan(numbers)

    def shift(self, baseline: Baseline, values: Sequence[Any], learned: float) -> Shift:
        centre, n, sums, squares = (float(part.sum()) for part in _sums(baseline.current))
        sd = math.sqrt(max(0.0, squares / n - (sums / n) ** 2))
        return shift_of_moments(centre + sums / n, sd, np.array(values), (learned, len(values)))

    def describe(self, baseline: Baseline, alpha: float) -> Learned:
        observed, classes = baseline.counts.totals().ravel().astype(int), baseline.classes
        means, variances, has_varied = _gaussians(baseline.current, np.full((1, 1), np.nan), alpha)
        if not has_varied.all():
            means, variances = np.where(observed, means.ravel(), 0.0), np.zeros(len(classes))
        fitted = zip(classes, means.ravel().tolist(), np.sqrt(variances).ravel().tolist())
        return {
            "observed": dict(zip(classes, observed.tolist())),
            "gaussians": {label: {"mean": mean, "sd": sd} for label, mean, sd in fitted},
        }


class _Sums(NamedTuple):
    """Sums of the distances from each column's mean. Around 0, floats would lose the variance."""

    centres: Floats
    n: Floats
    distances: Floats
    squares: Floats


def _scaled(numbers: Floats) -> Integers:
    return np.array(list(map(int, (numbers * float(_SCALE)).tolist())), object)


def _sums(counts: Gathered) -> _Sums:
    moments, units = counts.moments(1, are_large=True), counts.units.astype(object)
    n, squares, sums = (part.astype(object) for part in (*moments[:2], moments.sums[:, :, 0]))
    centres = (sums.sum(axis=0) / (np.maximum(1, n.sum(axis=0)) * _SCALE)).astype(float)
    exact = _scaled(centres)
    distances = sums - n * exact
    squares = squares - exact * (sums + distances)
    parts = n / units, distances / (units * _SCALE), squares / (units * _SCALE**2)
    return _Sums(centres, *(part.astype(float)[:, :, None] for part in parts))


def _gaussians(counts: Gathered, numbers: Floats, alpha: float) -> tuple[Floats, Floats, Flags]:
    """Each class's mean and variance, and whether the attribute has ever varied.

    The variance is max((M2 + alpha V) / (n + alpha), 1e-9 V), with V the overall variance.
    """
    stored, present = counts.cached(_sums), ~np.isnan(numbers)
    centres, is_empty = stored.centres, stored.n.sum(axis=(0, 2)) == 0
    if is_empty.any():  # The first number that comes is the nearest to the mean that is known.
        centres, columns = centres.copy(), np.broadcast_to(counts.columns, numbers.shape)
        comes_first = present & is_empty[columns]
        centres[columns[comes_first][::-1]] = numbers[comes_first][::-1]
    centres = centres[counts.columns]
    x = np.where(present, numbers - centres, 0.0)
    n, sums, squares = map(counts.each, stored[1:], (present, x, x * x))

    events, mean_square = n.sum(axis=0), squares.sum(axis=0) / n.sum(axis=0)
    overall_mean = sums.sum(axis=0) / events
    overall_variance = mean_square - overall_mean**2
    means = np.where(n > 0, sums / n, overall_mean)
    variances = (squares - sums * means + alpha * overall_variance) / (n + alpha)
    variances = np.where(n > 0, variances, overall_variance)
    variances = np.maximum(variances, VARIANCE_FLOOR * overall_variance)
    return centres + means, variances, overall_variance > ROUNDING * mean_square
