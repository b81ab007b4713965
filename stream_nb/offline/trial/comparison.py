"""Trying variants of a schema on the same events: bins, pairs and half-lives."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from stream_nb.common.errors import BadEvent
from stream_nb.common.times import ROW_NUMBER, read_time
from stream_nb.formats.events import Event, field
from stream_nb.formats.reader import EventReader
from stream_nb.model.attributes import Attribute, Binned, Number
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.trial.evaluation import Evaluation, EvaluationReport
from stream_nb.offline.trial.proposal import quantile_edges

_HALF_LIVES = (30, 300, 3000)  # in events
_EVENTS_FOR_BINS = 1000


@dataclass(frozen=True)
class Trial:
    schema: Schema
    rebinned: bool
    """Whether Gaussians were replaced with bins."""
    model: Model
    report: EvaluationReport

    @property
    def loss(self) -> float:
        return float(self.report["log_loss"] or 0)


def compare(schema: Schema, scoring: Scoring, events: Sequence[Event]) -> Iterator[Trial]:
    """Each model with and without bins, then the better of the two with some half-lives.

    The events must be valid. They are numbered if the schema names no time.
    """
    choices = [schema.attributes]
    if (binned := _binned(schema.attributes, events[:_EVENTS_FOR_BINS])) != schema.attributes:
        choices.append(binned)
    time = schema.time or ROW_NUMBER
    timeless = schema.stored() | {"half_life": None, "time": None}

    def attempt(**changes: Any) -> Iterator[Trial]:
        with suppress(ValidationError):  # too many attributes for pairs, or no span of time
            variant = Schema.model_validate(timeless | changes)
            if variant.model != "aode" or Model(variant).learner.pairs:
                yield _try(variant, scoring, events, variant.attributes != schema.attributes)

    for model in ("naive-bayes", "aode"):
        plain = [trial for kinds in choices for trial in attempt(model=model, attributes=kinds)]
        yield from plain
        if best := min(plain, key=lambda trial: trial.loss, default=None):
            for half_life in _half_lives(schema, events):
                kinds = best.schema.attributes
                yield from attempt(model=model, attributes=kinds, half_life=half_life, time=time)


def _try(schema: Schema, scoring: Scoring, events: Sequence[Event], rebinned: bool) -> Trial:
    reader, evaluation = EventReader(schema), Evaluation(schema, scoring)
    for number, event in enumerate(events, 1):
        with suppress(BadEvent):  # past the limit on classes, or too far ahead for this half-life
            time = number if schema.time == ROW_NUMBER else reader.time(event)
            evaluation.update(reader.values(event), reader.label(event), time)
    return Trial(schema, rebinned, evaluation.model, evaluation.report())


def _binned(attributes: dict[str, Attribute], events: Sequence[Event]) -> dict[str, Attribute]:
    binned = dict(attributes)
    for name, kind in attributes.items():
        if isinstance(kind, Number):
            numbers = kind.read_column([field(event, name) for event in events])
            present = [number for number in numbers if number is not None]
            if present and (edges := quantile_edges(present)):
                binned[name] = Binned(range=kind.range, bins=edges)
    return binned


def _half_lives(schema: Schema, events: Sequence[Event]) -> list[float]:
    """In the time's own unit, and with the schema's own among them."""
    gap = 1.0
    if schema.time not in (None, ROW_NUMBER):
        times = sorted(read_time(field(event, schema.time or "")) for event in events)
        usual = times[len(times) // 10 : len(times) - len(times) // 10]  # without stray times
        gap = (usual[-1] - usual[0]) / len(usual)
    tried = {float(f"{size * gap:.2g}") for size in _HALF_LIVES if size < len(events)}
    return sorted(tried | {schema.half_life} if schema.half_life else tried)
