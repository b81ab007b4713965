"""Learning and scoring the rows of a data frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_nb.classifier.frame_reader import FrameReader
from stream_nb.common.arrays import Floats
from stream_nb.common.errors import BadEvent
from stream_nb.learning.loop import Prequential
from stream_nb.model.batch import Batch
from stream_nb.model.calibration.terms import require_few_terms
from stream_nb.model.model import Model
from stream_nb.model.scoring import Scoring

_ROWS = 32_768  # at once, which bounds the memory for pairs and for evidence
_CALIBRATED_ROWS = 4096


def learn(
    model: Model, scoring: Scoring, reader: FrameReader, labels: list[Any], times: Sequence[float]
) -> None:
    """Learns all rows, or raises `BadEvent` and learns none."""
    learner, batch, new = model.learner, reader.batch(), reader.undeclared()
    columns = batch.columns | {column.name: column.values for column in new}
    batch = Batch(batch.size, columns, labels, times)
    unseen = (label for label in dict.fromkeys(labels) if label not in model.counts.classes)
    for pending, label in enumerate(unseen):
        try:
            learner.admit_class(label, pending)
        except BadEvent as error:
            raise reader.frame.in_row(labels.index(label), error) from None
    kinds = {column.name: column.kind for column in new}
    if scoring.calibrate:
        require_few_terms(learner.attributes | kinds, learner.schema)
    learner.add_attributes(kinds)
    for start in range(0, batch.size, _ROWS):
        Prequential(model, scoring).run(batch[start : start + _ROWS], most_tested=0)


def probabilities(model: Model, scoring: Scoring, reader: FrameReader) -> Floats:
    """A row for each of the frame's, and a column for each of the model's classes."""
    batch, rows = reader.batch(), _CALIBRATED_ROWS if scoring.calibrate else _ROWS
    found = np.empty((batch.size, len(model.classes())))
    for start in range(0, batch.size, rows):
        part = slice(start, start + rows)
        found[part] = model.score(batch[part], scoring).probabilities
    return found


def predictions(model: Model, scoring: Scoring, reader: FrameReader) -> Any:
    """A series of classes, with None where the model has no answer."""
    classes, shares = model.classes(), probabilities(model, scoring, reader)
    if not classes:
        return reader.frame.choices([None], np.zeros(len(shares), np.intp))
    places = scoring.decide_rows(classes, shares)
    if not scoring.abstain_below:
        return reader.frame.choices(classes, places)
    places[scoring.abstains(shares.max(axis=1))] = len(classes)
    return reader.frame.choices([*classes, None], places)
