"""The types of the API's answers, from which its OpenAPI schemas are made."""

from collections.abc import Sequence
from typing import Any, TypedDict

import msgspec

from stream_nb.formats.dead_letters import DeadLetter
from stream_nb.formats.predictions import Explained, Prediction
from stream_nb.model.attributes.base import Gaussian
from stream_nb.model.description import ModelOutline
from stream_nb.quality.input_drift import InputDrift
from stream_nb.quality.quality import QualityReport
from stream_nb.quality.trend import Point
from stream_nb.service.joining.served import ServedReport
from stream_nb.service.status import ConsumerStatus, ModelSummary


class ConsumerWithRate(ConsumerStatus):
    rate: float | None


class QualityWithHistory(QualityReport):
    history: list[Point]


class Overview(TypedDict):
    name: str
    loading: bool
    problem: str | None
    consumers: dict[str, ConsumerWithRate]
    model: ModelSummary
    quality: QualityWithHistory
    served: ServedReport | None
    input_drift: dict[str, float]
    input_drift_details: InputDrift
    dead_letters: list[DeadLetter]


class ValueRow(TypedDict):
    value: str
    probabilities: dict[str, float]


class AttributeExcerpt(TypedDict):
    kind: str
    described: bool
    """False if the model has too many attributes for this one to have rows or Gaussians."""
    gaussians: dict[str, Gaussian] | None
    observed: dict[str, int] | None
    rows: list[ValueRow]
    """A list, since JavaScript reorders keys that look like numbers."""
    values: int
    choices: list[str]


class ModelExcerpt(ModelOutline):
    attributes: dict[str, AttributeExcerpt]
    cut: list[str]
    """A sentence for each way in which this is less than the whole model."""


class Predictions(TypedDict):
    sampled: bool
    searched: int
    predictions: list[Prediction]


class Refusal(TypedDict):
    reason: str
    detail: str


_SHAPES: Sequence[type] = (Overview, ModelExcerpt, Predictions, Explained, Refusal)
_REFERENCES, COMPONENTS = msgspec.json.schema_components(
    _SHAPES, ref_template="#/components/schemas/{name}"
)


def response(shape: type, description: str = "OK") -> dict[str, Any]:
    """The OpenAPI description of an answer of this type."""
    schema = _REFERENCES[_SHAPES.index(shape)]
    return {"description": description, "content": {"application/json": {"schema": schema}}}
