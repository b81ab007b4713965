"""Predictions as they appear on the topic."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import lru_cache, partial
from io import BytesIO
from itertools import chain, islice, repeat
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from stream_nb.common.arrays import Flags, Floats, Indices
from stream_nb.common.errors import BadEvent
from stream_nb.formats.events.parser import Parsed
from stream_nb.model.batch import Batch, Values
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Explanation, Scores, Scoring
from stream_nb.model.tables import Label
from stream_nb.model.tenants.mixed import can_mix, score_mixed

LogScores = dict[str, float | None]
"""A log score for each class. JSON has no -Infinity, so a class that is ruled out has null."""
_Columns = list[Iterable[Any]]
_ByClass = Callable[[Floats], Iterator[Any]]
"""Makes a JSON object of each row of a matrix that has a column for each class."""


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

    @classmethod
    def of(
        cls,
        model: Model,
        offsets: list[int],
        scoring: Scoring,
        top: int | None = None,
        pinned: str | None = None,
    ) -> "ModelVersion":
        decision = (scoring.positive, scoring.threshold) if scoring.threshold is not None else ()
        version = cls(model.schema.model_id, scoring.alpha, model.counts.events, offsets, *decision)
        version.weights = model.weights.id if scoring.calibrate else None
        version.abstain_below, version.pinned = scoring.abstain_below, pinned
        if top is not None:
            version.top, version.classes = top, len(model.classes())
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


def can_tell_apart(model: Model) -> bool:
    """A model that has learned one class would be sure of it for any event, so it is not asked."""
    return len(model.counts.classes) > 1


def explain_as_served(model: Model, values: Values, scoring: Scoring) -> Explanation:
    found = model.explain(values, scoring)
    return found if can_tell_apart(model) else Explanation(None, {}, {}, {}, {}, found.skipped)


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
    used = {name: np.zeros(batch.size, bool) for name in batch.columns}
    parts, confidences = [], [np.zeros(0)]
    for rows, scores, versions in _scored(model, batch, scoring, version, explain):
        parts.append(
            (rows, [versions, *_answers(scores, bool(batch.tenants), version.top, scoring)])
        )
        if scores.classes:
            confidences.append(scores.probabilities.max(axis=1))
        for name, flags in used.items():
            flags[rows if len(rows) < batch.size else ...] = scores.used[name]
    versions, winners, probabilities, *explained = _in_order(parts)
    columns = [
        parsed.ids,
        classes := list(islice(winners, batch.size)),
        probabilities,
        map(_object_with(*parsed.raw), *parsed.raw.values()),
        _skipped(used, batch.size),
        [record.time for record in records],
        versions,
        [Source(record.partition, record.offset) for record in records],
        map(_object_with(*parsed.kept), *parsed.kept.values()) if parsed.kept else repeat(UNSET),
        *explained,
        batch.tenants or repeat(UNSET),
    ]
    lines = BytesIO(_encoder.encode_lines(map(Prediction, *columns)))
    # bytes.split() would take two to four times as long.
    return Predicted(list(map(bytes.rstrip, lines)), used, classes, np.concatenate(confidences))


def _scored(
    model: Model, batch: Batch, scoring: Scoring, version: ModelVersion, explain: bool
) -> Iterator[tuple[Sequence[int], Scores, Iterable[Any]]]:
    """Yields some rows, their scores, and the version of each one's model."""

    def own(events: int, scores: Scores) -> Raw:
        classes = len(scores.classes) if version.top else None
        return Raw(to_json(msgspec.structs.replace(version, events=events, classes=classes)))

    if can_mix(model, batch, scoring) and not explain:
        for rows, scores, events in score_mixed(model, batch, scoring):
            versions = map({n: own(n, scores) for n in set(events)}.get, events)
            yield rows, scores if len(scores.classes) > 1 else _unanswered(scores), versions
    else:
        for one, rows, part in model.split(batch):
            scores = one.score(part, scoring, explain)
            served = scores if can_tell_apart(one) else _unanswered(scores)
            yield rows, served, repeat(own(one.counts.events, scores))


def _unanswered(scores: Scores) -> Scores:
    return replace(scores, classes=[], evidence={}, weights={})


def _answers(scores: Scores, by_tenant: bool, top: int | None, scoring: Scoring) -> _Columns:
    """The columns prediction, probabilities, scores, prior, evidence and weights."""
    answers: _Columns = [repeat(None), repeat({})]
    by_class: _ByClass = partial(_as_dicts if by_tenant else _as_structs, scores)
    if scores.classes:
        winners = predicted_columns(scores, scoring)
        if top:
            by_class = _listed_classes(scores, listed_columns(scores.probabilities, winners, top))
        answers = [predicted_classes(scores, winners), by_class(scores.probabilities)]
    explained: _Columns = [repeat(UNSET)] * 3
    if scores.evidence:
        priors = (
            by_class(np.broadcast_to(scores.prior, scores.scores.shape))
            if top
            else repeat(Raw(to_json(dict(zip(scores.classes, scores.prior)))))
        )
        explained = [by_class(scores.scores), priors, _evidence(scores, by_class)]
    weights = Raw(to_json(scores.weights)) if scores.weights else UNSET
    return [*answers, *explained, repeat(weights)]


def _in_order(parts: Sequence[tuple[Sequence[int], _Columns]]) -> _Columns:
    """Puts the columns of several tenants' rows together."""
    if len(parts) == 1:
        return parts[0][1]
    order = np.argsort(list(chain.from_iterable(rows for rows, _ in parts))).tolist()
    sizes = [len(rows) for rows, _ in parts]
    by_field = zip(*(columns for _, columns in parts))
    joined = (list(chain.from_iterable(map(islice, pieces, sizes))) for pieces in by_field)
    return [map(column.__getitem__, order) for column in joined]


def _as_dicts(scores: Scores, matrix: Floats) -> Iterator[Any]:
    """Structs are quicker, but each tenant's classes would need a type of their own."""
    return map(dict, map(zip, scores.names or repeat(scores.classes), matrix.tolist()))


def _as_structs(scores: Scores, matrix: Floats) -> Iterator[Any]:
    return map(_object_with(*scores.classes), *matrix.T.tolist())


def _listed_classes(scores: Scores, listed: Indices) -> _ByClass:
    """Make objects of each row's listed classes. They are dicts, since the keys differ by row."""
    names = np.array(scores.names or [scores.classes], object)
    keys = np.take_along_axis(names, listed, 1).tolist()
    return lambda matrix: map(dict, map(zip, keys, np.take_along_axis(matrix, listed, 1).tolist()))


def _skipped(used: dict[str, Flags], size: int) -> list[tuple[str, ...]]:
    skipped: list[tuple[str, ...]] = [()] * size
    for name, flags in used.items():
        for row in np.flatnonzero(~flags).tolist():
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


ABSTAINED = -1


def predicted_columns(scores: Scores, scoring: Scoring) -> Indices:
    """For each event the column of its predicted class, or `ABSTAINED`."""
    winners = scoring.decide_rows(scores.classes, scores.probabilities)
    if scoring.abstain_below:
        winners[scoring.abstains(scores.sureness)] = ABSTAINED
    return winners


def predicted_classes(scores: Scores, winners: Indices) -> list[Label | None]:
    if scores.names:
        rows = zip(scores.names, winners.tolist())
        return [None if place == ABSTAINED else names[place] for names, place in rows]
    names = [*scores.classes, None]  # the last is at the index ABSTAINED
    return list(map(names.__getitem__, winners.tolist()))


def listed_columns(probabilities: Floats, winners: Indices, top: int) -> Indices:
    """Each event's likeliest columns, in order. A winner that is not among them goes last.

    >>> listed_columns(np.array([[0.1, 0.3, 0.6]] * 2), np.array([2, 0]), top=2).tolist()
    [[2, 1], [2, 0]]
    """
    listed: Indices = np.argsort(-probabilities, axis=1, kind="stable")[:, :top]
    left_out = (winners != ABSTAINED) & (listed != winners[:, None]).all(axis=1)
    listed[left_out, -1] = winners[left_out]
    return listed
