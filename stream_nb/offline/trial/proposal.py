"""Proposes a configuration for a file, from a sample of it."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field

from stream_nb.common.errors import quoted
from stream_nb.model.attributes import Attribute, Binned, Category, Number, Set, Text, Time
from stream_nb.model.attributes.number import Numeric
from stream_nb.model.batch import Batch
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.trial import screening
from stream_nb.offline.trial.numbers import BINS, generous_range, quantile_edges
from stream_nb.offline.trial.sample import FEW_VALUES, Column, Sample
from stream_nb.quality.grader import answers_of, tally
from stream_nb.quality.trend import Tally


@dataclass
class Proposal:
    id: str | None = None
    attributes: dict[str, Attribute] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    leaks: set[str] = field(default_factory=set)
    """The attributes that give the label away."""
    extras: dict[str, Attribute] = field(default_factory=dict)
    """Sets and times, which are used only if a search finds that they help."""
    settings: dict[str, object] = field(default_factory=dict)
    """The settings that the user gave as flags."""
    clock: str | None = None
    """A column of times that rise, for a half-life to go by."""


def propose(sample: Sample) -> Proposal:
    proposal = Proposal(id=_find_id(sample))
    kept: list[Column] = []
    for column in sample.columns:
        if extra := _set_or_time(column):
            proposal.extras[column.name] = extra
            if isinstance(extra, Time) and not proposal.clock and screening.is_clock(column):
                proposal.clock = column.name
        reason = screening.why_useless(column, sample)
        if not reason and (twin := next((k for k in kept if screening.is_copy(column, k)), None)):
            reason = f"it copies {twin.name}"
        if reason:
            proposal.left_out[column.name] = reason
            continue
        attribute, note = _choose_kind(column, sample.labels)
        alone = _held_out(attribute, column.numbers or column.raws, sample.labels)
        errors, baseline = alone.graded - alone.correct, alone.graded - alone.majority_correct
        if baseline >= 5 and errors <= baseline / 20:
            proposal.warnings.append(
                f"{column.name} gives the label away. If it is not known before the outcome, "
                "keep it out."
            )
            proposal.leaks.add(column.name)
        if column.strays and isinstance(attribute, Numeric):
            proposal.warnings.append(
                f"{column.name} holds numbers, but also {quoted(min(column.strays))}. Such rows "
                "will be refused; mend or empty those cells."
            )
        kept.append(column)
        proposal.attributes[column.name], proposal.notes[column.name] = attribute, note

    for column in kept:
        if len(proposal.attributes) > 1 and screening.recodes(column.values, sample.labels):
            del proposal.attributes[column.name]
            proposal.left_out[column.name] = "it copies the label, and so gives it away"
    return proposal


def _find_id(sample: Sample) -> str | None:
    unique = [c for c in sample.columns if len(c.counts) == len(sample.labels) > 1]
    named = [c for c in unique if screening.is_named_like_id(c)]
    # Row numbers are no ids: the next file would repeat them.
    opaque = [c for c in unique if screening.why_useless(c, sample) == "it looks like an id"]
    return next((column.name for column in named + opaque), None)


def _set_or_time(column: Column) -> Attribute | None:
    if screening.holds_sets(column):
        return Set()
    return Time() if screening.holds_times(column) else None


def _choose_kind(column: Column, labels: Sequence[str]) -> tuple[Attribute, str]:
    distinct = len(column.counts)
    if not column.numbers:
        if screening.is_prose(column):
            return Text(), "free text"
        return Category(), f"{distinct:,} values"
    numbers = [number for number in column.numbers if number is not None]
    few = distinct <= FEW_VALUES and column.uniqueness <= 0.5
    if (few or screening.is_named_like_id(column)) and all(n.is_integer() for n in numbers):
        return Category(), f"{distinct:,} whole numbers"

    gaussian = Number(range=generous_range(numbers))
    if edges := quantile_edges(numbers):
        binned = Binned(range=gaussian.range, bins=edges)
        losses = [_held_out(kind, column.numbers, labels).loss for kind in (gaussian, binned)]
        if len(numbers) >= 10 * BINS and losses[1] < 0.995 * losses[0]:
            return binned, "quantile bins predict better than a bell curve"
    return gaussian, f"from {min(numbers):g} to {max(numbers):g}"


def _held_out(attribute: Attribute, raws: Sequence[object], labels: Sequence[str]) -> Tally:
    """Grade one attribute alone on each half of the sample, after learning the other half."""
    order = random.Random(0).sample(range(len(labels)), len(labels))
    values = attribute.read_column([raws[row] for row in order])
    batch = Batch(len(order), {"x": values}, [labels[row] for row in order])
    halves, total = (batch[::2], batch[1::2]), Tally()
    for learned, graded in (halves, halves[::-1]):
        model = Model(Schema(attributes={"x": attribute}))
        model.learner.learn(learned)
        total.add(tally(*answers_of(model.score(graded, Scoring()), graded.labels, Scoring())))
    return total
