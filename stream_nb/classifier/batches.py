"""Learning and scoring the rows of a data frame."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stream_nb.classifier.frame_reader import FrameReader
from stream_nb.classifier.sentences import make_text
from stream_nb.common.arrays import Indices
from stream_nb.learning.loop import Prequential
from stream_nb.model.batch import Batch
from stream_nb.model.calibration.terms import require_few_terms
from stream_nb.model.model import Model
from stream_nb.model.scoring import Scores, Scoring

_ROWS = 32_768  # at once, which bounds the memory for pairs and for evidence
_CALIBRATED_ROWS = 4096


def learn(
    model: Model, scoring: Scoring, reader: FrameReader, labels: list[Any], times: Sequence[float]
) -> None:
    """Learns all rows, or raises `BadEvent` and learns none."""
    learner, batch, new = model.learner, reader.batch(), reader.undeclared()
    columns = batch.columns | {column.name: column.values for column in new}
    batch = replace(batch, columns=columns, labels=labels, times=times)
    if refused := learner.excess_classes(batch):
        raise reader.frame.in_row(min(refused), refused[min(refused)])
    kinds = {column.name: column.kind for column in new}
    if scoring.calibrate:
        require_few_terms(learner.attributes | kinds, learner.schema)
    for name in kinds.keys() & learner.attributes.keys():
        make_text(model, name)
    learner.add_attributes(kinds)
    for start in range(0, batch.size, _ROWS):
        Prequential(model, scoring).run(batch[start : start + _ROWS], most_tested=0)


def probabilities(model: Model, scoring: Scoring, reader: FrameReader) -> Any:
    """A frame with a column for each class. With tenants, those are the classes of the frame's."""
    parts = list(model.split(reader.batch()))
    classes = sorted(dict.fromkeys(c for own, _, _ in parts for c in own.classes()), key=str)
    places = {label: place for place, label in enumerate(classes)}
    found = np.zeros((reader.frame.size, len(classes)))
    for rows, scores in _scored(parts, scoring):
        columns = [places[label] for label in scores.classes]
        found[rows[:, None], columns] = scores.probabilities
    return reader.frame.table(classes, found)


def predictions(model: Model, scoring: Scoring, reader: FrameReader) -> Any:
    """A series of classes, with None where the model has no answer."""
    classes = model.classes()
    places = {label: place for place, label in enumerate(classes)}
    chosen = np.full(reader.frame.size, nothing := len(classes))
    for rows, scores in _scored(model.split(reader.batch()), scoring):
        own = np.array([places[label] for label in scores.classes])
        winners = own[scoring.decide_rows(scores.classes, scores.probabilities)]
        chosen[rows] = np.where(scoring.abstains(scores.sureness), nothing, winners)
    always_answers = classes and not scoring.abstain_below and (chosen < nothing).all()
    return reader.frame.choices(classes if always_answers else [*classes, None], chosen)


def _scored(
    parts: Iterable[tuple[Model, Sequence[int], Batch]], scoring: Scoring
) -> Iterator[tuple[Indices, Scores]]:
    """Some rows at a time, with their scores. Rows whose model is empty are left out."""
    most = _CALIBRATED_ROWS if scoring.calibrate else _ROWS
    for model, rows, batch in parts:
        # NumPy would read a range one number at a time.
        places = np.arange(len(rows)) if isinstance(rows, range) else np.array(rows)
        for start in range(0, batch.size if model.counts.classes else 0, most):
            yield places[start : start + most], model.score(batch[start : start + most], scoring)
