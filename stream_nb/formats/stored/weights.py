"""A calibrated model's weights and its sample, as they are stored."""

from typing import Any, NotRequired, TypedDict

import numpy as np

from stream_nb.common.arrays import Numbering
from stream_nb.formats.stored.counts import StoredLabel
from stream_nb.formats.stored.versions import Damaged
from stream_nb.model.boosting import Forest
from stream_nb.model.sample import Coverage, Sample
from stream_nb.model.schema import Schema
from stream_nb.model.trees import Input, Inputs, Trees
from stream_nb.model.weights import Weights


class StoredTrees(TypedDict):
    classes: list[StoredLabel]
    inputs: list[Input]
    usual: list[float]
    questions: list[list[tuple[int, float]]]
    """For each tree and level, the place of an input and the edge that it is compared with."""
    leaves: bytes
    """Little-endian 32-bit floats by tree, answers and class, without the first class."""


class StoredWeights(TypedDict):
    id: str
    events: int
    terms: dict[str, float]
    biases: list[tuple[StoredLabel, float]]
    imagined: float
    coverage: tuple[list[tuple[StoredLabel, int]], int] | None
    trees: NotRequired[StoredTrees]


class StoredSample(TypedDict):
    labels: list[StoredLabel]
    classes: list[int]
    """How many events of each label the sample was offered."""
    retractions: int
    blur: float
    events: list[tuple[float, int, str, int, int]]
    """Each is a time, a hash, the values as JSON, a place in `labels`, and the number of copies."""


def store_weights(weights: Weights) -> StoredWeights:
    covered: Any = weights.coverage
    biases: Any = weights.biases
    stored: StoredWeights = {
        "id": weights.id,
        "events": weights.events,
        "terms": weights.terms,
        "biases": list(biases.items()),
        "imagined": weights.imagined,
        "coverage": (list(covered.classes.items()), covered.retractions) if covered else None,
    }
    if weights.trees:
        stored["trees"] = _store_trees(weights.trees)
    return stored


def restore_weights(stored: StoredWeights) -> Weights:
    covered = stored["coverage"]
    return Weights(
        stored["id"],
        stored["events"],
        stored["terms"],
        dict(stored["biases"]),
        stored["imagined"],
        Coverage(dict(covered[0]), covered[1]) if covered else None,
        _restore_trees(stored["trees"]) if "trees" in stored else None,
    )


def _store_trees(trees: Trees) -> StoredTrees:
    classes: Any = trees.inputs.classes
    listed: Any = list(map(tuple, trees.inputs.listed))  # A pickle must not name our class.
    inputs, edges, leaves = trees.forest
    return {
        "classes": classes,
        "inputs": listed,
        "usual": trees.usual,
        "questions": [list(zip(*tree)) for tree in zip(inputs.tolist(), edges.tolist())],
        "leaves": leaves.astype("<f4").tobytes(),
    }


def _restore_trees(stored: StoredTrees) -> Trees:
    inputs = Inputs(list(stored["classes"]), [Input(*each) for each in stored["inputs"]])
    try:
        places, edges = np.array(stored["questions"]).transpose(2, 0, 1)
        shape = len(edges), 2 ** edges.shape[1], len(inputs.classes) - 1
        leaves = np.frombuffer(stored["leaves"], "<f4").reshape(shape)
    except ValueError as error:
        raise Damaged(f"the trees cannot be read: {error}") from None
    size = len(inputs.listed)
    asks_known = 0 <= places.min() <= places.max() < size == len(stored["usual"])
    if not (asks_known and inputs.have_known_places()):
        raise Damaged("the trees cannot be read: they ask about inputs that they lack")
    return Trees(
        inputs, stored["usual"], Forest(places.astype(np.intp), edges, leaves.astype(float))
    )


def store_sample(sample: Sample) -> StoredSample:
    places = Numbering({label: place for place, label in enumerate(sample.classes)})
    events = [(t, h, text, places[label], n) for (t, h, text, label), n in sample.items()]
    return {
        "labels": list(places),
        "classes": [sample.classes.get(label, 0) for label in places],
        "retractions": sample.retractions,
        "blur": sample.blur,
        "events": events,
    }


def restore_sample(stored: StoredSample, schema: Schema) -> Sample:
    sample, labels = Sample(schema), stored["labels"]
    sample.classes = {label: events for label, events in zip(labels, stored["classes"]) if events}
    sample.retractions, sample.blur = stored["retractions"], stored["blur"]
    try:
        sample.hold(((t, h, text, labels[at]), n) for t, h, text, at, n in stored["events"])
    except IndexError:
        raise Damaged("an event of the sample belongs to no class") from None
    return sample
