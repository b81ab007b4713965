"""Adding one model to another."""

import copy

from stream_nb.common.errors import StreamNBError
from stream_nb.model.attributes import Attribute
from stream_nb.model.calibration.terms import list_terms
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema


def merge(ours: Model, theirs: Model) -> None:
    attributes = theirs.attributes | ours.attributes
    differences = _with_attributes(ours.schema, attributes).differences(
        _with_attributes(theirs.schema, attributes | theirs.attributes)
    )
    if sum(attribute.kind == "bag" for attribute in attributes.values()) > 1:
        differences.append("their bags have different names")
    if differences:
        raise StreamNBError(f"The models cannot be merged: {'; '.join(differences)}.")
    ours.learner.add_attributes(attributes)
    ours.counts.merge(copy.deepcopy(theirs.counts) if theirs is ours else theirs.counts)
    ours.calibration.merge(theirs.calibration, list_terms(ours.attributes, ours.learner.pairs))


def _with_attributes(schema: Schema, attributes: dict[str, Attribute]) -> Schema:
    return schema.model_copy(update={"attributes": attributes})
