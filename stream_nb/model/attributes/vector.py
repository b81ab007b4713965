"""`vector`: an embedding. Each class has a Gaussian around its mean, and all have one variance."""

import math
import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from stream_nb.common.arrays import Flags, Floats
from stream_nb.common.errors import BadEvent, quoted
from stream_nb.common.values import is_missing
from stream_nb.model.attributes.base import Attribute, Learned
from stream_nb.model.attributes.number import MISSING_WORDS, ROUNDING, VARIANCE_FLOOR
from stream_nb.model.attributes.shift import Baseline, Shift, shift_of_vectors
from stream_nb.model.calibration.lift import Prior
from stream_nb.model.running import Past, RunningEvidence
from stream_nb.model.tables import Label, VectorSums
from stream_nb.model.tables.vector_sums import PACKED, pack, unpack

MOST_NUMBERS = 8192
_PACKED_TEXT = re.compile(rf"{PACKED}[A-Za-z0-9+/]{{3,}}=*")


def numbers_of(raw: Any) -> Sequence[Any]:
    """The items of a list, or the numbers in a text as pgvector, PostgreSQL or NumPy writes it.

    >>> numbers_of("[0.5, 2]"), numbers_of("{0.5,2}"), numbers_of("[0.5 2. ]"), numbers_of(None)
    ([0.5, 2.0], [0.5, 2.0], [0.5, 2.0], [])
    """
    if isinstance(raw, list | tuple):
        return raw
    if isinstance(raw, np.ndarray) and raw.ndim == 1:
        return list(raw.tolist())
    if is_missing(raw):
        return []
    if isinstance(raw, str):
        text = raw.strip()
        try:
            if text.startswith(PACKED):
                return list(unpack([text])[0].tolist())
            if text[:1] + text[-1:] in ("[]", "{}"):
                return list(map(float, text[1:-1].replace(",", " ").split()))
        except ValueError:
            if "..." in text:
                raise BadEvent("bad-value", 'the vector was saved with "..." in it') from None
        if text.lower() in MISSING_WORDS:
            return []
    raise BadEvent("bad-value", f"{quoted(raw)} is not a list of numbers, such as [0.1, 0.2]")


def abridged(raw: Any) -> Any:
    """A few words for a vector as predictions carry it. Any other value stays as it is.

    >>> abridged("float16:ADwAQA=="), abridged("north")
    ('(2 numbers)', 'north')
    """
    if isinstance(raw, str) and _PACKED_TEXT.fullmatch(raw):
        return f"({(len(raw.rstrip('=')) - len(PACKED)) * 3 // 8:,} numbers)"
    return raw


class _Products(NamedTuple):
    """All that the evidence needs of the sums. Each has a column for each class."""

    n: Floats
    squares: Floats
    with_event: Floats
    """The dot product of the class's sum with the event's vector."""
    with_itself: Floats
    with_all: Floats
    """The dot product of the class's sum with the sum of all classes."""


@dataclass(frozen=True)
class Vector(Attribute, RunningEvidence):
    size: int
    kind: Literal["vector"] = "vector"

    table = VectorSums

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

    def evidence_column(
        self, table: VectorSums, values: Sequence[Any], classes: Sequence[Label], alpha: float
    ) -> tuple[Floats, Flags]:
        (vectors, present), (n, squares, sums) = (
            self._matrix(values),
            table.floats(classes, self.size),
        )
        with_sums = _squared_lengths(sums)[None], (sums @ sums.sum(axis=0))[None]
        products = _Products(n[None], squares[None], vectors @ sums.T, *with_sums)
        return _log_densities(vectors, present, products, alpha)

    def running_evidence(
        self, table: VectorSums, values: Sequence[Any], past: Past, alpha: float
    ) -> Floats:
        vectors, present = self._matrix(values)
        n, squares, sums = table.floats(past.classes, self.size)
        found = np.zeros((3, len(vectors), len(n)))
        sums /= past.unit
        lengths, overall = _squared_lengths(sums), sums.sum(axis=0)
        for row, (vector, (truth, kept, weight)) in enumerate(zip(vectors, past.turns())):
            found[:, row] = sums @ vector, lengths, sums @ overall
            if kept != 1:
                sums, lengths, overall = sums * kept, lengths * kept**2, overall * kept
            if truth >= 0:
                sums[truth] += (weighted := weight * vector)
                overall += weighted
                lengths[truth] = sums[truth] @ sums[truth]
        counted = past.sums(n, present), past.sums(squares, _squared_lengths(vectors))
        return _log_densities(vectors, present, _Products(*counted, *found), alpha)[0]

    def log_lifts(
        self, table: VectorSums, values: Sequence[Any], prior: Prior
    ) -> tuple[Sequence[Floats], Flags]:
        logs, used = self.evidence_column(table, values, prior.classes, prior.unit)
        return [prior.centred(logs) * self._damping], used

    def recent_lifts(
        self, table: Any, recent: Any, values: Sequence[Any], prior: Prior, past: Past
    ) -> Sequence[Floats]:
        return [prior.centred(past.evidence(self, recent, values, 1.0)) * self._damping]

    def shown_shares(self, table: Any, events: int) -> Mapping[str, float]:
        return {"value": self._damping}

    def shift(self, baseline: Baseline, values: Sequence[Any], learned: float) -> Shift:
        parts = baseline.table.floats(baseline.classes, self.size)
        n, squares, total = (part.sum(axis=0) for part in parts)
        return shift_of_vectors(
            total / n, float(squares / n), unpack(values), (learned, len(values))
        )

    def describe(
        self, counts: VectorSums, table: VectorSums, classes: Sequence[Label], alpha: float
    ) -> Learned:
        events = counts.events_by_class()
        return {"observed": {label: events.get(label, 0) for label in classes}}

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

    def _matrix(self, values: Sequence[Any]) -> tuple[Floats, Flags]:
        """The vectors, with zeros for a missing one, and which are not missing."""
        present = np.array([value is not None for value in values], bool)
        vectors = np.zeros((len(values), self.size))
        if present.any():
            vectors[present] = unpack(list(filter(None, values)))
        return vectors, present


def _squared_lengths(vectors: Floats) -> Floats:
    lengths: Floats = np.einsum("ij,ij->i", vectors, vectors)
    return lengths


def _log_densities(
    vectors: Floats, present: Flags, sums: _Products, alpha: float
) -> tuple[Floats, Flags]:
    """A class's mean has `alpha` imagined events at the mean of all.

    The variance is that within the classes, with `alpha` imagined events of the overall variance.
    A vector is skipped while all that were learned are the same.
    """
    size, (n, squares, with_event, _, with_all) = (
        vectors.shape[1],
        (part.sum(axis=1, keepdims=True) for part in sums),
    )
    with np.errstate(all="ignore"):
        overall = squares / n - with_all / n**2
        between = np.where(sums.n > 0, sums.with_itself / sums.n, 0).sum(axis=1, keepdims=True)
        spread = (squares - between + alpha * overall) / (n + alpha)
        variance = np.maximum(spread, VARIANCE_FLOOR * overall) / size
        # A class's mean is `own` times its sum, plus `shared` times the sum of all classes.
        own = np.where(sums.n > 0, 1 / (sums.n + alpha), 0)
        shared = (1 - own * sums.n) / n
        mean_lengths = own**2 * sums.with_itself + 2 * own * shared * sums.with_all
        mean_lengths += shared**2 * with_all
        alignments = own * sums.with_event + shared * with_event
        distances = _squared_lengths(vectors)[:, None] - 2 * alignments + mean_lengths
        logs = -0.5 * (size * np.log(math.tau * variance) + distances / variance)
        used = present & (overall > ROUNDING * squares / n)[:, 0]
    return np.where(used[:, None], logs, 0.0), used
