"""What scoring gives: the scores of a batch, and the explanation of one event."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from stream_nb.common.arrays import Flags, Floats, Indices, all_of
from stream_nb.model.batch import Label

NO_CLASS = -1
"""It stands where a place of a class is expected, and there is none."""


@dataclass(frozen=True, slots=True)
class Explanation:
    """A prediction and its reasons. For each class, `prior` plus all `evidence` is its score.

    The scores, prior and evidence are natural logarithms, and -inf where a class is ruled out.
    """

    prediction: Any
    probabilities: dict[Any, float]
    scores: dict[Any, float]
    prior: dict[Any, float]
    evidence: dict[str, dict[Any, float]]
    skipped: list[str]
    weights: dict[str, float] = field(default_factory=dict)
    """In a calibrated model: the weight by which each piece of evidence was multiplied."""

    def ranked(self) -> list[Any]:
        """The classes: the predicted one, and then the others from the likeliest down."""
        return sorted(self.scores, key=lambda c: (c != self.prediction, -self.scores[c]))


@dataclass(frozen=True, slots=True)
class Scores:
    """A scored batch. Each matrix has a row for each event, or one row for all, and a place for
    each class. Events of different tenants have different classes at a place."""

    names: Any
    known: Flags
    """Whether the model had the class at that place, when the event was scored."""
    events: Floats
    """How many events of the class it had learned."""
    shares: Floats
    """The probability P(c) of each class."""
    prior: Floats
    """The part of each score that does not depend on the event's values."""
    scores: Floats
    probabilities: Floats
    used: dict[str, Flags]
    evidence: dict[str, Floats]
    """What each attribute added to the scores. It is kept only if explanations were asked for."""
    weights: dict[str, Floats]
    """The weight of each piece of evidence. It is kept only to explain a calibrated model."""
    unmet: Floats = field(default_factory=lambda: np.zeros(1))
    """The chance that an event's class is none of those that are known."""

    def __len__(self) -> int:
        return len(self.scores)

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        if len(parts) == 1:
            return parts[0]
        width = max(part.scores.shape[1] for part in parts)

        def join(arrays: Sequence[Any], fill: Any = 0) -> Any:
            if all(len(a) == 1 and np.array_equal(a, arrays[0]) for a in arrays):
                return arrays[0] if len(parts[0]) > 1 else arrays[0].repeat(sum(map(len, parts)), 0)
            shape = (sum(map(len, parts)), width)[: arrays[0].ndim]
            whole, start = np.full(shape, fill, arrays[0].dtype), 0
            for part, array in zip(parts, arrays):
                whole[(slice(start, start + len(part)), *map(slice, array.shape[1:]))] = array
                start += len(part)
            return whole

        fields: dict[str, Any] = {}
        for name in cls.__slots__:
            found = [getattr(part, name) for part in parts]
            if isinstance(found[0], dict):
                fields[name] = {key: join([each[key] for each in found]) for key in found[0]}
            else:
                fields[name] = join(found, {"names": None, "scores": -np.inf}.get(name, 0))
        return cls(**fields)

    @property
    def classes(self) -> list[Label]:
        """The class at each place, if the events are of one tenant."""
        return list(self.names[0])

    @property
    def has_classes(self) -> Flags:
        """For each event, whether its model had learned anything."""
        return np.broadcast_to(self.known.any(axis=1), len(self))

    @property
    def sureness(self) -> Floats:
        """For each event, what `abstain_below` is compared with."""
        highest: Floats = self.probabilities.max(axis=1)
        return highest * (1 - self.unmet)

    def places_of(self, labels: Sequence[Label]) -> Indices:
        """The place of each event's label, or `NO_CLASS` if the model does not know it."""
        return places_among(self.names, labels, self.known)

    def labels_at(self, places: Indices) -> list[Any]:
        """The class at a place for each event, or None for `NO_CLASS`."""
        rows = np.arange(len(self.names))
        labels = self.names[rows, places]
        labels[places == NO_CLASS] = None
        return list(labels.tolist())

    def by_class(self, matrix: Floats) -> Iterator[dict[Any, float]]:
        """Each event's row of a matrix, under the names of the known classes."""
        names, figures, known = (
            a.tolist() for a in np.broadcast_arrays(self.names, matrix, self.known)
        )
        pairs = map(zip, names, figures)
        return map(dict, pairs if self.known.all() else map(compress, pairs, known))

    def of_one(self, matrix: Floats) -> dict[Any, float]:
        """What `by_class` gives for the first event."""
        return dict(compress(zip(self.names[0], matrix[0].tolist()), self.known[0].tolist()))

    def select(self, rows: Sequence[int] | Indices) -> "Scores":
        """The scores of some events, without their evidence."""
        picked = self._each(lambda array: array if len(array) < len(self) else array[rows])
        return replace(picked, used={}, evidence={}, weights={})

    def without_unknown_classes(self) -> "Scores":
        """Leaves out the places at which no event has a class, but for one if none has any."""
        if all_of(self.known):
            return self
        kept = self.known.any(axis=0)
        if kept.all() or not kept.any():
            return self
        evidence = {name: logs[:, kept] for name, logs in self.evidence.items()}
        return replace(self._each(lambda a: a[:, kept] if a.ndim == 2 else a), evidence=evidence)

    def _each(self, change: Callable[[Any], Any]) -> "Scores":
        arrays = {name: getattr(self, name) for name in self.__slots__}
        return replace(self, **{n: change(a) for n, a in arrays.items() if not isinstance(a, dict)})


def places_among(names: Any, labels: Sequence[Label], known: Any = True) -> Indices:
    """Where each event's label is in its row of `names`, or `NO_CLASS` if it is not known."""
    if len(names) == 1:
        listed = {name: place for place, name in enumerate(names[0])}
        places = np.array([listed.get(label, NO_CLASS) for label in labels], np.intp)
    else:
        matches = names == np.fromiter(labels, object, len(labels))[:, None]
        places = np.where(matches.any(axis=1), matches.argmax(axis=1), NO_CLASS)
    known = np.broadcast_to(known, (len(labels), names.shape[1]))
    return np.where(known[np.arange(len(labels)), places], places, NO_CLASS)
