"""Learned events by period of time, so that a spell of bad labels stands out."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from stream_nb.common.records import Record
from stream_nb.quality.grader import answers_of
from stream_nb.quality.trend import ratio
from stream_nb.service.labelled_log import LabelledParser
from stream_nb.service.model_topic.store import ModelStore
from stream_nb.service.settings import Settings

_MINUTE = 60_000
_LENGTHS = [minutes * _MINUTE for minutes in (10, 60, 24 * 60, 30 * 24 * 60, 365 * 24 * 60)]
_MOST_PERIODS, _MOST_SCORED = 23, 500


class Period(NamedTuple):
    start: int
    events: int
    agreement: float | None
    """The share of a sample of its events for which the model predicts the label."""


def periods(records: Sequence[Record], store: ModelStore, settings: Settings) -> Iterator[Period]:
    """Groups the records, which come oldest first, into periods. Empty ones are left out."""
    span = records[-1].time - records[0].time
    length = next((each for each in _LENGTHS if span < each * _MOST_PERIODS), _LENGTHS[-1])
    parser = LabelledParser(settings, store.schema)
    for number, group in groupby(records, lambda record: max(0, record.time) // length):
        within = list(group)
        step = len(within) // _MOST_SCORED + 1
        sample = parser.parse(within[::step]).batch.without_retractions()
        sample = sample.relabelled(store.model.class_of)
        sample = sample.without({row for row, name in enumerate(sample.labels) if name is None})
        right: list[bool] = []
        if sample.size:
            scores = store.model.score(sample, store.scoring)
            answers, _ = answers_of(scores, sample.labels, store.scoring)
            right = answers.right[scores.has_classes].tolist()
        yield Period(number * length, len(within), ratio(sum(right), len(right)))
