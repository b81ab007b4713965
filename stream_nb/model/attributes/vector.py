"""`vector`: an embedding. Each class has a Gaussian around its mean, and all have one variance."""

import math
import re
import struct
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Integers
from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.values import is_missing
from stream_nb.model.attributes.base import Learned, Summed, where_used
from stream_nb.model.attributes.number import MISSING_WORDS, ROUNDING, VARIANCE_FLOOR
from stream_nb.model.attributes.shift import Baseline, Shift, shift_of_vectors
from stream_nb.model.gathered import Gathered
from stream_nb.model.lift import Prior
from stream_nb.model.vocabulary import MOST_SUMS

MOST_NUMBERS = MOST_SUMS
PACKED = "float16:"
"""A vector is held as text: this, and then its numbers as little-endian float16 in base64."""
_PACKED_TEXT = re.compile(rf"{PACKED}[A-Za-z0-9+/]{{3,}}=*")
CUT_SHORT = 'was saved with "..." in place of most numbers; save it again with .tolist()'
_LISTED = re.compile(
    r"(?:array\(|tensor\()?[\[{(]{1,2}(?P<items>[^\[\]{}]*)[\]})]{1,2}(?:,[^\[\]]{0,99}\)|\))?"
)
_NUMPY_SCALAR = re.compile(r"np\.\w{1,8}\(([^()]*)\)")
_ELLIPSIS = re.compile(r"[\d.],?\s+\.\.\.,?\s+-?\d")
_LEAST_ENCODED = 8  # numbers
_SCALE = 2.0**24  # Times this, every float16 is an integer below 2**40.
_HALF = 20  # bits


def pack(numbers: Any) -> list[str]:
    """The text of each row of a float16 matrix."""
    return [PACKED + b64encode(row).decode() for row in numbers]


def unpack(values: Sequence[str]) -> Floats:
    """A matrix with a row for each of one or more vectors."""
    data = b"".join([b64decode(value[len(PACKED) :]) for value in values])
    return np.frombuffer(data, "<f2").reshape(len(values), -1).astype(float)


def numbers_of(raw: Any) -> Sequence[Any]:
    """The items of a list or an array, or the numbers in a text. A batch of one vector is that one.

    >>> numbers_of("{0.5,2}"), numbers_of("[[0.5 2. ]]"), numbers_of("[np.float32(0.5), 2]")
    ([0.5, 2.0], [0.5, 2.0], [0.5, 2.0])
    """
    if isinstance(raw, np.ndarray) and raw.shape[:-1] in ((), (1,)):
        raw = raw.tolist()
    if isinstance(raw, list | tuple):
        is_batch = len(raw) == 1 and isinstance(raw[0], list | tuple | np.ndarray)
        return list(raw[0]) if is_batch else raw
    if is_missing(raw):
        return []
    if isinstance(raw, str):
        with suppress(ValueError):
            return _spelled(raw.strip())
        if is_cut_short(raw):
            raise BadEvent("bad-value", f"the vector {CUT_SHORT}")
    raise BadEvent("bad-value", f"{quoted(raw)} is not a list of numbers, such as [0.1, 0.2]")


def _spelled(text: str) -> list[float]:
    """Reads what JSON, PostgreSQL, NumPy, PyTorch and the APIs for embeddings write."""
    if text.startswith(PACKED):
        return list(unpack([text])[0].tolist())
    if text.lower() in MISSING_WORDS:
        return []
    if listed := _LISTED.fullmatch(text):
        items = _NUMPY_SCALAR.sub(r"\1", listed["items"])
        return list(map(float, items.replace(",", " ").split()))
    numbers = np.frombuffer(b64decode(text, validate=True), "<f4")
    # Ids and digests are valid Base64 too, but as numbers they are few or wild.
    if len(numbers) < _LEAST_ENCODED or not 1e-4 < abs(numbers).max() < 1e4:
        raise ValueError(text)
    return list(numbers.tolist())


def is_cut_short(raw: Any) -> bool:
    """Whether it is a long array as NumPy or PyTorch prints it, without the middle."""
    listed = _LISTED.fullmatch(raw.strip()) if isinstance(raw, str) else None
    return bool(listed and _ELLIPSIS.search(listed["items"]))


def abridged(raw: Any) -> Any:
    """A few words for a vector as predictions carry it. Any other value stays as it is.

    >>> abridged("float16:ADwAQA=="), abridged("north")
    ('(2 numbers)', 'north')
    """
    if isinstance(raw, str) and _PACKED_TEXT.fullmatch(raw):
        return f"({(len(raw.rstrip('=')) - len(PACKED)) * 3 // 8:,} numbers)"
    return raw


@dataclass(frozen=True)
class Vector(Summed):
    size: int
    kind: Literal["vector"] = "vector"

    family = None

    def __post_init__(self) -> None:
        if not 1 <= self.size <= MOST_NUMBERS:
            raise ValueError(f"size must be from 1 to {MOST_NUMBERS:,}")

    def read(self, raw: Any) -> str | None:
        value: str | None = self.read_column([raw])[0]
        return value

    def read_column(self, raws: Sequence[Any]) -> list[Any]:
        doubles = list(map(self._doubles, raws))
        with np.errstate(over="ignore"):
            numbers = np.frombuffer(b"".join(doubles)).astype("<f2").reshape(-1, self.size)
        bits = numbers.view("<u2")
        if (bits & 0x7C00 == 0x7C00).any():  # The highest exponent marks infinity and NaN.
            raise BadEvent("bad-value", "a vector's numbers must be finite, and within ±65,504")
        bits[bits == 0x8000] = 0  # -0 becomes 0, so that equal vectors have equal texts.
        packed = iter(pack(numbers))
        return [next(packed) if found else None for found in doubles]

    def echo(self, raws: Sequence[Any], values: Sequence[Any]) -> Sequence[Any]:
        return [value or raw for raw, value in zip(raws, values)]

    @property
    def breadth(self) -> int:
        return self.size

    def integers(self, values: Sequence[Any]) -> tuple[Integers, Integers]:
        integers = (unpack(values) * _SCALE).astype(np.int64)
        # A square can need 80 bits, so it is put together from the products of two halves.
        high, low = integers >> _HALF, integers & (1 << _HALF) - 1
        top, middle, bottom = (
            np.einsum("ij,ij->i", *halves).astype(object)
            for halves in ((high, high), (high, low), (low, low))
        )
        return integers, (top << 2 * _HALF) + (middle << _HALF + 1) + bottom

    def likelihoods(self, counts: Gathered, alpha: float) -> tuple[Floats, Flags]:
        """A class's mean has `alpha` imagined events at the mean of all.

        The variance is that within the classes, with `alpha` imagined events of the overall
        variance. A vector is skipped while all that were learned are the same.
        """
        present, vectors = counts.present, self._matrix(counts)
        stored_n, stored_squares, stored_sums = counts.cached(self._sums)
        n, squares = counts.each(stored_n, present), counts.each(stored_squares, _squared(vectors))
        sums = counts.each(stored_sums, vectors, np.arange(self.size)[:, None])

        events = n.sum(axis=0)
        mean, mean_square = sums.sum(axis=0) / events, squares.sum(axis=0) / events
        overall = mean_square - _squared(mean)
        between = np.where(n > 0, _squared(sums) / n, 0).sum(axis=0)
        spread = (squares.sum(axis=0) - between + alpha * overall) / (events + alpha)
        variance = np.maximum(spread, VARIANCE_FLOOR * overall) / self.size
        means = np.where(n > 0, (sums + alpha * mean) / (n + alpha), mean)
        distances = _squared(vectors) - 2 * _products(means, vectors) + _squared(means)
        logs = -0.5 * (self.size * np.log(math.tau * variance) + distances / variance)
        return logs, present & (overall > ROUNDING * mean_square)

    def lifts(self, counts: Gathered, prior: Prior) -> tuple[Sequence[Floats], Flags]:
        logs, used = self.likelihoods(counts, alpha=1.0)
        return [prior.centred(where_used(logs, used)) * self._damping], used

    def recent_lifts(self, lifetime: Gathered, recent: Gathered, prior: Prior) -> Sequence[Floats]:
        return self.lifts(recent, prior)[0]

    def shown_shares(self, counts: Gathered, events: Floats) -> Mapping[str, Any]:
        return {"value": self._damping}

    def shift(self, baseline: Baseline, values: Sequence[Any], learned: float) -> Shift:
        n, squares, total = (part.sum(axis=0)[0] for part in self._sums(baseline.current))
        sizes = learned, len(values)
        return shift_of_vectors(total / n, float(squares[0] / n[0]), unpack(values), sizes)

    def describe(self, baseline: Baseline, alpha: float) -> Learned:
        observed = baseline.counts.totals().ravel().astype(int)
        return {"observed": dict(zip(baseline.classes, observed.tolist()))}

    @property
    def _damping(self) -> float:
        """An embedding's numbers repeat each other, so its plain evidence is far too sure."""
        return 1 / math.sqrt(self.size)

    def _doubles(self, raw: Any) -> bytes:
        """The bytes of a vector's numbers, or none if it is missing."""
        if not (numbers := numbers_of(raw)):
            return b""
        if len(numbers) != self.size:
            detail = f"the vector has {len(numbers):,} numbers, and its size is {self.size:,}"
            raise BadEvent("bad-value", detail)
        try:
            return struct.pack(f"{self.size}d", *numbers)  # NumPy takes three times as long.
        except (struct.error, OverflowError, TypeError):
            raise BadEvent("bad-value", "a vector must hold finite numbers only") from None

    def _matrix(self, counts: Gathered) -> Floats:
        """The vectors by dimension and event, with zeros for a missing one."""
        vectors = np.zeros((len(counts.values[0]), self.size))
        if counts.present.any():
            vectors[counts.present[0]] = unpack(list(filter(None, counts.values[0])))
        return vectors.T

    def _sums(self, counts: Gathered) -> tuple[Floats, Floats, Floats]:
        """By class and column: the number of vectors, their squared lengths, and their sum."""
        n, squares, sums = (part.astype(float) for part in counts.moments(self.size, False))
        units = counts.units.astype(float)[:, None]
        return n[..., None] / units, squares[..., None] / units / _SCALE**2, sums / units / _SCALE


def _squared(vectors: Floats) -> Floats:
    """Squared lengths. Vectors have their dimensions where other arrays have the attributes."""
    return np.asarray(np.einsum("...de,...de->...e", vectors, vectors))[..., None, :]


def _products(means: Floats, vectors: Floats) -> Floats:
    """The dot product of each class's mean with each event's vector."""
    if means.shape[2] == 1:
        return (means[:, :, 0] @ vectors)[:, None]
    return np.asarray(np.einsum("cde,de->ce", means, vectors))[:, None]
