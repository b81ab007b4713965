"""Cutting a batch into slices, each of which is tested on the counts so far and then learned.

A slice must be small beside the model, or its last events would be tested on stale counts. Tenants
share no counts, so a slice takes each one's next few events, wherever they are in the batch.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from stream_nb.common.arrays import Floats, Indices, factorize
from stream_nb.model.batch import Batch
from stream_nb.model.gather import class_totals
from stream_nb.model.model import Model
from stream_nb.model.table import run_starts
from stream_nb.model.vocabulary import ONLY_TENANT
from stream_nb.model.weights import PLAIN, Weights

PLAIN_SHARE, _CALIBRATED_SHARE = 1 / 8, 1 / 16  # of a tenant's events
_STAGE_SHARE, _FIRST_STAGE = 1 / 4, 20  # Tenants share the weights, so none may get far ahead.
_SHORT_SLICE = 100  # Below this many events, running sums are quicker than slices.
_LONGEST_RUN, _MOST_SCORES = 4000, 500_000

Slice = tuple[Indices, Batch]
"""Some rows of the batch, and their events."""


def calibrated_slices(model: Model, batch: Batch, weights: Weights) -> Iterator[Slice]:
    """With a half-life, each is small enough for the running sums of its recent counts."""

    def sizes(tenants: list[str]) -> Floats:
        return _CALIBRATED_SHARE * class_totals(model.counts, tenants, is_recent=False)

    return _slices(model, batch, sizes, weights if model.schema.is_timed else None)


def plain_slices(model: Model, batch: Batch, exact: bool) -> Iterator[tuple[Slice, bool]]:
    """Each comes with whether it needs running sums. With `exact`, no event misses another."""

    def sizes(tenants: list[str]) -> Floats:
        if exact:
            return np.ones(len(tenants))
        return PLAIN_SHARE * class_totals(model.counts, tenants, is_recent=True)

    done = 0
    while done < batch.size:
        run = batch[done : done + _LONGEST_RUN]
        if model.can_run and sizes(list(set(run.tenants)) or [ONLY_TENANT]).min() < _SHORT_SLICE:
            run = run[: model.reach(run, PLAIN, with_past=True)]
            run = _exact_part(model, run) if exact else run
            yield (np.arange(done, done + run.size), run), run.size > 1
        else:
            run = batch[done:]
            yield from (((done + rows, part), False) for rows, part in _slices(model, run, sizes))
        done += run.size


def _exact_part(model: Model, run: Batch) -> Batch:
    """Running sums know nothing of retractions and limits, so a run ends before those matter."""
    if any(run.retractions):
        run = run[: list(run.retractions).index(True) + 1]
    if model.counts.over_limit():
        return run[:1]
    while run.size > 1:
        learned = run.without(model.learner.without_room(run)).arrived().without_retractions()
        if not (learned.size and model.learner.tally(learned).refused):
            break
        run = run[: run.size // 2]
    return run


def _slices(
    model: Model, batch: Batch, sizes: Callable[[list[str]], Any], running: Weights | None = None
) -> Iterator[Slice]:
    start = 0
    while start < batch.size:
        length = max(_FIRST_STAGE, int(_STAGE_SHARE * model.counts.events))
        stage = batch[start : start + length] if batch.tenants else batch
        tenants, owners = factorize(stage.tenants or [ONLY_TENANT] * stage.size)
        turns, waiting = _turns(owners), np.arange(stage.size)
        taken = np.zeros(len(tenants), np.intp)
        while len(waiting):
            ends = taken + np.maximum(1, sizes(tenants).astype(np.intp))
            is_due = turns[waiting] < ends[owners[waiting]]
            most = max(1, _MOST_SCORES // (model.counts.vocabulary.most_classes + 1))
            rows = waiting[is_due][:most]
            part = stage.select(rows.tolist()) if batch.tenants else stage[rows[0] : rows[-1] + 1]
            if running and part.size > (reach := model.reach(part, running, with_past=True)):
                rows, part = rows[:reach], part[:reach]
            yield start + rows, part
            taken += np.bincount(owners[rows], minlength=len(tenants))
            waiting = waiting[turns[waiting] >= taken[owners[waiting]]]
        start += stage.size


def _turns(owners: Indices) -> Indices:
    """How many earlier events have the same owner as each."""
    order, places = owners.argsort(kind="stable"), np.arange(len(owners))
    turns = np.empty_like(order)
    turns[order] = places - np.maximum.accumulate(places * run_starts(owners[order]))
    return turns
