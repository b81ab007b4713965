"""A model in one JSON file, which needs no configuration and no broker."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from stream_nb.common.errors import StreamNBError, file_error
from stream_nb.common.strict import Strict
from stream_nb.formats.stored.counts import StoredCounts
from stream_nb.formats.stored.versions import (
    LATEST_FORMAT,
    SECOND_FORMAT,
    Damaged,
    format_for,
    parse_versioned,
)
from stream_nb.formats.stored.weights import StoredWeights
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.model.tenants.model import new_model

_LATER_SCORING = {"calibrate", "abstain_below", "label_delay"}  # than format 1


class ExportedModel(Strict):
    format: int
    schema_: dict[str, Any] = Field(alias="schema")
    scoring: Scoring
    counts: StoredCounts
    weights: StoredWeights | None = None
    fit: Any = None
    """Format 2 kept the sums of its online fit here. The weights score without them."""


def save(path: Path, model: Model, scoring: Scoring) -> None:
    """The sample stays out of the file, since it is users' data and scoring does not need it."""
    unused = _LATER_SCORING - scoring.model_dump(exclude_defaults=True).keys()
    schema = model.schema.model_copy(update={"attributes": model.attributes})
    has_weights = scoring.calibrate or bool(model.weights.events)
    needed = [format_for(schema)] + [SECOND_FORMAT] * (unused != _LATER_SCORING)
    needed += [LATEST_FORMAT] * (has_weights or scoring.label_delay is not None)
    exported = ExportedModel(
        format=max(needed),
        schema=schema.stored(),
        scoring=scoring,
        counts=StoredCounts.of(model.counts),
        weights=StoredWeights.of(replace(model.weights, coverage=None)),
    )
    left_out: Any = {"scoring": unused, "fit": True} | ({} if has_weights else {"weights": True})
    draft = path.with_name(f".{path.name}.{os.getpid()}")  # a crash must not tear an older file
    try:
        draft.write_text(
            exported.model_dump_json(by_alias=True, exclude=left_out) + "\n", encoding="utf-8"
        )
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise StreamNBError(f"Cannot write {path}: {error.strerror}.") from None


def load(path: Path) -> tuple[Model, Scoring]:
    return decode(read(path), path)


def read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise file_error(error, f"Cannot read the model {path}: {error.strerror}.") from None


def decode(data: bytes, path: Path) -> tuple[Model, Scoring]:
    try:
        exported = parse_versioned(ExportedModel, data, str(path))
        schema = Schema(**exported.schema_)
        model = new_model(schema, exported.counts.counts(schema))
        if exported.weights:
            model.weights = exported.weights.weights()
        return model, exported.scoring
    except (Damaged, ValidationError) as error:
        raise StreamNBError(
            f"{path} is not a whole stream-nb model ({error}). "
            "Write one with `model --export` or `evaluate --save`."
        ) from None
