"""A model in one JSON file, which needs no configuration and no broker."""

import os
from dataclasses import replace
from pathlib import Path

import msgspec
from pydantic import ValidationError

from stream_nb.common.errors import StreamNBError, file_error
from stream_nb.formats.stored import migrate
from stream_nb.formats.stored.counts import plain_label, restore_counts, store_counts
from stream_nb.formats.stored.shapes import ExportedModel
from stream_nb.formats.stored.versions import FORMAT, Damaged, format_of
from stream_nb.formats.stored.weights import restore_weights, store_weights
from stream_nb.model.class_map import ClassMap
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring


def exported(model: Model, scoring: Scoring) -> ExportedModel:
    stored: ExportedModel = {
        "format": FORMAT,
        "schema": model.schema.model_copy(update={"attributes": model.attributes}).stored(),
        "scoring": scoring.model_dump(include=set(Scoring.model_fields)),
        "counts": store_counts(model.counts),
        "weights": store_weights(model.served_weights),
    }
    if model.class_map.tenants:
        stored["class_map"] = dict(model.class_map.tenants), model.class_map.version
    return stored


def restored(stored: ExportedModel, schema: Schema) -> Model:
    model = Model(schema)
    model.counts.merge(restore_counts(stored["counts"], model.counts))
    model.weights = restore_weights(stored["weights"])
    model.class_map = ClassMap(*stored.get("class_map", ()))
    return model


def imported(stored: ExportedModel) -> tuple[Model, Scoring]:
    model = restored(stored, Schema(**stored["schema"]))
    model.weights = replace(model.weights, coverage=None)
    return model, Scoring(**stored["scoring"])


def save(path: Path, model: Model, scoring: Scoring) -> None:
    """The sample stays out of the file, since it is users' data and scoring does not need it."""
    stored = exported(model, scoring)
    counts, weights = stored["counts"], stored["weights"]
    counts["labels"] = list(map(plain_label, counts["labels"]))
    weights["biases"] = [(plain_label(label), bias) for label, bias in weights["biases"]]
    weights["coverage"] = None
    if trees := weights.get("trees"):
        trees["classes"] = list(map(plain_label, trees["classes"]))
    draft = path.with_name(f".{path.name}.{os.getpid()}")  # a crash must not tear an older file
    try:
        draft.write_bytes(msgspec.json.encode(stored) + b"\n")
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
        return imported(migrate.export(data, format_of(data, str(path))))
    except (Damaged, ValidationError) as error:
        raise StreamNBError(
            f"{path} is not a whole stream-nb model ({error}). "
            "Write one with `model --export` or `evaluate --save`."
        ) from None
