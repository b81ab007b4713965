"""A model in one JSON file, which needs no configuration and no broker."""

import os
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from stream_nb.common.errors import StreamNBError, file_error
from stream_nb.common.strict import Strict
from stream_nb.formats.counts import StoredCounts
from stream_nb.formats.versions import FORMAT, Damaged, parse_versioned
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring


class ExportedModel(Strict):
    format: int
    schema_: dict[str, Any] = Field(alias="schema")
    scoring: Scoring
    counts: StoredCounts


def save(path: Path, model: Model, scoring: Scoring) -> None:
    exported = ExportedModel(
        format=FORMAT,
        schema=model.schema.model_copy(update={"attributes": model.attributes}).stored(),
        scoring=scoring,
        counts=StoredCounts.of(model.counts),
    )
    draft = path.with_name(f".{path.name}.{os.getpid()}")  # a crash must not tear an older file
    try:
        draft.write_text(exported.model_dump_json(by_alias=True) + "\n", encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise StreamNBError(f"Cannot write {path}: {error.strerror}.") from None


def load(path: Path) -> tuple[Model, Scoring]:
    try:
        exported = parse_versioned(ExportedModel, path.read_bytes(), str(path))
        schema = Schema(**exported.schema_)
        return Model(schema, exported.counts.counts(schema)), exported.scoring
    except OSError as error:
        raise file_error(error, f"Cannot read the model {path}: {error.strerror}.") from None
    except (Damaged, ValidationError) as error:
        raise StreamNBError(
            f"{path} is not a whole stream-nb model ({error}). "
            "Write one with `model --export` or `evaluate --save`."
        ) from None
