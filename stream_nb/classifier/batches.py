"""Learning and scoring the rows of a data frame."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stream_nb.classifier.frame_reader import FrameReader
from stream_nb.classifier.sentences import make_text
from stream_nb.learning.loop import Prequential
from stream_nb.model.attributes import Attribute
from stream_nb.model.batch import Batch, Label
from stream_nb.model.model import Model
from stream_nb.model.scores import NO_CLASS, Scores
from stream_nb.model.scoring import Scoring
from stream_nb.model.vocabulary import ONLY_TENANT

_ROWS = 32_768  # at once, which bounds the memory


def learn(
    model: Model, scoring: Scoring, reader: FrameReader, labels: list[Any], times: Sequence[float]
) -> None:
    """Learns all rows, or raises `BadEvent` and learns none."""
    batch, new = reader.batch(), reader.undeclared()
    columns = batch.columns | {column.name: column.values for column in new}
    batch = model.served(replace(batch, columns=columns, labels=labels, times=times))
    if refused := model.learner.without_room(batch):
        raise reader.frame.in_row(min(refused), refused[min(refused)])
    add_attributes(model, {column.name: column.kind for column in new})
    for part in batch.in_parts(_ROWS):
        Prequential(model, scoring).run(part, most_tested=0)


def add_attributes(model: Model, kinds: Mapping[str, Attribute]) -> None:
    """One that the model has already is a category that has turned out to be text."""
    known = kinds.keys() & model.attributes.keys()
    model.features.add(kinds)
    for name in known:
        make_text(model, name)


def probabilities(model: Model, scoring: Scoring, reader: FrameReader) -> Any:
    """A frame with a column for each class. With tenants, those are the classes of the frame's."""
    classes = _classes(model, batch := reader.batch())
    found = np.zeros((batch.size, len(classes) + 1))  # The last column takes unknown classes.
    for rows, scores, columns in _scored(model, scoring, batch, classes):
        if len(columns) == 1:
            found[rows, columns[0]] = scores.probabilities
        else:
            np.put_along_axis(found[rows], columns, scores.probabilities, axis=1)
    return reader.frame.table(classes, found[:, :-1])


def predictions(model: Model, scoring: Scoring, reader: FrameReader) -> Any:
    """A series of classes, with None where the model has no answer."""
    classes = _classes(model, batch := reader.batch())
    chosen = np.full(batch.size, nothing := len(classes))
    for rows, scores, columns in _scored(model, scoring, batch, classes):
        answers = scoring.answers(scores)
        winners = columns[np.arange(len(columns)), answers]
        chosen[rows] = np.where(answers == NO_CLASS, nothing, winners)
    always_answers = classes and not scoring.abstain_below and (chosen < nothing).all()
    return reader.frame.choices(classes if always_answers else [*classes, None], chosen)


def _classes(model: Model, batch: Batch) -> list[Label]:
    tenants = map(model.of, dict.fromkeys(batch.tenants or [ONLY_TENANT]))
    return sorted(dict.fromkeys(label for own in tenants for label in own.classes), key=str)


def _scored(
    model: Model, scoring: Scoring, batch: Batch, classes: Sequence[Label]
) -> Iterator[tuple[slice, Scores, Any]]:
    """Some rows at a time, with their scores, and where each of their classes is in `classes`."""
    places = {label: place for place, label in enumerate(classes)}
    for start in range(0, batch.size, _ROWS):
        scores = model.score(batch[start : start + _ROWS], scoring)
        columns = [[places.get(label, len(classes)) for label in row] for row in scores.names]
        yield slice(start, start + _ROWS), scores, np.array(columns)
