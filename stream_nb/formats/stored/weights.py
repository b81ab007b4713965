"""A calibrated model's weights and its sample, as JSON."""

from typing import Any, Self

from stream_nb.common.arrays import Numbering
from stream_nb.common.strict import Strict
from stream_nb.formats.stored.counts import StoredLabel, plain_label
from stream_nb.formats.stored.versions import Damaged
from stream_nb.model.calibration.sample import Coverage, Sample
from stream_nb.model.calibration.weights import Weights
from stream_nb.model.schema import Schema


class StoredWeights(Strict):
    id: str
    events: int
    terms: dict[str, float]
    biases: list[tuple[StoredLabel, float]]
    legacy: bool = True
    """Format 2 lacks this field and the next."""
    coverage: tuple[list[tuple[StoredLabel, int]], int] | None = None

    @classmethod
    def of(cls, weights: Weights) -> Self:
        covered: Any = weights.coverage
        return cls(
            id=weights.id,
            events=weights.events,
            terms=weights.terms,
            biases=[(plain_label(label), bias) for label, bias in weights.biases.items()],
            legacy=weights.legacy,
            coverage=(list(covered.classes.items()), covered.retractions) if covered else None,
        )

    def weights(self) -> Weights:
        coverage = Coverage(dict(self.coverage[0]), self.coverage[1]) if self.coverage else None
        return Weights(self.id, self.events, self.terms, dict(self.biases), self.legacy, coverage)


class StoredSample(Strict):
    labels: list[StoredLabel]
    classes: list[int]
    """How many events of each label the sample was offered."""
    retractions: int
    blur: float
    events: list[tuple[float, int, str, int, int]]
    """Each is a time, a hash, the values as JSON, a place in `labels`, and the number of copies."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        places = Numbering({label: place for place, label in enumerate(sample.classes)})
        events = [(t, h, text, places[label], n) for (t, h, text, label), n in sample.items()]
        return cls.model_construct(
            labels=list(places),
            classes=[sample.classes.get(label, 0) for label in places],
            retractions=sample.retractions,
            blur=sample.blur,
            events=events,
        )

    def sample(self, schema: Schema) -> Sample:
        sample, labels = Sample(schema), self.labels
        sample.classes = {label: events for label, events in zip(labels, self.classes) if events}
        sample.retractions, sample.blur = self.retractions, self.blur
        try:
            sample.hold(((t, h, text, labels[at]), n) for t, h, text, at, n in self.events)
        except IndexError:
            raise Damaged("an event of the sample belongs to no class") from None
        return sample
