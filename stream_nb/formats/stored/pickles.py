"""What a pickle of the classifier holds: the export, and the sample, as plain data."""

from typing import TypedDict

import msgspec

from stream_nb.formats.stored.counts import restore_counts
from stream_nb.formats.stored.export import exported
from stream_nb.formats.stored.shapes import ExportedModel
from stream_nb.formats.stored.versions import format_of
from stream_nb.formats.stored.weights import (
    StoredSample,
    restore_sample,
    restore_weights,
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
    format_of(msgspec.json.encode({"format": export["format"]}), "The pickled model")
    whole = Schema(**export["schema"])
    declared = {name: whole.attributes[name] for name in stored["declared"]}
    model = Model(whole.model_copy(update={"attributes": declared}))
    model.features.add(whole.attributes)
    model.counts.merge(restore_counts(export["counts"], model.counts))
    model.weights = restore_weights(export["weights"])
    model.sample = restore_sample(stored["sample"], model.schema)
    return model
