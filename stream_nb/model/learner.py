"""Learning events into counts, and taking them back, within the schema's limits."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from stream_nb.common.arrays import Indices
from stream_nb.common.errors import BadEvent, quoted
from stream_nb.model.attributes.base import Summed
from stream_nb.model.batch import Batch, Label
from stream_nb.model.counts import COUNTED, SUMMED, Counts, Part
from stream_nb.model.features import Features
from stream_nb.model.forgetting import Clock, weight_at
from stream_nb.model.gather import class_totals
from stream_nb.model.table import Cells, run_starts, summed
from stream_nb.model.tally import Tally
from stream_nb.model.vocabulary import (
    FIRST_SUM,
    FIRST_SYMBOL,
    ONLY_TENANT,
    ROW_LENGTH,
    SQUARES,
    TOTAL,
    row_of,
    second_of,
    slot_of,
)

Refusals = dict[int, BadEvent]
"""Why some events of a batch were not learned, by their row."""

_MOST_ENTRIES = 1_000_000  # of pairs, in one tally


class Learner:
    """It adds each batch's tally to the counts, and subtracts that of its retractions."""

    def __init__(self, features: Features, counts: Counts) -> None:
        self.features, self._limits, self.counts = features, features.schema.limits, counts

    def learn(self, batch: Batch) -> tuple[Counts, Refusals]:
        """Learns and retracts as if the events came one by one. Returns what changed."""
        self.counts.sharing.sweep_if_due()
        return self._learn(batch)

    def tally(self, batch: Batch) -> Counts:
        """The change that learning these events would make, if there is room for their classes."""
        tally = Tally(self.counts, self.features.layout(batch.columns), batch, self._over_limit)
        for tenant, times in tally.times().items() if self.counts.half_life else ():
            era = tally.change.clocks[tenant].era
            clock = self.counts.clocks.get(tenant) or Clock(era)
            tally.change.clocks[tenant] = clock.learning(times, era)
        return tally.change

    def without_room(self, batch: Batch) -> Refusals:
        """The rows whose class or tenant there is no room for, if all are learned in order."""
        limits, vocabulary = self._limits, self.counts.vocabulary
        if not batch.tenants and vocabulary.most_classes + len(set(batch.labels)) <= limits.classes:
            return {}
        tenants = batch.tenants or [ONLY_TENANT] * batch.size
        classes = dict.fromkeys(zip(tenants, batch.labels))
        coming = Counter(tenant for tenant, _ in classes)
        new = sum(tenant not in vocabulary.tenants for tenant in coming)
        has_room = len(vocabulary.tenants) + new <= limits.tenants
        if has_room and vocabulary.most_classes + max(coming.values(), default=0) <= limits.classes:
            return {}
        held = self.counts.by_tenant(coming if has_room else None)
        errors: dict[tuple[str, Label], BadEvent] = {}
        for tenant, label in classes:
            if tenant not in held and len(held) >= limits.tenants:
                detail = f"the tenant {quoted(tenant)} would pass the limit of {limits.tenants:,}"
                errors[tenant, label] = BadEvent("too-many-tenants", f"{detail} tenants")
            elif label not in (own := held.setdefault(tenant, {})) and len(own) >= limits.classes:
                detail = f"the label {quoted(label)} would pass the limit of {len(own):,} classes"
                errors[tenant, label] = BadEvent("too-many-classes", detail)
            else:
                own.setdefault(label, 0)
        rows = enumerate(zip(tenants, batch.labels))
        return {row: errors[both] for row, both in rows if both in errors}

    def _learn(self, batch: Batch) -> tuple[Counts, Refusals]:
        """It takes a batch whole where that is sure to give the same, and else in two halves."""
        entries = len(self.features.layout().pairs) * batch.size
        if entries <= _MOST_ENTRIES:
            if not any(batch.retractions):
                return self._add(batch)
            if change := self._retract_first(batch):
                return change, {}
            if batch.size == 1:
                detail = "there is no such event in the counts to take back"
                return self.counts.empty(), {0: BadEvent("not-learned", detail)}
        half = batch.size // 2
        (change, refusals), (later, more) = self._learn(batch[:half]), self._learn(batch[half:])
        change.merge(later)
        return change, refusals | {half + row: error for row, error in more.items()}

    def _add(self, batch: Batch) -> tuple[Counts, Refusals]:
        refusals = self.without_room(batch)
        self.counts.sharing.doubtful += len(refusals)  # A test of them may have named their values.
        admitted = batch.without(refusals)
        change = self.tally(admitted) if admitted.size else self.counts.empty()
        for row, error in refusals.items():
            limited = (batch.tenant(row) or ONLY_TENANT,)
            if error.reason == "too-many-classes" and limited not in self.counts.refused:
                change.refused[limited] = 1
        self.counts.merge(change)
        return change, refusals

    def _retract_first(self, batch: Batch) -> Counts | None:
        """The order does not matter if all retracted events are there, and no limit is reached."""
        added = batch.without_retractions()
        if added.size and (self.without_room(added) or self.tally(added).refused):
            return None
        retracted = batch.select(np.flatnonzero(batch.retractions).tolist())
        change = self._retract(retracted, is_alone=batch.size == 1)
        if change and added.size:
            if change.refused:  # What it took from those might instead be an event of this batch.
                self.counts.merge(change, -1)
                return None
            change.merge(self._add(added)[0])
        return change

    def _retract(self, batch: Batch, is_alone: bool) -> Counts | None:
        """Takes all these events back, unless the counts show that some were never learned.

        What is doubtful is left to the retraction of one event that `is_alone` in its batch.
        """
        counts, known, partly_held = self.counts, len(self.counts.vocabulary), []

        def uncounted(wanted: Cells, *_: object) -> Indices:
            """What a cell lacks must have been over the limit."""
            held = counts.table(COUNTED).get(wanted.keys)
            is_short = held < wanted.amounts
            partly_held.append(held[is_short].any())
            return wanted.keys[is_short]

        tally = Tally(counts, self.features.layout(batch.columns), batch, uncounted)
        counts.sharing.doubtful += len(counts.vocabulary) - known
        if any(partly_held) and not is_alone:
            return None
        if counts.half_life and not self._note_times(tally, is_alone):
            return None
        counts.merge(tally.change, -1)
        if not self._is_possible(tally.change, np.unique(tally.classes)):
            counts.merge(tally.change)
            return None
        change = counts.empty()
        change.merge(tally.change, -1)
        return change

    def _note_times(self, tally: Tally, is_alone: bool) -> bool:
        """Gives the change the times that go with it, and says whether the clocks have them."""
        for tenant, times in tally.times().items():
            clock = self.counts.clocks.get(tenant)
            if not (clock and clock.times and max(times) <= max(clock.times)):
                return False
            if not (is_alone or clock.has_noted(times)):
                return False
            noted = tally.change.clocks[tenant] = clock.noting(times)
            if any(events > clock.times[time] for time, events in noted.times.items()):
                return False
        return True

    def _over_limit(self, cells: Cells, limit: int, in_order: Callable[[], Indices]) -> Indices:
        """Each attribute and pair takes the first of its new rows to come, up to its limit."""
        counts, rows = self.counts, cells.keys - slot_of(cells.keys)
        distinct = rows[run_starts(rows)]
        new = distinct[~counts.has(distinct)]
        features = counts.vocabulary.features_of(new)
        crowded, wanted = summed(features)
        room = limit - counts.sizes.get(crowded)
        firsts = np.zeros(len(new), np.intp)
        if ((room > 0) & (wanted > room)).any():
            keys = in_order()
            coming = keys - slot_of(keys)
            _, firsts = np.unique(coming[np.isin(coming, new)], return_index=True)
        order = np.lexsort((firsts, features))
        turns = np.arange(len(new)) - run_starts(features[order]).nonzero()[0].repeat(wanted)
        return cells.keys[np.isin(rows, new[order][turns >= room.repeat(wanted)])]

    def _is_possible(self, taken: Counts, classes: Indices) -> bool:
        """Whether any events could leave these counts, from which some were just taken."""
        counts = self.counts
        if any(counts.refused.get(limited, 0) < 0 for limited in taken.refused):
            return False
        parts: list[Part] = [COUNTED, *taken.eras]
        for part in parts:
            keys = taken.table(part).cells().keys
            are_counts = (second_of(keys) == TOTAL) | (second_of(keys) >= FIRST_SYMBOL)
            if (counts.table(part).get(keys[are_counts]) < 0).any():
                return False
            if not self._fits_its_events(part, classes):
                return False
        gone = classes[counts.table(COUNTED).get(classes) == 0]
        held = (counts.vocabulary.classes_of(t.cells().keys) for t in counts.tables.values())
        return not (len(gone) and any(np.isin(own, gone).any() for own in held))

    def _fits_its_events(self, part: Part, classes: Indices) -> bool:
        """No attribute may have more values than there are events, or a variance below zero."""
        counts = self.counts
        tenants = counts.vocabulary.meanings(counts.vocabulary.tenants_of(classes))
        events = counts.table(part).get(classes)

        def amounts(keys: Indices) -> Indices:
            found = counts.table(part).get(keys)
            return found + counts.table(SUMMED).get(keys) if part == COUNTED else found

        for kind, names, _ in self.features.layout().groups:
            if kind.has_words:
                continue
            nothing = counts.vocabulary.no_column
            columns = np.array([[t.get(name, nothing).symbol for t in tenants] for name in names])
            keys = row_of(columns, 0) + slot_of(classes)
            n = counts.table(part).get(keys + row_of(0, TOTAL))
            if (n > events).any():
                return False
            if isinstance(kind, Summed):
                squares = amounts(keys + row_of(0, SQUARES)).astype(object)
                rows = ROW_LENGTH * (FIRST_SUM + np.arange(kind.breadth))
                sums = amounts(keys[..., None] + rows).astype(object)
                spread = n.astype(object) * squares - (sums * sums).sum(axis=2)
                is_left_over = (n == 0) & (squares != 0)
                if (np.where(n > 1, spread < 0, spread != 0) | is_left_over).any():
                    return False
        return True

    def turn_back(self, batch: Batch) -> None:
        """Takes out these events, which come in the order of time, and all later weights.

        If some later events are not among them, their weight would drown all else. Their tenant's
        recent counts then start afresh.
        """
        counts, half_life = self.counts, self.counts.half_life or 0.0
        tally = Tally(counts, self.features.layout(), batch, self._over_limit)
        before = class_totals(counts, list(tally.times()), is_recent=True)
        counts.merge(tally.change, -1)
        for tenant, times in tally.times().items():
            counts.clocks[tenant] = Clock(weight_at(times[0], half_life)[0], {times[0]: 1})
        counts.drop_old_eras()
        after = class_totals(counts, list(tally.times()), is_recent=True)
        is_off = (after < 0) | (after > 10 * before)
        counts.drop_weights([tenant for tenant, off in zip(tally.times(), is_off) if off])
