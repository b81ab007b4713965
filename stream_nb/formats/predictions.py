"""Predictions as they appear on the topic."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET, Raw, Struct, UnsetType

from stream_nb.common.arrays import Floats
from stream_nb.common.errors import BadEvent
from stream_nb.common.records import Record
from stream_nb.formats.parser import Parsed
from stream_nb.model.batch import Batch
from stream_nb.model.model import Model
from stream_nb.model.scoring import Explanation, Scores, Scoring

LogScores = dict[str, float | None]
"""By class. JSON has no -Infinity, so a class that is ruled out has null."""


class ModelVersion(Struct, omit_defaults=True):
    """Enough to recompute a prediction from the labelled topic."""

    id: str
    alpha: float
    events: int
    offsets: list[int]
    positive: str | bool | int | None = None
    threshold: float | None = None
    weights: str | None = None
    """The id of a calibrated model's weights."""

    @classmethod
    def of(cls, model: Model, offsets: list[int], scoring: Scoring) -> "ModelVersion":
        decision = (scoring.positive, scoring.threshold) if scoring.threshold is not None else ()
        version = cls(model.schema.model_id, scoring.alpha, model.counts.events, offsets, *decision)
        version.weights = model.calibration.weights.id if scoring.calibrate else None
        return version


class Source(Struct, gc=False):
    partition: int
    offset: int


class Prediction(Struct, gc=False):
    id: Any
    prediction: str | None
    probabilities: dict[str, float]
    attributes: dict[str, Any]
    skipped: list[str]
    time: int
    model: ModelVersion
    source: Source
    scores: LogScores | UnsetType = UNSET
    prior: LogScores | UnsetType = UNSET
    evidence: dict[str, LogScores] | UnsetType = UNSET
    weights: dict[str, float] | UnsetType = UNSET


_decoder = msgspec.json.Decoder(Prediction)
_encoder = msgspec.json.Encoder()
to_json = _encoder.encode
"""Strict JSON: what is not finite becomes null."""


def decode_prediction(data: bytes | None) -> Prediction:
    try:
        return _decoder.decode(data or b"")
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadEvent("not-a-prediction", f"the value is no prediction: {error}") from None


class Explained(Struct, omit_defaults=True):
    """What `predict --json` and `POST /predict` say."""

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


def encode_predictions(
    records: Sequence[Record],
    parsed: Parsed,
    scores: Scores,
    version: ModelVersion,
    scoring: Scoring,
) -> list[bytes]:
    """Built by column with `map`, so that no Python code runs for each event."""
    answers: list[Any] = [repeat(None), repeat({})]
    if scores.classes:
        winners = scoring.decide_rows(scores.classes, scores.probabilities).tolist()
        probabilities = _by_class(scores.classes, scores.probabilities)
        answers = [map(scores.classes.__getitem__, winners), probabilities]
    columns = [
        parsed.ids,
        *answers,
        map(_object_with(*parsed.raw), *parsed.raw.values()),
        _skipped(scores, parsed.batch),
        [record.time for record in records],
        repeat(Raw(to_json(version))),
        [Source(record.partition, record.offset) for record in records],
    ]
    if scores.evidence:
        prior = Raw(to_json(dict(zip(scores.classes, scores.prior))))
        columns += [_by_class(scores.classes, scores.scores), repeat(prior), _evidence(scores)]
    if scores.weights:
        columns.append(repeat(Raw(to_json(scores.weights))))
    return _encoder.encode_lines(map(Prediction, *columns)).split(b"\n")[:-1]


def _by_class(classes: Sequence[Any], matrix: Floats) -> Any:
    return map(_object_with(*classes), *matrix.T.tolist())


def _skipped(scores: Scores, batch: Batch) -> list[tuple[str, ...]]:
    skipped: list[tuple[str, ...]] = [()] * batch.size
    for name in batch.columns:
        for row in np.flatnonzero(~scores.used[name]).tolist():
            skipped[row] += (name,)
    return skipped


def _evidence(scores: Scores) -> Any:
    columns = [
        [
            logs if used else UNSET
            for logs, used in zip(_by_class(scores.classes, matrix), scores.used[name].tolist())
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
