"""Proposes a configuration for a file, from a sample of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from stream_nb.common.errors import quoted
from stream_nb.common.values import fold
from stream_nb.formats.events.fields import EACH
from stream_nb.model.attributes import Attribute, Binned, Category, Number, Set, Text, Time, Vector
from stream_nb.model.attributes.number import Numeric
from stream_nb.offline.trial import screening
from stream_nb.offline.trial.numbers import BINS, bin_edges, histogram_for
from stream_nb.offline.trial.sample import FEW_VALUES, Column, Sample
from stream_nb.offline.trial.trials import held_out


@dataclass
class Proposal:
    id: str | None = None
    attributes: dict[str, Attribute] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    extras: dict[str, Attribute] = field(default_factory=dict)
    """Sets and times, which a calibrated model uses and a plain one does not."""
    settings: dict[str, object] = field(default_factory=dict)
    """The settings that the user gave as flags."""
    clock: str | None = None
    """A column of times that the rows are in the order of, for a half-life to go by."""
    false_ids: list[str] = field(default_factory=list)
    """The columns that could be taken for the id, though their values would recur."""

    def add_vector(self, name: str, size: int) -> None:
        try:
            self.attributes[name], self.notes[name] = Vector(size), "an embedding"
        except ValueError as error:
            self.left_out[name] = f"it holds vectors of {size:,} numbers, and their {error}"

    def leave_out(self, name: str, reason: str) -> None:
        self.attributes.pop(name, None)
        self.extras.pop(name, None)
        self.left_out[name] = reason


def propose(sample: Sample, tenant: str | None = None, is_file: bool = True) -> Proposal:
    """The column of the `tenant` is no attribute. Only a file's counters start again."""
    owners = next((column.raws for column in sample.columns if column.name == tenant), None)
    sample = replace(sample, columns=[c for c in sample.columns if c.name != tenant])
    proposal, classes = Proposal(), Counter(sample.labels)
    counters = [c.name for c in sample.columns if is_file and screening.starts_afresh(c, sample)]
    vectors = {c.name: size for c in sample.columns if (size := screening.vector_size(c))}
    possible_ids = [c for c in sample.columns if c.name not in (*counters, *vectors)]
    proposal.id = _find_id(possible_ids, sample, owners)
    kept: list[Column] = []
    for column in sample.columns:
        name = column.name
        gaps = screening.telling_gaps(column, sample.labels, classes)
        if gaps and not _is_lone_text(column, sample):
            proposal.leave_out(name, f"{gaps}, and so gives the label away")
            continue
        if name in vectors:
            proposal.add_vector(name, vectors[name])
            continue
        if extra := _set_or_time(column):
            proposal.extras[name] = extra
            if name and isinstance(extra, Time) and name in sample.ordered:
                proposal.clock = proposal.clock or name
        if extra and EACH in name and _helps_alone(extra, column, sample.labels):
            proposal.attributes[name] = extra
            continue
        reason = screening.why_useless(column, sample)
        if owners and name not in counters and screening.is_id_within(column, owners):
            reason = reason or "it looks like an id"
        if not reason and (twin := next((k for k in kept if screening.is_copy(column, k)), None)):
            reason = f"it copies {twin.name}"
        if reason:
            proposal.left_out[name] = reason
            continue
        attribute, note = _choose_kind(column, sample.labels)
        if column.strays and isinstance(attribute, Numeric):
            proposal.warnings.append(
                f"{name} holds numbers, but also {quoted(min(column.strays))}. Such notes, in "
                f"{column.share(column.strays):.1%} of its cells, count as missing."
            )
        kept.append(column)
        proposal.attributes[name], proposal.notes[name] = attribute, note

    for column in kept:
        name = column.name
        if len(proposal.attributes) == 1:
            break
        if screening.recodes(column.values, sample.labels):
            proposal.leave_out(name, "it copies the label, and so gives it away")
        elif _decides_alone(proposal.attributes[name], column, sample.labels):
            proposal.notes[name] += "; it all but decides the label, so it must be known before it"
    proposal.false_ids = [name for name in counters if name in proposal.left_out]
    proposal.false_ids += [c.name for c in sample.columns if fold(c.name) == "id" and _recurs(c)]
    return proposal


def _find_id(columns: list[Column], sample: Sample, owners: list[object] | None) -> str | None:
    unique = [c for c in columns if len(c.counts) == len(sample.labels) > 1]
    named = [c for c in unique if screening.is_named_like_id(c) and not screening.is_rounded_id(c)]
    opaque = [c for c in unique if screening.why_useless(c, sample) == "it looks like an id"]
    of_tenants = [c for c in columns if owners and screening.is_id_within(c, owners)]
    return next((column.name for column in named + opaque + of_tenants), None)


def _recurs(column: Column) -> bool:
    """Whether its values repeat more often than a few rows that came twice would explain."""
    return bool(column.counts) and column.uniqueness < 0.95


def _is_lone_text(column: Column, sample: Sample) -> bool:
    others = (other for other in sample.columns if other is not column)
    return screening.is_prose(column) and all(screening.why_useless(c, sample) for c in others)


def _decides_alone(attribute: Attribute, column: Column, labels: Sequence[str]) -> bool:
    """Whether it makes a twentieth of the majority class's errors. Of a text, that is usual."""
    if isinstance(attribute, Text):
        return False
    raws = column.numbers if isinstance(attribute, Numeric) and column.numbers else column.raws
    alone = held_out(attribute, raws, labels)
    errors, baseline = alone.graded - alone.correct, alone.graded - alone.majority_correct
    return baseline >= 5 and errors <= baseline / 20


def _set_or_time(column: Column) -> Attribute | None:
    if screening.holds_sets(column):
        return None if screening.lists_ids(column) else Set()
    return screening.time_kind(column)


def _helps_alone(attribute: Attribute, column: Column, labels: Sequence[str]) -> bool:
    unaided = held_out(attribute, [None] * len(labels), labels)
    return held_out(attribute, column.raws, labels).loss < 0.98 * unaided.loss


def _choose_kind(column: Column, labels: Sequence[str]) -> tuple[Attribute, str]:
    distinct = len(column.counts)
    if not column.numbers:
        if screening.is_prose(column):
            return Text(), "free text"
        return Category(), f"{distinct:,} values"
    numbers = column.present_numbers
    few = distinct <= FEW_VALUES and column.uniqueness <= 0.5
    if (few or screening.is_named_like_id(column)) and all(n.is_integer() for n in numbers):
        return Category(), f"{distinct:,} whole numbers"

    notes: Literal["missing"] | None = "missing" if column.strays else None
    # One wild number would spoil a Gaussian for good, and a `range` would blind it to extremes.
    kind: Numeric = histogram_for(Number(notes=notes), numbers, for_pairs=False)
    note = f"from {min(numbers):g} to {max(numbers):g}"
    loss = held_out(kind, column.numbers, labels).loss
    if len(numbers) >= 10 * BINS and (edges := bin_edges(numbers)):
        binned = Binned(bins=edges, notes=notes)
        if (in_bins := held_out(binned, column.numbers, labels).loss) < 0.995 * loss:
            kind, loss = binned, in_bins
    # Where the words are common and the numbers recur, both may be codes.
    may_be_codes = column.share(column.strays) > 0.1 and column.uniqueness < 0.1
    if may_be_codes and held_out(Category(), column.raws, labels).loss < 0.95 * loss:
        return Category(), f"{distinct:,} values"
    return kind, note
