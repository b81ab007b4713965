"""Proposes a configuration for a file, from a sample of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from stream_nb.common.errors import quoted
from stream_nb.formats.events.fields import EACH
from stream_nb.model.attributes import Attribute, Binned, Category, Number, Set, Text, Time, Vector
from stream_nb.model.attributes.number import Numeric
from stream_nb.offline.trial import screening
from stream_nb.offline.trial.numbers import BINS, generous_range, quantile_edges
from stream_nb.offline.trial.sample import FEW_VALUES, Column, Sample
from stream_nb.offline.trial.trials import held_out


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
    row_number: str | None = None
    """A column that numbers the rows. It is offered as the id where there is no other."""
    tenants_id: str | None = None
    """A column of ids that are unique only within each tenant."""

    def add_vector(self, name: str, size: int) -> None:
        try:
            self.attributes[name], self.notes[name] = Vector(size), "an embedding"
        except ValueError as error:
            self.left_out[name] = f"it holds vectors of {size:,} numbers, and their {error}"

    def note_leak(self, name: str, how: str = "") -> None:
        if name not in self.leaks:
            self.leaks.add(name)
            self.warnings.append(
                f"{name} gives the label away{how}. If it is not known before the outcome, "
                "keep it out."
            )


def propose(sample: Sample, tenant: str | None = None) -> Proposal:
    """The column of the `tenant` is left for the caller to place."""
    owners = next((column.raws for column in sample.columns if column.name == tenant), None)
    sample = replace(sample, columns=[c for c in sample.columns if c.name != tenant])
    proposal, classes = Proposal(id=_find_id(sample)), Counter(sample.labels)
    kept: list[Column] = []
    for column in sample.columns:
        if size := screening.vector_size(column):
            proposal.add_vector(column.name, size)
            continue
        name, extra = column.name, _set_or_time(column)
        if extra:
            proposal.extras[name] = extra
            if isinstance(extra, Time) and not proposal.clock and screening.is_clock(column):
                proposal.clock = name
        if gaps := screening.telling_gaps(column, sample.labels, classes):
            proposal.note_leak(name, f": {gaps}")
        if extra and EACH in name and _helps_alone(extra, column, sample.labels):
            proposal.attributes[name] = extra
            continue
        reason = screening.why_useless(column, sample)
        if owners and not proposal.tenants_id and screening.is_id_within(column, owners):
            proposal.tenants_id, reason = name, "it looks like an id"
        if not reason and (twin := next((k for k in kept if screening.is_copy(column, k)), None)):
            reason = f"it copies {twin.name}"
        if reason:
            proposal.left_out[name] = reason
            if not proposal.row_number and screening.is_row_number(column, sample):
                proposal.row_number = name
            continue
        attribute, note = _choose_kind(column, sample.labels)
        is_numeric = isinstance(attribute, Numeric)
        raws = column.numbers if is_numeric and column.numbers else column.raws
        alone = held_out(attribute, raws, sample.labels)
        errors, baseline = alone.graded - alone.correct, alone.graded - alone.majority_correct
        if baseline >= 5 and errors <= baseline / 20:
            proposal.note_leak(name)
        if column.strays and is_numeric:
            proposal.warnings.append(
                f"{name} holds numbers, but also {quoted(min(column.strays))}. Such notes, in "
                f"{column.share(column.strays):.1%} of its cells, count as missing."
            )
        kept.append(column)
        proposal.attributes[name], proposal.notes[name] = attribute, note

    for column in kept:
        if len(proposal.attributes) > 1 and screening.recodes(column.values, sample.labels):
            del proposal.attributes[column.name]
            proposal.left_out[column.name] = "it copies the label, and so gives it away"
    return proposal


def _find_id(sample: Sample) -> str | None:
    unique = [c for c in sample.columns if len(c.counts) == len(sample.labels) > 1]
    named = [c for c in unique if screening.is_named_like_id(c) and not screening.is_rounded_id(c)]
    opaque = [c for c in unique if screening.why_useless(c, sample) == "it looks like an id"]
    return next((column.name for column in named + opaque), None)


def _set_or_time(column: Column) -> Attribute | None:
    if screening.holds_sets(column):
        return None if EACH in column.name and screening.lists_ids(column) else Set()
    return screening.time_kind(column)


def _helps_alone(attribute: Attribute, column: Column, labels: Sequence[str]) -> bool:
    unaided = held_out(attribute, [None] * len(labels), labels)
    return held_out(attribute, column.raws, labels).loss < 0.98 * unaided.loss


def _choose_kind(column: Column, labels: Sequence[str]) -> tuple[Attribute, str]:
    distinct = len(column.counts)
    if not column.numbers:
        if screening.is_prose(column):
            return Text(tokenizer=2), "free text"
        return Category(), f"{distinct:,} values"
    numbers = [number for number in column.numbers if number is not None]
    few = distinct <= FEW_VALUES and column.uniqueness <= 0.5
    if (few or screening.is_named_like_id(column)) and all(n.is_integer() for n in numbers):
        return Category(), f"{distinct:,} whole numbers"

    notes: Literal["missing"] | None = "missing" if column.strays else None
    kind: Numeric = Number(range=generous_range(numbers), notes=notes)
    note = f"from {min(numbers):g} to {max(numbers):g}"
    loss = held_out(kind, column.numbers, labels).loss
    if len(numbers) >= 10 * BINS and (edges := quantile_edges(numbers)):
        binned = Binned(range=kind.range, bins=edges, notes=notes)
        if (in_bins := held_out(binned, column.numbers, labels).loss) < 0.995 * loss:
            kind, note, loss = binned, "quantile bins predict better than a bell curve", in_bins
    # Where the words are common and the numbers recur, both may be codes.
    may_be_codes = column.share(column.strays) > 0.1 and column.uniqueness < 0.1
    if may_be_codes and held_out(Category(), column.raws, labels).loss < 0.95 * loss:
        return Category(), f"{distinct:,} values"
    return kind, note
