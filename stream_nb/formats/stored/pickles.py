"""What a pickle of the classifier holds: the export, and the sample, as plain data."""

from typing import TypedDict

from stream_nb.formats.stored.export import exported, restored
from stream_nb.formats.stored.shapes import ExportedModel
from stream_nb.formats.stored.versions import require_known
from stream_nb.formats.stored.weights import (
    StoredSample,
    restore_sample,
    store_sample,
)
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring


class PickledModel(TypedDict):
    export: ExportedModel
    declared: list[str]
    """The attributes that were declared. The export has those that were found too."""
    sample: StoredSample


def pickled(model: Model, scoring: Scoring) -> PickledModel:
    declared, sample = list(model.schema.attributes), store_sample(model.sample)
    return {"export": exported(model, scoring), "declared": declared, "sample": sample}


def unpickled(stored: PickledModel) -> Model:
    export = stored["export"]
    require_known(export["format"], "The pickled model")
    whole = Schema(**export["schema"])
    declared = {name: whole.attributes[name] for name in stored["declared"]}
    model = restored(export, whole.model_copy(update={"attributes": declared}))
    model.features.add(whole.attributes)
    model.sample = restore_sample(stored["sample"], model.schema)
    return model
