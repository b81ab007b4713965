"""`number`: a Gaussian for each class, from exact sums."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np

from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.values import LARGEST_NUMBER, require_scalar
from stream_nb.model.attributes.base import Attribute, Flags, Floats
from stream_nb.model.counts import Label, Table

MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."})
VARIANCE_FLOOR = 1e-9  # as a share of the attribute's overall variance

# Times 2**400, every float from 1e-100 up is an integer. Integer sums, unlike float
# moments, are the same in any order and can be unlearned.
_SCALE_BITS = 400
_SCALE = 2.0**_SCALE_BITS
_MOMENTS = ("n", "sum", "squares")

X = TypeVar("X", float, Floats)


@dataclass(frozen=True)
class Numeric(Attribute):
    """An attribute that reads numbers. Outside `range` they count as missing."""

    range: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.range and not self.range[0] < self.range[1]:
            raise ValueError("range must be [lowest, highest]")

    def number(self, raw: Any) -> float | None:
        number = raw if type(raw) is float else _to_float(raw)
        low, high = self.range or (-math.inf, math.inf)
        return number if low <= number <= high and abs(number) <= LARGEST_NUMBER else None

    def numbers(self, raws: Sequence[Any]) -> Floats:
        """A column of numbers, NaN where missing."""
        try:
            plain = set(map(type, raws)) <= {float, int, type(None)}
            numbers = np.array(raws if plain else list(map(_to_float, raws)), dtype=float)
        except OverflowError:  # an integer beyond every float
            numbers = np.array(list(map(_to_float, raws)))
        low, high = self.range or (-math.inf, math.inf)
        numbers[(numbers < low) | (numbers > high) | (abs(numbers) > LARGEST_NUMBER)] = np.nan
        return numbers


def _to_float(raw: Any) -> float:
    require_scalar(raw)
    if raw is None or (isinstance(raw, str) and raw.strip().lower() in MISSING_WORDS):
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
class Number(Numeric):
    kind: Literal["number"] = "number"

    def read(self, raw: Any) -> float | None:
        return self.number(raw)

    def read_column(self, raws: Sequence[Any]) -> list[Any]:
        numbers = self.numbers(raws)
        values: list[Any] = numbers.tolist()
        for row in np.flatnonzero(np.isnan(numbers)).tolist():
            values[row] = None
        return values

    def cells(self, value: float) -> Iterable[tuple[str, int]]:
        scaled = int(value * _SCALE)
        return zip(_MOMENTS, (1, scaled, scaled * scaled))

    def is_possible(self, table: Table, keys: Iterable[str], label: Label, events: int) -> bool:
        n, total, squares = _moments(table, label)
        spread = n * squares - total * total
        return 0 <= n <= events and (spread >= 0 if n > 1 else spread == 0 == (1 - n) * squares)

    def evidence(
        self, table: Table, value: float, classes: Sequence[Label], alpha: float
    ) -> list[float] | None:
        return [
            log_density(value, *gaussian) for gaussian in gaussians(table, classes, alpha)
        ] or None

    def evidence_column(
        self, table: Table, values: Sequence[Any], classes: Sequence[Label], alpha: float
    ) -> tuple[Floats, Flags]:
        numbers = np.array(values, dtype=float)
        fitted = gaussians(table, classes, alpha)
        used = ~np.isnan(numbers) & bool(fitted)
        evidence = np.zeros((len(numbers), len(classes)))
        with np.errstate(over="ignore"):
            for column, gaussian in enumerate(fitted):
                evidence[:, column] = np.where(used, log_density(numbers, *gaussian), 0.0)
        return evidence, used

    def describe(self, table: Table, classes: Sequence[Label], alpha: float) -> dict[str, Any]:
        fitted = dict(zip(classes, gaussians(table, classes, alpha)))
        observed, described = {}, {}
        for label in classes:
            n, total, squares = _moments(table, label)
            mean, variance = fitted.get(label) or _mean_and_variance(n, total, squares)
            observed[label], described[label] = n, {"mean": mean, "sd": math.sqrt(variance)}
        return {"observed": observed, "gaussians": described}


def log_density(x: X, mean: float, variance: float) -> X:
    distance = x - mean
    return -0.5 * (math.log(math.tau * variance) + distance * distance / variance)


def gaussians(table: Table, classes: Sequence[Label], alpha: float) -> list[tuple[float, float]]:
    """Each class's mean and variance, or nothing while the attribute has never varied.

    The variance is max((M2 + alpha V) / (n + alpha), 1e-9 V), with V the overall variance.
    """
    moments = [_moments(table, label) for label in classes]
    overall_mean, overall = _mean_and_variance(*map(sum, zip(*moments)))
    if overall == 0:
        return []
    fitted = []
    for n, total, squares in moments:
        if n:
            mean, own = _mean_and_variance(n, total, squares)
            variance = n / (n + alpha) * own + alpha / (n + alpha) * overall
            fitted.append((mean, max(variance, VARIANCE_FLOOR * overall)))
        else:
            fitted.append((overall_mean, overall))
    return fitted


def _moments(table: Table, label: Label) -> list[int]:
    return [table.rows.get(moment, {}).get(label, 0) for moment in _MOMENTS]


def _mean_and_variance(n: int, total: int, squares: int) -> tuple[float, float]:
    if not n:
        return 0.0, 0.0
    return total / (n << _SCALE_BITS), (n * squares - total * total) / (n * n << 2 * _SCALE_BITS)
