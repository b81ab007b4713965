"""A configuration for a file, from a sample of it."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from stream_nb.common.errors import quoted
from stream_nb.model.attributes import Attribute, Binned, Category, Number, Text
from stream_nb.model.attributes.number import Numeric
from stream_nb.model.batch import Batch
from stream_nb.model.model import Model
from stream_nb.model.schema import Schema
from stream_nb.model.scoring import Scoring
from stream_nb.offline.trial import screening
from stream_nb.offline.trial.sample import FEW_VALUES, Column, Sample
from stream_nb.quality.grader import answers_of, tally
from stream_nb.quality.trend import Tally

BINS = 8
_RANGE_MARGIN = 10  # times the spread of the middle 98%, on either side


@dataclass
class Proposal:
    id: str | None = None
    attributes: dict[str, Attribute] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def propose(sample: Sample) -> Proposal:
    proposal = Proposal(id=_find_id(sample))
    kept: list[Column] = []
    for column in sample.columns:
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
            note += "; WARNING: it gives the label away"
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


def quantile_edges(numbers: Sequence[float], bins: int = BINS) -> tuple[float, ...]:
    """Edges with about as many numbers between each pair, rounded as far as keeps them so."""
    ordered = np.sort(numbers)
    exact = np.quantile(ordered, np.arange(1, bins) / bins, method="higher")
    # A value that fills several bins, such as zero, gets an edge above it too.
    values, fills = np.unique(exact, return_counts=True)
    heavy = values[(fills > 1) | (values == ordered[0])]
    above = ordered[np.minimum(np.searchsorted(ordered, heavy, "right"), len(ordered) - 1)]
    edges = [edge for edge in np.union1d(values, above).tolist() if edge > ordered[0]]
    for digits in range(3, 17):
        rounded = [_round(edge, digits, ROUND_FLOOR) for edge in edges]
        moved = np.searchsorted(ordered, edges) - np.searchsorted(ordered, rounded)
        if len(set(rounded)) == len(edges) and moved.max(initial=0) <= len(ordered) / 100:
            return tuple(rounded)
    return tuple(edges)


def _find_id(sample: Sample) -> str | None:
    unique = [c for c in sample.columns if len(c.counts) == len(sample.labels) > 1]
    named = [c for c in unique if screening.is_named_like_id(c)]
    # Row numbers are no ids: the next file would repeat them.
    opaque = [c for c in unique if screening.why_useless(c, sample) == "it looks like an id"]
    return next((column.name for column in named + opaque), None)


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

    gaussian = Number(range=_generous_range(numbers))
    if edges := quantile_edges(numbers):
        binned = Binned(range=gaussian.range, bins=edges)
        losses = [_held_out(kind, column.numbers, labels).loss for kind in (gaussian, binned)]
        if len(numbers) >= 10 * BINS and losses[1] < 0.995 * losses[0]:
            return binned, "quantile bins predict better than a bell curve"
    return gaussian, f"from {min(numbers):g} to {max(numbers):g}"


def _generous_range(numbers: Sequence[float]) -> tuple[float, float] | None:
    low, high = np.quantile(numbers, [0.01, 0.99], method="nearest").tolist()
    if low == high:
        return None
    margin = _RANGE_MARGIN * (high - low)
    return _round(low - margin, 2, ROUND_FLOOR), _round(high + margin, 2, ROUND_CEILING)


def _round(number: float, digits: int, direction: str) -> float:
    return float(Context(digits, direction).create_decimal(repr(number)))


def _held_out(attribute: Attribute, raws: Sequence[object], labels: Sequence[str]) -> Tally:
    """How one attribute alone does on each half of the sample, having learned the other."""
    order = random.Random(0).sample(range(len(labels)), len(labels))
    values = attribute.read_column([raws[row] for row in order])
    batch = Batch(len(order), {"x": values}, [labels[row] for row in order])
    halves, total = (batch[::2], batch[1::2]), Tally()
    for learned, graded in (halves, halves[::-1]):
        model = Model(Schema(attributes={"x": attribute}))
        model.learner.learn(learned)
        total.add(tally(*answers_of(model.score(graded, 1.0), graded.labels, Scoring())))
    return total
