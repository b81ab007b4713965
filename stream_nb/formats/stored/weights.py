"""A calibrated model's weights and its sample, as they are stored."""

from typing import Any, TypedDict

from stream_nb.common.arrays import Numbering
from stream_nb.formats.stored.counts import StoredLabel
from stream_nb.formats.stored.versions import Damaged
from stream_nb.model.sample import Coverage, Sample
from stream_nb.model.schema import Schema
from stream_nb.model.weights import Weights


class StoredWeights(TypedDict):
    id: str
    events: int
    terms: dict[str, float]
    biases: list[tuple[StoredLabel, float]]
    imagined: float
    coverage: tuple[list[tuple[StoredLabel, int]], int] | None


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
    return {
        "id": weights.id,
        "events": weights.events,
        "terms": weights.terms,
        "biases": list(biases.items()),
        "imagined": weights.imagined,
        "coverage": (list(covered.classes.items()), covered.retractions) if covered else None,
    }


def restore_weights(stored: StoredWeights) -> Weights:
    covered = stored["coverage"]
    return Weights(
        stored["id"],
        stored["events"],
        stored["terms"],
        dict(stored["biases"]),
        stored["imagined"],
        Coverage(dict(covered[0]), covered[1]) if covered else None,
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
