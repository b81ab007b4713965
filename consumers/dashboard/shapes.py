"""The API's JSON: the types of its answers, and their OpenAPI schemas."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

import msgspec

from stream_nb.formats.events.dead_letters import DeadLetter
from stream_nb.formats.predictions.record import Explained, Prediction
from stream_nb.model.account import Account
from stream_nb.model.attributes.base import Gaussian
from stream_nb.model.description import ModelOutline
from stream_nb.model.words import Piece
from stream_nb.operations.status import ConsumerStatus, ModelSummary
from stream_nb.operations.tenants import TenantFields, TenantSize
from stream_nb.operations.why import Why
from stream_nb.quality.input_drift import InputDrift
from stream_nb.quality.quality import QualityReport
from stream_nb.quality.trend import Point
from stream_nb.service.joining.served import ServedReport

from ..web.bodies import Refusal


class ConsumerWithRate(ConsumerStatus):
    rate: float | None


class QualityWithHistory(QualityReport):
    history: list[Point]


class Finding(TypedDict):
    title: str
    detail: str
    command: str | None
    """The command that deals with it, if there is one."""
    card: str | None
    """The part of the page that tells more."""


class Health(TypedDict):
    state: Literal["healthy", "starting", "trouble"]
    findings: list[Finding]
    """The troubles, and then the next step if the service is not yet set up."""


class OpenLetter(DeadLetter):
    key: str | None
    time: int
    """When it was refused, in epoch milliseconds."""
    is_cut: bool


class Reason(TypedDict):
    reason: str
    total: int
    waiting: int
    """How many of these dead letters `command` would send back."""
    cut: int
    """How many were too large to keep whole, and so cannot be sent back."""
    first: int
    last: int
    command: str
    latest: list[OpenLetter]
    remedy: NotRequired[str]


class LetterSummary(TypedDict):
    total: int
    only_latest: bool
    reasons: list[Reason]


class Overview(TenantFields):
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
    dead_letter_summary: LetterSummary
    health: Health
    worse: dict[str, list[str]]
    """Of the lifetime, recent and served figures, those that are worse than the majority's."""
    enough_labels: int
    topic_ids: dict[str, str]
    """The topics' ids. If one goes or changes, as after `reset`, earlier answers are void."""


class ValueRow(TypedDict):
    value: str
    probabilities: dict[str, float]
    counts: dict[Any, int]
    """The value's count in each class in which it was seen."""


class AttributeExcerpt(TypedDict):
    kind: str
    described: bool
    """False if the model has too many attributes for this one to have rows or Gaussians."""
    gaussians: dict[str, Gaussian] | None
    observed: dict[str, int] | None
    rows: list[ValueRow]
    """The values shown. They are a list, since JavaScript reorders keys that look like numbers."""
    values: int
    choices: list[str]


class ModelExcerpt(ModelOutline):
    attributes: dict[str, AttributeExcerpt]
    cut: list[str]
    """A sentence for each way in which this is less than the whole model."""


class OwnValue(TypedDict):
    value: str
    share: float
    share_elsewhere: float


class ClassProfile(TypedDict):
    label: str
    attributes: dict[str, list[OwnValue]]
    units: dict[str, str]
    """What each attribute's figures are: shares of "events" or of "words", or a "mean"."""


class Predictions(TypedDict):
    sampled: bool
    searched: int
    """How many of the latest predictions the filters were tried on."""
    matches: int
    """How many matched. `predictions` may list fewer."""
    id_search: str | None
    """How the search for the exact id in the whole topic stands, unless it was found."""
    is_searching: bool
    """Whether a search of the topic is under way. Ask again to keep it going."""
    predictions: list[Prediction]


class TenantChoices(TypedDict):
    tenants: list[TenantSize]


class Pending(TypedDict):
    stage: str
    done: int
    total: int
    """How many offsets there are to read, or zero if that is not known."""


class WhatIf(TypedDict):
    answer: Explained | None
    """The explained prediction, or null if a field was refused."""
    account: Account | None
    words: dict[str, list[Piece]]
    messages: dict[str, str]
    """By field: why it was refused or skipped."""


JSON_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": {"type": "object"}}},
    }
}
_SHAPES: Sequence[type] = (
    *(Overview, ModelExcerpt, ClassProfile, Predictions, TenantChoices),
    *(Why, Pending, WhatIf, Explained, Refusal),
)
_REFERENCES, COMPONENTS = msgspec.json.schema_components(
    _SHAPES, ref_template="#/components/schemas/{name}"
)


def response(shape: type, description: str = "OK") -> dict[str, Any]:
    """The OpenAPI description of an answer of this type."""
    schema = _REFERENCES[_SHAPES.index(shape)]
    return {"description": description, "content": {"application/json": {"schema": schema}}}
