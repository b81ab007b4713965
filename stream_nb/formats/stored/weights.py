"""A calibrated model's weights, and the fit that they come from, as JSON. Both need format 2."""

import base64
import binascii
from typing import Self

import numpy as np

from stream_nb.common.arrays import Floats
from stream_nb.common.strict import Strict
from stream_nb.formats.stored.counts import StoredLabel, plain_label
from stream_nb.formats.stored.versions import Damaged
from stream_nb.model.calibration.fitting import Fit
from stream_nb.model.calibration.weights import Weights


class StoredWeights(Strict):
    id: str
    events: int
    terms: dict[str, float]
    biases: list[tuple[StoredLabel, float]]

    @classmethod
    def of(cls, weights: Weights) -> Self:
        biases = [(plain_label(label), bias) for label, bias in weights.biases.items()]
        return cls(id=weights.id, events=weights.events, terms=weights.terms, biases=biases)

    def weights(self) -> Weights:
        return Weights(self.id, self.events, self.terms, dict(self.biases))


class StoredFit(Strict):
    terms: list[str]
    classes: list[StoredLabel]
    curvature: str
    """The upper triangle of H by rows, as base64 of little-endian doubles."""
    target: list[float]
    events: int
    clock: int

    @classmethod
    def of(cls, fit: Fit) -> Self:
        triangle = fit.curvature[np.triu_indices(len(fit.target))].astype("<f8")
        return cls(
            terms=list(fit.terms),
            classes=list(map(plain_label, fit.classes)),
            curvature=base64.b64encode(triangle.tobytes()).decode(),
            target=fit.target.tolist(),
            events=fit.events,
            clock=fit.clock,
        )

    def fit(self) -> Fit:
        target = np.array(self.target)
        return Fit(self.terms, list(self.classes), self._matrix(), target, self.events, self.clock)

    def _matrix(self) -> Floats:
        size = len(self.terms) + len(self.classes)
        try:
            triangle = np.frombuffer(base64.b64decode(self.curvature), "<f8")
        except (binascii.Error, ValueError):
            raise Damaged("the fit's curvature is unreadable") from None
        whole = len(self.target) == size and len(triangle) == size * (size + 1) // 2
        if not (whole and np.isfinite(triangle).all()):
            raise Damaged("the fit does not have one number for each weight and pair of weights")
        matrix, upper = np.zeros((size, size)), np.triu_indices(size)
        matrix[upper] = matrix.T[upper] = triangle
        return matrix
