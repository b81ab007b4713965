"""Predictions as they appear on the topic."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from functools import cache, lru_cache
from io import BytesIO
from itertools import repeat
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from stream_nb.common.arrays import Flags, Floats, Indices
from stream_nb.common.errors import BadEvent
from stream_nb.formats.events.parser import Parsed
from stream_nb.model.batch import Label, Values
from stream_nb.model.model import Model, TenantModel
from stream_nb.model.schema import Schema
from stream_nb.model.scores import NO_CLASS, Explanation, Scores
from stream_nb.model.scoring import Scoring

LogScores = dict[str, float | None]
"""A log score for each class. JSON has no -Infinity, so a class that is ruled out has null."""
_Columns = list[Iterable[Any]]
_ByClass = Callable[[Floats], Iterator[Any]]
"""Makes a JSON object of each row of a matrix that has a column for each class."""


class Reached(NamedTuple):
    """How far a model has come in each partition: its offset, and the erasures that it obeyed."""

    offsets: list[int]
    erasures: list[int] | None = None

    @property
    def steps(self) -> int:
        return sum(self.offsets) + sum(self.erasures or ())


class ModelVersion(Struct, omit_defaults=True):
    """Enough to recompute a prediction from the labelled topic."""

    id: str
    alpha: float
    events: int
    """With tenants, this and `classes` are the tenant's own."""
    offsets: list[int]
    positive: str | bool | int | None = None
    threshold: float | None = None
    weights: str | None = None
    """The id of a calibrated model's weights."""
    abstain_below: float | None = None
    top: int | None = None
    """The most classes that the prediction lists."""
    classes: Annotated[int, Meta(ge=0, le=2**31)] | None = None
    """With `top`: how many classes the model had."""
    pinned: str | None = None
    """With `scorer --model`: the first 16 hex digits of the file's SHA-256."""
    class_map: int | None = None
    """How many times classes had been renamed, merged, retired or restored."""
    erasures: list[int] | None = None
    """How many erasures each partition had obeyed, if any had."""

    @property
    def reached(self) -> Reached:
        return Reached(self.offsets, self.erasures)

    @classmethod
    def of(
        cls,
        model: TenantModel,
        reached: Reached,
        scoring: Scoring,
        top: int | None = None,
        pinned: str | None = None,
    ) -> "ModelVersion":
        decision = (scoring.positive, scoring.threshold) if scoring.threshold is not None else ()
        version = cls(
            model.schema.model_id, scoring.alpha, model.events, reached.offsets, *decision
        )
        version.erasures = reached.erasures
        version.weights = model.whole.weights.id if scoring.calibrate else None
        version.abstain_below, version.pinned = scoring.abstain_below, pinned
        version.class_map = model.whole.class_map.version or None
        if top is not None:
            version.top, version.classes = top, len(model.classes)
        return version

    def scoring(self) -> Scoring:
        """The settings that were used to score. Raises `ValidationError` if they are invalid."""
        return Scoring(
            alpha=self.alpha,
            positive=self.positive,
            threshold=self.threshold,
            calibrate=self.weights is not None,
            abstain_below=self.abstain_below,
        )


class Source(Struct, gc=False):
    """The event's place in the unlabelled topic. Both are -1 if it came in a call to `serve`."""

    partition: int
    offset: int

    @property
    def is_call(self) -> bool:
        return self.partition < 0


class Prediction(Struct, gc=False):
    id: Any
    prediction: str | None
    probabilities: dict[str, float]
    attributes: dict[str, Any]
    skipped: list[str]
    time: int
    model: ModelVersion
    source: Source
    kept: dict[str, Any] | UnsetType = UNSET
    scores: LogScores | UnsetType = UNSET
    prior: LogScores | UnsetType = UNSET
    evidence: dict[str, LogScores] | UnsetType = UNSET
    weights: dict[str, float] | UnsetType = UNSET
    tenant: str | UnsetType = UNSET

    def event(self, schema: Schema) -> dict[str, Any]:
        """The fields that were scored, with the tenant's."""
        return self.attributes | ({schema.tenant: self.tenant or None} if schema.tenant else {})

    @property
    def abstained(self) -> bool:
        """Whether the model declined to answer. With under two classes, it has no probabilities."""
        return self.prediction is None and bool(self.probabilities)

    @property
    def unlisted_probability(self) -> float | None:
        """An estimate for each class that `top` cut off: an even share of what is left."""
        unlisted = (self.model.classes or 0) - len(self.probabilities)
        left = min(1.0, max(0.0, 1 - sum(self.probabilities.values())))
        return left / unlisted if unlisted > 0 else None


_decoder = msgspec.json.Decoder(Prediction)
_encoder = msgspec.json.Encoder()
to_json = _encoder.encode
"""Encodes strict JSON, in which a number that is not finite becomes null."""


def decode_prediction(data: bytes | None) -> Prediction:
    try:
        return _decoder.decode(data or b"")
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadEvent("not-a-prediction", f"the value is no prediction: {error}") from None


class Explained(Struct, omit_defaults=True):
    """A prediction with its explanation, as `predict --json` and `POST /predict` give it."""

    prediction: str | None
    probabilities: dict[str, float]
    scores: LogScores
    prior: LogScores
    evidence: dict[str, LogScores]
    skipped: list[str]
    model: ModelVersion
    weights: dict[str, float] = {}

    @classmethod
    def of(cls, explanation: Explanation, version: ModelVersion) -> "Explained":
        return cls(**asdict(explanation), model=version)


def can_tell_apart(model: TenantModel) -> bool:
    """A model that has learned one class would be sure of it for any event, so it is not asked."""
    return len(model.class_counts) > 1


def explain_as_served(model: TenantModel, values: Values, scoring: Scoring) -> Explanation:
    found = model.explain(values, scoring)
    return found if can_tell_apart(model) else Explanation(None, {}, {}, {}, {}, found.skipped)


def as_served(scores: Scores) -> Scores:
    """Leaves no classes to the events whose model cannot tell any apart."""
    can_tell = np.count_nonzero(scores.events, axis=1, keepdims=True) > 1
    return scores if can_tell.all() else replace(scores, known=scores.known & can_tell)


class Predicted(NamedTuple):
    """The predictions for a batch."""

    lines: list[bytes]
    """Each event's prediction, as JSON."""
    used: dict[str, Flags]
    """For each attribute, the events that it was used for."""
    classes: list[Label | None]
    """Each event's predicted class, if it has one."""
    confidences: Floats
    """The highest probability of each event for which there was a model, in any order."""


def predict(
    model: Model,
    parsed: Parsed,
    scoring: Scoring,
    version: ModelVersion,
    explain: bool,
) -> Predicted:
    """Scores a batch. Columns and `map` avoid running Python code for each event."""
    batch, records = parsed.batch, parsed.records
    whole = model.score(batch, scoring, explain)
    scores, used = as_served(whole), {name: whole.used[name] for name in batch.columns}
    winners = scoring.answers(scores)
    by_class = _by_class(scores, winners, version.top)
    columns = [
        parsed.ids,
        classes := scores.labels_at(winners),
        by_class(scores.probabilities),
        map(_object_with(*parsed.raw), *parsed.raw.values()),
        _skipped(used, batch.size),
        [record.time for record in records],
        _versions(whole, version),
        [Source(record.partition, record.offset) for record in records],
        map(_object_with(*parsed.kept), *parsed.kept.values()) if parsed.kept else repeat(UNSET),
        *(_explained(scores, by_class) if explain else [repeat(UNSET)] * 4),
        batch.tenants or repeat(UNSET),
    ]
    lines = BytesIO(_encoder.encode_lines(map(Prediction, *columns)))
    confidences = scores.probabilities.max(axis=1)[scores.has_classes]
    # bytes.split() would take two to four times as long.
    return Predicted(list(map(bytes.rstrip, lines)), used, classes, confidences)


def _versions(scores: Scores, version: ModelVersion) -> Iterable[Raw]:
    """The version of each event's model, which has its own tenant's numbers."""

    @cache
    def own(events: int, classes: int) -> Raw:
        listed = classes if version.top else None
        return Raw(to_json(msgspec.structs.replace(version, events=events, classes=listed)))

    sizes = scores.events.sum(axis=1).astype(int).tolist(), scores.known.sum(axis=1).tolist()
    return map(own, *sizes) if len(scores.events) > 1 else repeat(own(sizes[0][0], sizes[1][0]))


def _by_class(scores: Scores, winners: Indices, top: int | None) -> _ByClass:
    if top:
        listed = listed_columns(np.where(scores.known, scores.probabilities, -1), winners, top)

        def picked(matrix: Any) -> Any:
            return np.take_along_axis(matrix, listed, 1)

        few = replace(scores, names=picked(scores.names), known=picked(scores.known))
        return lambda matrix: few.by_class(picked(matrix))
    if len(scores.names) == 1 and scores.known.all():  # Structs are quicker than dicts.
        return lambda matrix: map(_object_with(*scores.classes), *matrix.T.tolist())
    return scores.by_class


def _explained(scores: Scores, by_class: _ByClass) -> _Columns:
    """The columns scores, prior, evidence and weights."""
    prior = by_class(np.broadcast_to(scores.prior, scores.scores.shape))
    columns: _Columns = [by_class(scores.scores), prior, _evidence(scores, by_class)]
    if not scores.weights:
        columns.append(repeat(UNSET))
    elif max(map(len, scores.weights.values())) == 1:
        columns.append(repeat(Raw(to_json({n: w.item() for n, w in scores.weights.items()}))))
    else:
        by_event = np.array(np.broadcast_arrays(*scores.weights.values())).T.tolist()
        columns.append(map(dict, map(zip, repeat(scores.weights), by_event)))
    has_classes = scores.has_classes.tolist()
    return [[x if has else UNSET for x, has in zip(column, has_classes)] for column in columns]


def _skipped(used: dict[str, Flags], size: int) -> list[tuple[str, ...]]:
    skipped: list[tuple[str, ...]] = [()] * size
    for name, flags in used.items():
        for row in (~flags).nonzero()[0].tolist():
            skipped[row] += (name,)
    return skipped


def _evidence(scores: Scores, by_class: _ByClass) -> Any:
    columns = [
        [
            logs if used else UNSET
            for logs, used in zip(by_class(matrix), scores.used[name].tolist())
        ]
        for name, matrix in scores.evidence.items()
    ]
    return map(_object_with(*scores.evidence), *columns)


@lru_cache(maxsize=16)
def _object_with(*keys: str) -> Any:
    """A constructor of JSON objects with these keys, which leaves out values that are UNSET."""
    fields = {f"field{place}": key for place, key in enumerate(keys)}
    try:
        return msgspec.defstruct("Object", list(fields), rename=fields, gc=False)
    except ValueError:  # a struct, the fast way, takes no key that needs escaping
        return lambda *values: {k: v for k, v in zip(keys, values) if v is not UNSET}


def listed_columns(probabilities: Floats, winners: Indices, top: int) -> Indices:
    """Each event's likeliest columns, in order. A winner that is not among them goes last.

    >>> listed_columns(np.array([[0.1, 0.3, 0.6]] * 2), np.array([2, 0]), top=2).tolist()
    [[2, 1], [2, 0]]
    """
    listed: Indices = np.argsort(-probabilities, axis=1, kind="stable")[:, :top]
    left_out = (winners != NO_CLASS) & (listed != winners[:, None]).all(axis=1)
    listed[left_out, -1] = winners[left_out]
    return listed
